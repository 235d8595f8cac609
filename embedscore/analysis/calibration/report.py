"""What `calibrate` found, as a table, as JSON, as a page and as a picture."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from embedscore.analysis.calibration.thresholds import FOLDS, Curve, Cut, Goal
from embedscore.analysis.reports import page
from embedscore.errors import needs_extra, one_of, printable
from embedscore.files.writing import formatting

_MOST_POINTS = 400  # of a plotted line
_ENOUGH_ROWS = 30  # of each label; a share of fewer can be off by a sixth or more
_CUT_HEADINGS = ("precision", "recall", "accuracy", "balanced accuracy")


@dataclass(frozen=True, slots=True, kw_only=True)
class Calibration:
    """One metric against the labels.

    Attributes:
        auc_low, auc_high: The ends of the AUC's 95% bootstrap interval.
        suggested: The chosen threshold, on the rows that chose it. None if none meets the goal.
        cross_validated: What to expect of it on new rows.
        thresholds: Some more, for comparison.
    """

    name: str
    auc: float
    auc_low: float
    auc_high: float
    suggested: Cut | None
    cross_validated: Cut | None
    thresholds: list[Cut]


class CalibrationReport:
    """What `calibrate` returns. Its methods give it as the command writes it.

    Attributes:
        verdict: The finding, in a sentence or two.
        metrics: Each metric's result under its name, with the highest AUC first.
    """

    def __init__(
        self,
        results: Sequence[Calibration],
        curves: Mapping[str, Curve],
        count: int,
        yes: int,
        goal: Goal,
    ) -> None:
        self.metrics = {each.name: each for each in results}
        self._curves = curves
        self._count = count
        self._yes = yes
        self._goal = goal
        self.verdict = self._verdict()

    def json(self) -> str:
        facts = {"verdict": self.verdict, "count": self._count, "yes": self._yes}
        return formatting.as_json(facts | {"metrics": list(map(asdict, self.metrics.values()))})

    def table(self) -> str:
        tables = (
            f"{printable(panel.heading)}\n{formatting.table(panel.table)}"
            for panel in self._panels()
        )
        return "\n".join([f"{printable(self.verdict)}\n", *tables, f"{self._method()}\n"])

    def html(self) -> str:
        return page.page(
            "Which threshold?",
            {},
            "",
            has_legend=False,
            verdict=self.verdict,
            panels=self._panels(),
            note=self._method(),
        )

    def picture(self, form: str = "png") -> bytes:
        """Precision and recall by threshold, as "png" or "svg"."""
        one_of("form", form, ("png", "svg"))
        with needs_extra("analysis", "A picture"):
            from matplotlib.figure import Figure
        figure = Figure(figsize=(7, 3.2 * len(self.metrics)), layout="constrained")
        for place, each in enumerate(self.metrics.values(), 1):
            axes = figure.add_subplot(len(self.metrics), 1, place)
            plot = self._plot(each)
            for name, values in plot.lines.items():
                axes.plot(plot.places, values, label=name, drawstyle="steps-pre")
            if plot.mark is not None:
                axes.axvline(plot.mark, color="gray", linestyle="--", label=f"{plot.mark:g}")
            axes.set_title(f"{printable(each.name)}, AUC {each.auc:.3f}", parse_math=False)
            axes.set(xlabel="threshold", ylim=(0, 1.02))
            axes.legend(loc="lower left")
        buffer = io.BytesIO()
        figure.savefig(buffer, format=form, dpi=120)
        return buffer.getvalue()

    def _verdict(self) -> str:
        cuts = [(each, cut) for each in self.metrics.values() if (cut := each.cross_validated)]
        if not cuts:
            return f"No threshold reaches {self._wish()}. Ask for less, or try another metric."
        best, cut = max(cuts, key=lambda its: (its[0].auc_low > 0.5, self._goal.merit(its[1])))
        if best.auc_high < 0.5:
            return f"{best.name} is higher for the rows labelled no. Check that yes means good."
        if best.auc_low <= 0.5:
            return f"{best.name} does no better than chance (AUC {best.auc:.3f}). Use no threshold."
        return (
            f"Pass a text if its {best.name} is at least {cut.threshold}. On new rows, expect an "
            f"accuracy of {cut.accuracy:.1%}, with {cut.precision:.1%} precision and "
            f"{cut.recall:.1%} recall.{self._caveat()}"
        )

    def _caveat(self) -> str:
        fewest, label = min((self._yes, "yes"), (self._count - self._yes, "no"))
        if fewest >= _ENOUGH_ROWS:
            return ""
        return f" These figures are rough, as only {fewest} rows are labelled {label}."

    def _wish(self) -> str:
        wishes = zip(("precision", "recall"), self._goal, strict=True)
        named = [f"a {name} of {100 * least:g}%" for name, least in wishes if least]
        return " and ".join(named) or "the best balanced accuracy"

    def _method(self) -> str:
        return (
            f"{self._count:,} rows, of which {self._yes / self._count:.1%} are labelled yes. Each "
            f"threshold is chosen for {self._wish()}, and cross-validated in {FOLDS} folds."
        )

    def _panels(self) -> list[page.Panel]:
        rows = [["metric", "AUC", "95% interval", "threshold", *_CUT_HEADINGS]]
        panels = [page.Panel("Suggested thresholds, cross-validated", rows)]
        for each in self.metrics.values():
            interval = f"{each.auc_low:.3f} to {each.auc_high:.3f}"
            cut = _cells(each.cross_validated) if each.cross_validated else ["none", *[""] * 4]
            rows.append([each.name, f"{each.auc:.3f}", interval, *cut])
            table = [["threshold", *_CUT_HEADINGS, ""]]
            table += [[*_cells(c), "suggested" * (c == each.suggested)] for c in each.thresholds]
            panels.append(page.Panel(f"{each.name}, on these rows", table, plot=self._plot(each)))
        return panels

    def _plot(self, result: Calibration) -> page.Plot:
        curve = self._curves[result.name]
        shown = np.unique(np.linspace(0, len(curve.scores) - 1, _MOST_POINTS).astype(int))[::-1]
        lines = {
            "precision": curve.precision[shown].tolist(),
            "recall": curve.recall[shown].tolist(),
        }
        mark = result.suggested.threshold if result.suggested else None
        return page.Plot(curve.scores[shown].tolist(), lines, mark)


def _cells(cut: Cut) -> list[str]:
    shares = cut.precision, cut.recall, cut.accuracy, cut.balanced_accuracy
    return [str(cut.threshold), *(f"{share:.1%}" for share in shares)]

"""One metric's part of what `compare` found."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from embedscore.analysis.comparison.permutation import ALPHA
from embedscore.analysis.comparison.significance import Comparison, SystemResult
from embedscore.analysis.comparison.systems import System
from embedscore.analysis.comparison.verdict import is_ranked, listed, outcome
from embedscore.analysis.explanation.claims_view import Claims, claims_card
from embedscore.analysis.explanation.explanations import explain, explanation_card
from embedscore.analysis.reports import page
from embedscore.analysis.reports.page import Bar, Chart
from embedscore.analysis.samples import Floats
from embedscore.files.columns.slices import NO_VALUE, in_order, slice_name
from embedscore.metrics.base.metric import Metric, metric_of
from embedscore.metrics.base.results import CorpusScore, Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.faithfulness.claims import Claim

Table = list[list[str]]
_MARGIN = 4.0


@dataclass(frozen=True, eq=False)
class SystemScores:
    """One metric's scores. Each array has a row for each system."""

    metric: Metric
    signature: str
    values: Floats
    empty: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    scorer: Scorer | None = None  # none for saved scores
    details: Sequence[list[Claim]] = ()  # of every row, system after system
    shares: Floats | None = None  # whose means are the corpus scores, for a metric that has them

    @classmethod
    def of(cls, scorer: Scorer, scores: Scores, systems: int) -> Self:
        metric = metric_of(scorer)
        return cls(
            metric,
            scores.signature,
            metric.values(scores).reshape(systems, -1),
            scores.empty.reshape(systems, -1),
            scores.truncated.reshape(systems, -1),
            scorer,
            metric.details_of(scores) if metric.details else (),
        )

    @property
    def main(self) -> str:
        return self.metric.main_in(self.signature)

    def with_shares(self, systems: Iterable[System]) -> Self:
        """Saved scores may lack the texts that a corpus score needs."""
        rows = [[record.row for record in system.rows.values()] for system in systems]
        share_out = self.metric.corpus_shares
        has_texts = self.scorer or all(row.references for its in rows for row in its)
        if not (share_out and has_texts):
            return self
        return replace(self, shares=np.array([share_out(self.signature, its) for its in rows]))

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            values=self.values[:, kept],
            empty=self.empty[:, kept],
            truncated=self.truncated[:, kept],
            details=list(compress(self.details, np.tile(kept, len(self.values)))),
        )


class _Shown(NamedTuple):
    """One of a system's worst rows."""

    id: str
    line: int
    score: float
    baseline: float
    candidate: str
    references: list[str]


class Slice(NamedTuple):
    name: str
    value: object
    rows: list[int]


class MetricReport:
    """One metric's part of the report."""

    def __init__(
        self, systems: dict[str, System], measured: SystemScores, result: Comparison
    ) -> None:
        self._systems = systems
        self.measured = measured
        self.result = result
        title = measured.metric.title
        if measured.metric.of_corpus:  # its rows' mean can rank systems the other way round
            title = f"corpus {title}" if measured.shares is not None else f"mean sentence {title}"
        self.title = title
        self.rival = result.systems[0].name if is_ranked(result) else result.baseline
        self._places = {name: index for index, name in enumerate(systems)}
        self._ids = list(systems[result.baseline].rows)  # every system has the same, in order

    def entry(self, slices: Sequence[Slice]) -> dict[str, Any]:
        systems = []
        for system in self.result.systems:
            worst = [self.row(system.name, index)._asdict() for index in system.worst]
            systems.append(asdict(system) | {"worst": worst} | self._flags(system.name))
            if self.corpora:
                systems[-1]["corpus"] = self.corpora[system.name]._asdict()
        entry: dict[str, Any] = {"signature": self.measured.signature, "systems": systems}
        if is_ranked(self.result):
            entry["pairs"] = list(map(asdict, self.result.pairs))
        if slices:
            entry["groups"] = [
                {"value": each.value, "count": len(each.rows), "mean": self._means(each)}
                for each in slices
            ]
        return entry

    def ranking(self) -> Table:
        """With tiers, or else with each system's test against the baseline."""
        is_tiered = is_ranked(self.result)
        tested = ["tier"] if is_tiered else ["difference", "p", "wins/ties/losses"]
        rows = [["system", self.measured.main, "95% interval", *tested, "blank", "truncated", ""]]
        for each in self.result.systems:
            cells = [each.name, f"{each.mean:.4f}", f"{each.low:.4f} to {each.high:.4f}"]
            if is_tiered:
                cells.append(str(each.tier))
            elif each.name == self.result.baseline:
                cells += [""] * len(tested)
            else:
                wins = f"{each.wins}/{each.ties}/{each.losses}"
                cells += [f"{each.difference:+.4f}", f"{each.p:.4f}", wins]
            flags = map(str, self._flags(each.name).values())
            rows.append([*cells, *flags, self.finding(each)])
        return rows

    def records(self) -> list[dict[str, Any]]:
        """A flat row for each system."""
        metric = self.measured.metric.name
        rows = []
        for each in self.result.systems:
            numbers = {k: v for k, v in asdict(each).items() if k not in ("name", "worst")}
            row = {"metric": metric, "system": each.name, **numbers, **self._flags(each.name)}
            rows.append(row | {"signature": self.measured.signature})
        return rows

    def caveat(self) -> str:
        """Of significant gaps in which blank and cut rows are most rows, or most of the gap."""
        result = self.result
        if is_ranked(result):
            anchor = result.systems[0].name
            others = [e.second for e in result.pairs if e.first == anchor and e.p < ALPHA]
        else:
            anchor = result.baseline
            others = [each.name for each in result.systems if each.p < ALPHA]
        driven = (name for name in others if self._is_driven(anchor, name))
        blamed = dict.fromkeys(max(name, anchor, key=self._flagged) for name in driven)
        if not blamed:
            return ""
        named = [f"{name} ({self._flags_in_words(name)})" for name in blamed]
        return f"Blank or cut rows drive the result of {listed(named)}."

    def _flagged(self, name: str) -> int:
        return sum(self._flags(name).values())

    def _flags_in_words(self, name: str) -> str:
        counts = zip(self._flags(name).values(), ("blank", "cut"), strict=True)
        parts = (f"{count:,} {kind}" for count, kind in counts if count)
        return f"{' and '.join(parts)} of {len(self._ids):,}"

    def _is_driven(self, first: str, second: str) -> bool:
        places = [self._places[first], self._places[second]]
        is_sound = ~(self.measured.empty | self.measured.truncated)[places].any(axis=0)
        gaps = self._values(first) - self._values(second)
        return bool(
            is_sound.mean() < 0.5 or gaps[is_sound].mean() * gaps.mean() < gaps.mean() ** 2 / 2
        )

    def finding(self, system: SystemResult) -> str:
        if is_ranked(self.result):
            return ""
        return "baseline" if system.name == self.result.baseline else outcome(system)

    def by_slice(self, column: str, slices: Sequence[Slice]) -> Table:
        baseline = self.result.baseline
        others = [each.name for each in self.result.systems if each.name != baseline]
        rows = [[column, "rows", baseline, *others]]
        for each in slices:
            means = self._means(each)
            cells = [f"{means[n]:.4f} ({means[n] - means[baseline]:+.4f})" for n in others]
            rows.append([each.name[:60], str(len(each.rows)), f"{means[baseline]:.4f}", *cells])
        return rows

    def with_losses(self) -> list[SystemResult]:
        return [system for system in self.result.systems if system.worst]

    def row(self, name: str, index: int) -> _Shown:
        key = self._ids[index]
        record = self._systems[name].rows[key]
        return _Shown(
            id=key,
            line=record.line,
            score=float(self._values(name)[index]),
            baseline=float(self._values(self.rival)[index]),
            candidate=record.row.candidate,
            references=list(record.row.references),
        )

    def shown_text(self, name: str, index: int) -> str:
        is_blank = self.measured.empty[self._places[name], index]
        return self.row(name, index).candidate or ("(blank)" if is_blank else "(not saved)")

    def card(self, name: str, index: int) -> page.Card:
        measured = self.measured
        row = self.row(name, index)
        title = f"{name}, id {row.id}"
        if measured.scorer and measured.metric.matches_tokens:
            return explanation_card(title, explain(measured.scorer, row.candidate, row.references))
        score = f"{measured.main} {row.score:.4f}"
        if measured.details:
            claims = measured.details[self._places[name] * len(self._ids) + index]
            return claims_card(title, score, Claims(claims))
        return page.plain_card(title, score, self.shown_text(name, index), row.references)

    @cached_property
    def corpora(self) -> dict[str, CorpusScore]:
        """Each system's corpus score, for a metric that has one."""
        of_corpus = self.measured.metric.of_corpus
        return {
            name: of_corpus(self.measured.scorer, [[each.row for each in system.rows.values()]])
            for name, system in self._systems.items()
            if of_corpus and self.measured.scorer
        }

    def _values(self, name: str) -> Floats:
        values: Floats = self.measured.values[self._places[name]]
        return values

    def _flags(self, name: str) -> dict[str, int]:
        flags = {"empty": self.measured.empty, "truncated": self.measured.truncated}
        return {flag: int(rows[self._places[name]].sum()) for flag, rows in flags.items()}

    def _means(self, part: Slice) -> dict[str, float]:
        return {name: float(self._values(name)[part.rows].mean()) for name in self._systems}


def slices_of(system: System, column: str) -> list[Slice]:
    found: dict[str, Slice] = {}
    for index, record in enumerate(system.rows.values()):
        value = record.others.get(column)
        name = slice_name(value)
        if name not in found:
            found[name] = Slice(name, None if name == NO_VALUE else value, [])
        found[name].rows.append(index)
    return [found[name] for name in in_order(found)]


def chart(comparison: Comparison) -> Chart:
    """Where the chart puts each mark, in percent of its width."""
    return _of_means(comparison) if is_ranked(comparison) else _of_differences(comparison)


def _of_means(comparison: Comparison) -> Chart:
    least = min(each.low for each in comparison.systems)
    span = max(max(each.high for each in comparison.systems) - least, 1e-4)

    def place(mean: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (mean - least) / span, 2)

    bars = [
        Bar(
            each.name,
            f"tier {each.tier}",
            f"{each.mean:.4f} ({each.low:.4f} to {each.high:.4f})",
            place(each.low),
            place(each.mean),
            place(each.high),
            "better" if each.tier == 1 else "",
        )
        for each in comparison.systems
    ]
    ticks = [f"{least + share * span:.4f}" for share in (0, 0.5, 1)]
    return Chart("The mean, with its 95% interval", ticks, bars, has_zero=False)


def _of_differences(comparison: Comparison) -> Chart:
    systems = [each for each in comparison.systems if each.name != comparison.baseline]
    ends = (abs(end) for each in systems for end in (each.difference_low, each.difference_high))
    reach = max(*ends, 1e-4)

    def place(difference: float) -> float:
        return round(50 + (50 - _MARGIN) * difference / reach, 2)

    bars = [
        Bar(
            each.name,
            outcome(each),
            f"{each.difference:+.4f} ({each.difference_low:+.4f} to {each.difference_high:+.4f}), "
            f"p = {each.p:.4f}",
            place(each.difference_low),
            place(each.difference),
            place(each.difference_high),
            outcome(each) if each.p < ALPHA else "",
        )
        for each in systems
    ]
    caption = f"The mean difference from {comparison.baseline}, with its 95% interval"
    return Chart(caption, [f"{-reach:+.4f}", "0", f"{reach:+.4f}"], bars, has_zero=True)

"""What `compare` found, as a table, as JSON and as a page."""

import io
from collections.abc import Sequence

from embedscore.analysis.comparison.metric_report import (
    MetricReport,
    SystemScores,
    Table,
    chart,
    slices_of,
)
from embedscore.analysis.comparison.significance import Comparison, SystemResult
from embedscore.analysis.comparison.systems import System
from embedscore.analysis.comparison.verdict import is_ranked, verdict
from embedscore.analysis.reports import page
from embedscore.errors import printable
from embedscore.files.writing import formatting
from embedscore.files.writing.row_writer import RowWriter

_MOST_FAILED = 0.1


class ComparisonReport:
    """What `compare_files` returns. Its methods give it as the command writes it.

    The first metric chooses the worst rows, and the baseline's file gives the slices.

    Attributes:
        verdict: The finding, in a few sentences.
        comparisons: What `compare` gave, under each metric's name.
        is_incomplete: Whether over a tenth of the rows failed for some system.
    """

    def __init__(
        self,
        systems: dict[str, System],
        measured: Sequence[SystemScores],
        results: Sequence[Comparison],
        by: str | None,
        seed: int,
        skipped: int | None,
        questions: int,
        failed: int,
    ) -> None:
        """`failed` counts the rows that are left out, as some system has no score for them."""
        self._parts = [MetricReport(systems, *each) for each in zip(measured, results, strict=True)]
        self._first = self._parts[0]
        self._baseline = results[0].baseline
        self._count = len(systems[self._baseline].rows)
        self._by = by or ""
        self._slices = slices_of(systems[self._baseline], by) if by else []
        self._seed = seed
        self._skipped = skipped
        finding = verdict({part.title: part.result for part in self._parts})
        caveat = next(filter(None, (part.caveat() for part in self._parts)), "")
        self._questions = questions
        self.is_incomplete = failed > _MOST_FAILED * (failed + self._count)
        lack = f"{failed:,} of {failed + self._count:,} rows failed for a system, and are left out."
        self.verdict = " ".join(filter(None, [finding, caveat, lack * self.is_incomplete]))
        self._is_ranked = is_ranked(results[0])
        self.comparisons = {part.measured.metric.name: part.result for part in self._parts}
        self._signatures = "\n".join(each.signature for each in measured)

    def json(self) -> str:
        entries = {part.measured.metric.name: part.entry(self._slices) for part in self._parts}
        facts = {"count": self._count, "baseline": self._baseline, "seed": self._seed}
        if self._skipped is not None:
            facts["skipped"] = self._skipped
        scores = {"metrics": entries} if len(entries) > 1 else next(iter(entries.values()))
        return formatting.as_json({"verdict": self.verdict, **facts, **scores})

    def table(self) -> str:
        blocks = [f"{printable(self.verdict)}\n"]
        for panel in self._panels():
            left = (0, len(panel.table[0]) - 1) if panel.chart else (0,)
            blocks.append(f"{printable(panel.heading)}\n{formatting.table(panel.table, left)}")
        blocks.append(f"{self._method()}\n")
        losers = self._first.with_losses()
        for system in losers[:1] if self._is_ranked else losers:
            lines = [["id", "score", "best" if self._is_ranked else "baseline", "candidate"]]
            for index in system.worst:
                row = self._first.row(system.name, index)
                candidate = printable(self._first.shown_text(system.name, index), 60)
                lines.append([row.id, f"{row.score:.4f}", f"{row.baseline:.4f}", candidate])
            blocks.append(
                f"{printable(self._worst_in(system))}:\n{formatting.table(lines, (0, 3))}"
            )
        return "\n".join([*blocks, f"{self._signatures}\n"])

    def markdown(self) -> str:
        blocks = [formatting.markdown_text(self.verdict) + "\n"]
        for panel in self._panels():
            heading = formatting.markdown_text(panel.heading)
            blocks.append(f"**{heading}**\n\n{formatting.markdown_table(panel.table)}")
        notes = [*self._method().splitlines(), *self._signatures.splitlines()]
        return "\n".join([*blocks, *(f"{formatting.markdown_text(note)}\n" for note in notes)])

    def csv(self) -> str:
        """A row for each metric and system, with the numbers in full."""
        rows = [row for part in self._parts for row in part.records()]
        stream = io.StringIO()
        writer = RowWriter(stream, "csv", list(rows[0]))
        for row in rows:
            writer.add(row)
        writer.finish()
        return stream.getvalue()

    def html(self) -> str:
        first = self._first
        sections = {
            self._worst_in(system): [
                first.card(name, index)
                for index in system.worst
                for name in (system.name, first.rival)
            ]
            for system in first.with_losses()
        }
        return page.page(
            "Which system is best?" if self._is_ranked else f"Systems against {self._baseline}",
            sections,
            self._signatures,
            has_legend=bool(first.measured.scorer and first.measured.metric.matches_tokens),
            verdict=self.verdict,
            panels=self._panels(),
            note=self._method(),
        )

    def _worst_in(self, system: SystemResult) -> str:
        by = f", by {self._first.title}" if len(self._parts) > 1 else ""
        against = f" against {self._first.rival}" if self._is_ranked else ""
        return f"Rows that got worst in {system.name}{against}{by}"

    def _panels(self) -> list[page.Panel]:
        panels = [page.Panel("Side by side", self._side_by_side())] if len(self._parts) > 1 else []
        for part in self._parts:
            panels.append(page.Panel(part.title, part.ranking(), chart(part.result)))
            if self._slices:
                table = part.by_slice(self._by, self._slices)
                panels.append(page.Panel(f"{part.title} by {self._by}", table))
        return panels

    def _side_by_side(self) -> Table:
        rows = {system.name: [system.name] for system in self._first.result.systems}
        for part in self._parts:
            for each in part.result.systems:
                rows[each.name].append(
                    f"{each.mean:.4f} ({part.finding(each) or f'tier {each.tier}'})"
                )
        return [["system", *(part.title for part in self._parts)], *rows.values()]

    def _method(self) -> str:
        skipped = f", after skipping {self._skipped:,}" if self._skipped else ""
        if 1 < self._questions < self._count:
            skipped += f", resampled by their {self._questions:,} questions"
        source = "p is from a paired permutation test"
        if self._is_ranked:
            source = "Each tier beats all later ones, in paired permutation tests of all pairs"
        lines = [f"{self._count:,} rows a system{skipped}. {source}, with Holm's correction."]
        for part in (part for part in self._parts if part.corpora):
            library = part.corpora[self._baseline].signature
            lines.append(f"The test of {part.title} ({library}) is on jackknife pseudo-values.")
        return "\n".join(lines)

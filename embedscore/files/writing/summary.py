"""The means of a run, over all its rows and over each slice."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from embedscore.files.columns.roles import Cells
from embedscore.files.columns.slices import NO_VALUE, in_order, slice_name
from embedscore.files.writing import formatting
from embedscore.metrics.base.metric import Metric
from embedscore.metrics.base.results import FLAGS, CorpusScore

Columns = Mapping[str, Sequence[Any]]  # a value for each of some rows
Means = dict[str, float | None]


class RunMetric(NamedTuple):
    """One metric of a run."""

    metric: Metric
    signature: str
    is_alone: bool = True
    corpus: CorpusScore | None = None

    def column(self, name: str) -> str:
        return name if self.is_alone else f"{self.metric.name}_{name}"

    @property
    def main(self) -> str:
        return self.column(self.metric.main_in(self.signature))


class _Sums:
    def __init__(self, columns: Sequence[str], value: object = None) -> None:
        self.value = value
        self.count = 0
        self._sums = dict.fromkeys(columns, 0.0)
        self._counts = dict.fromkeys(columns, 0)

    def add(self, scores: Columns) -> None:
        self.count += len(next(iter(scores.values())))
        for name, total in self._sums.items():
            given = [value for value in scores[name] if value is not None]
            self._sums[name] = reduce(operator.add, given, total)  # the same for any blocks
            self._counts[name] += len(given)

    def means(self) -> Means:
        """Each is over the rows that have the score."""
        return {
            name: total / self._counts[name] if self._counts[name] else None
            for name, total in self._sums.items()
        }


class Summary:
    def __init__(self, parts: Sequence[RunMetric], by: str | None, skipped: int | None) -> None:
        self.parts = parts
        self._by = by
        self._skipped = {} if skipped is None else {"skipped": skipped}
        self._columns = [part.column(name) for part in parts for name in part.metric.field_names]
        self._flags = [part.column(name) for part in parts for name in part.metric.flag_names]
        self._flagged: Counter[str] = Counter()
        self.whole = _Sums(self._columns)
        self._slices: dict[str, _Sums] = {}

    def add(self, scores: Columns, others: Iterable[Cells]) -> None:
        self.whole.add(scores)
        self._flagged.update({name: sum(map(bool, scores[name])) for name in self._flags})
        if not self._by:
            return
        rows_of: dict[str, list[int]] = {}
        for row, cells in enumerate(others):
            value = cells.get(self._by)
            name = slice_name(value)
            if name not in self._slices:
                self._slices[name] = _Sums(self._columns, None if name == NO_VALUE else value)
            rows_of.setdefault(name, []).append(row)
        for name, rows in rows_of.items():
            self._slices[name].add({c: [scores[c][row] for row in rows] for c in self._columns})

    def flagged(self, part: RunMetric, flag: str) -> int:
        return self._flagged[part.column(flag)]

    def json(self) -> str:
        count = {"count": self.whole.count, **self._skipped}
        entries = {part.metric.name: self._entry(part) for part in self.parts}
        content: dict[str, Any] = {**count, "metrics": entries}
        if len(self.parts) == 1:
            [entry] = entries.values()
            content = {"signature": entry["signature"], **count, **entry}
        if self._by:
            content["groups"] = [
                {"value": sums.value, "count": sums.count, "mean": sums.means()}
                for sums in map(self._slices.__getitem__, in_order(self._slices))
            ]
        return formatting.as_json(content)

    def table(self) -> str:
        cells: dict[str, object] = {"pairs": self.whole.count, **self._skipped}
        for part in self.parts:
            entry = self._entry(part)
            lines = {flag: entry[flag] for flag in part.metric.flag_names if flag in entry}
            lines |= {n: f"{mean:.6f}" for n, mean in entry["mean"].items() if mean is not None}
            if part.corpus:
                lines["corpus"] = f"{part.corpus.score:.6f}  {part.corpus.signature}"
            cells |= {part.column(name): line for name, line in lines.items()}
        cells |= {part.column("signature"): part.signature for part in self.parts}
        width = max(12, *(len(name) + 2 for name in cells))
        text = "".join(f"{name:<{width}}{cell}\n" for name, cell in cells.items())
        return f"{text}\n{self.slice_table()}" if self._by else text

    def slice_table(self) -> str:
        """Of several metrics, only each one's main field."""
        columns = self._columns if len(self.parts) == 1 else [part.main for part in self.parts]
        rows = [[self._by or "", "pairs", *columns]]
        for name in in_order(self._slices):
            sums = self._slices[name]
            means = map(sums.means().get, columns)
            cells = ("" if mean is None else f"{mean:.6f}" for mean in means)
            rows.append([name[:60], str(sums.count), *cells])
        return formatting.table(rows)

    def _entry(self, part: RunMetric) -> dict[str, Any]:
        means = self.whole.means()
        entry: dict[str, Any] = {
            "signature": part.signature,
            "mean": {name: means[part.column(name)] for name in part.metric.field_names},
        }
        entry |= {n: self.flagged(part, n) for n in part.metric.flag_names if n not in FLAGS}
        if part.corpus:
            entry["corpus"] = part.corpus._asdict()
        return entry

"""Scores as a summary, or as a row for each pair."""

import csv
import json
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from embedscore.metrics.results import Scores, score_columns


class Report:
    """Takes scores block by block. Rows are written as they come, and a summary at the end."""

    def __init__(self, stream: TextIO, form: str) -> None:
        self._stream, self._form = stream, form
        self._sums: dict[str, float] = {}
        self.flags: Counter[str] = Counter()
        self.count = 0
        self.signature = ""

    def add(self, lines: Sequence[int], scores: Scores) -> None:
        values = score_columns(scores)
        flags = {"truncated": scores.truncated, "empty": scores.empty}
        if self._form in ("jsonl", "csv"):
            columns = {name: array.tolist() for name, array in (values | flags).items()}
            self._write_rows(
                {"line": lines, **columns, "signature": [scores.signature] * len(lines)}
            )
        for name, array in values.items():
            self._sums[name] = self._sums.get(name, 0.0) + float(array.sum())
        self.flags.update({name: int(flag.sum()) for name, flag in flags.items()})
        self.count += len(lines)
        self.signature = scores.signature

    def finish(self) -> None:
        means = {name: total / self.count for name, total in self._sums.items()}
        if self._form == "json":
            summary = {"signature": self.signature, "count": self.count, "mean": means}
            self._stream.write(json.dumps(summary) + "\n")
        elif self._form == "table":
            cells = {"pairs": self.count, **{name: f"{mean:.6f}" for name, mean in means.items()}}
            for name, cell in (cells | {"signature": self.signature}).items():
                self._stream.write(f"{name:<12}{cell}\n")
        self._stream.flush()

    def _write_rows(self, columns: dict[str, Sequence[object]]) -> None:
        rows = zip(*columns.values(), strict=True)
        if self._form == "jsonl":
            for row in rows:
                self._stream.write(json.dumps(dict(zip(columns, row, strict=True))) + "\n")
            return
        writer = csv.writer(self._stream, lineterminator="\n")
        if not self.count:
            writer.writerow(columns)
        writer.writerows([json.dumps(c) if isinstance(c, bool) else c for c in row] for row in rows)

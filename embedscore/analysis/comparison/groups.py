"""Rows that answer one question rise and fall together, so they are resampled together."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from embedscore.analysis.samples import Floats
from embedscore.errors import EmbedScoreError
from embedscore.files.columns.cell_text import is_missing
from embedscore.files.columns.roles import plain
from embedscore.files.reading.metadata import id_label, other_names, question_of
from embedscore.files.reading.records import Record

_QUESTION_ID = re.compile(
    r"(?:q|question|prompt|problem|task|query|doc|document|item|case|group)_?(?:id|idx|index|hash)"
)


class Groups:
    """Where all rows have one question, they are independent samples of it."""

    def __init__(self, names: Iterable[Hashable] | None, rows: int) -> None:
        numbers: dict[Hashable, int] = {}
        owners = [
            numbers.setdefault(name, len(numbers)) for name in (() if names is None else names)
        ]
        if names is not None and len(owners) != rows:
            raise EmbedScoreError(
                f"groups has {len(owners)} entries for {rows} rows. Give one each."
            )
        self._owners = np.array(owners) if len(numbers) > 1 else np.arange(rows)
        self.sizes = np.bincount(self._owners)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self._owners, values).astype(np.float64)


def questions_of(records: Sequence[Record]) -> list[int]:
    """A number for each row. Those that share a question's id or its text get the same."""
    columns = [name for name in other_names(records) if _QUESTION_ID.fullmatch(plain(name))]
    ids = [[_id_in(each, name) for each in records] for name in columns]
    leaders = list(range(len(records)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = row = leaders[leaders[row]]
        return row

    for keys in (its for its in (*ids, list(map(question_of, records))) if len(set(its)) > 1):
        firsts: dict[str, int] = {}
        for row, key in enumerate(keys):
            if key:
                leaders[leader(row)] = leader(firsts.setdefault(key, row))
    return list(map(leader, range(len(records))))


def _id_in(record: Record, column: str) -> str:
    cell = record.others.get(column)
    return "" if is_missing(cell) else id_label(cell, column)

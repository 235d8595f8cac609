"""Groups of candidates to select from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from embedscore.files.columns.cell_text import others_of, texts_of
from embedscore.files.columns.finder import FieldFinder
from embedscore.files.columns.roles import CANDIDATE, Cells, Role
from embedscore.files.formats.tables import ReadOptions, read_table
from embedscore.files.reading.aligned import read_aligned
from embedscore.files.reading.metadata import label, optional_column

CANDIDATES = replace(CANDIDATE, several=True)


class Member(NamedTuple):
    text: str
    line: int
    others: Cells  # the other columns of its row


def aligned_groups(files: Sequence[str], reading: ReadOptions) -> Iterator[list[Member]]:
    for record in read_aligned(files[0], files[1:], reading):
        row = record.row
        yield [Member(text, record.line, {}) for text in (row.candidate, *row.references)]


def table_groups(file: str, reading: ReadOptions, role: Role, id_: Role) -> list[list[Member]]:
    """A row with several candidates is a group. Rows with one each are grouped by id."""
    fields = FieldFinder(file, [role])
    groups: dict[object, list[Member]] = {}
    for index, entry in enumerate(read_table(file, [role], reading)):
        [names] = fields.columns(entry)
        place = fields.place(entry)
        row = entry.fields
        if row[names[0]] is None and row.get("error"):  # a failed request is no candidate
            continue
        key: object = index
        if len(names) == 1 and not isinstance(row[names[0]], list):
            column = optional_column(id_, list(row), file)
            key = label(row[column], f"{place}: {column}") if column else None
        others = others_of(row, names)
        members = (Member(text, entry.number, others) for text in texts_of(row, names, place))
        groups.setdefault(key, []).extend(members)
    return list(groups.values())

"""Rows as other tools write them -> rows with our usual columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from embedscore.errors import warn
from embedscore.files.columns import harness
from embedscore.files.columns.nested_paths import at_path
from embedscore.files.columns.roles import Cells, Entry, Role
from embedscore.files.columns.shapes import ANSWER, HARNESS, SHAPES, ToolShape
from embedscore.files.streams import name_of
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, SOURCE, Column

Roles = Mapping[Column, Role]
_COLUMNS = {column.name: column for column in (CANDIDATE, REFERENCE, QUESTION, SOURCE)}
_FIRST_MARKS = {shape.marks[0].partition(".")[0] for shape in SHAPES.values()}
_ANOTHER_SHAPE = (LookupError, TypeError, AttributeError)


def reshaped(
    file: str, entries: Iterable[Entry], roles: Roles, named: Collection[str] = ()
) -> Iterator[Entry]:
    """A shape fills in only a column that the row lacks, and that the user has not named.

    The first of `roles` is the one that the file is read for.
    `named` has the columns that flags name.
    """
    main = next(iter(roles))
    notes: dict[str | None, None] = {}
    filters: dict[str, None] = {}
    documents = set()
    for entry in entries:
        if _FIRST_MARKS.isdisjoint(entry.fields):
            yield entry
            continue
        cells = entry.fields
        for shape in (each for each in SHAPES.values() if _fits(each, entry.fields)):
            cells = _filled(shape, entry.fields, cells, roles)
            if not roles[main].given:
                notes[shape.note(entry.fields)] = None
        if _fits(SHAPES[HARNESS], entry.fields):
            document = repr([cells["doc_id"], cells.get("doc_hash")])
            if not roles[main].given and harness.is_read_whole(entry.fields):
                if document in documents:
                    continue
                documents.add(document)
            elif "filter" not in named:  # it lists each document once for each filter
                filters[own := str(cells.get("filter"))] = None
                if own != next(iter(filters)):
                    continue
        yield entry._replace(fields=cells)
    for note in filter(None, notes):
        warn(f"{name_of(file)} {note}")
    if len(filters) > 1:
        warn(
            f"{name_of(file)} has each document under {len(filters)} filters, and only "
            f"{next(iter(filters))!r} is scored. For each filter's own, use --by filter."
        )


def is_a_tools_row(row: Cells) -> bool:
    return any(_fits(shape, row) for shape in SHAPES.values())


def _fits(shape: ToolShape, row: Cells) -> bool:
    try:
        found = [at_path(row, path) for path in shape.marks]
    except LookupError:
        return False
    return found[0] is not None or shape.marks[0] in row


def _filled(shape: ToolShape, row: Cells, cells: Cells, roles: Roles) -> Cells:
    """`cells` is the row, with whatever has been filled in so far."""
    named = {name for role in roles.values() for name in role.given}
    for name, (finder, replaced) in shape.fills.items():
        if name == ANSWER:
            name = next(iter(roles)).name
            if name not in (CANDIDATE.name, REFERENCE.name) or replaced in named:
                continue
        others = {key: cell for key, cell in cells.items() if key != replaced}
        if _is_lacking(name, others, roles):
            with suppress(*_ANOTHER_SHAPE):
                value = at_path(row, finder) if isinstance(finder, str) else finder(row)
                cells = {**(cells if replaced in named else others), name: value}
    return cells


def _is_lacking(name: str, cells: Cells, roles: Roles) -> bool:
    if name not in _COLUMNS:
        return name not in cells
    role = roles.get(_COLUMNS[name])
    return role is not None and not role.given and not role.matches(cells)

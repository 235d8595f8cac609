"""The header of a grid, such as a CSV file or a sheet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from embedscore.files.columns.roles import Cells, Entry, Role

HEADER_ROWS = 50  # a header is looked for in this many rows


def find_header(rows: Sequence[Sequence[str]], roles: Sequence[Role]) -> int | None:
    """The first row that names every role. A title or notes may stand above it."""
    for index, row in enumerate(rows):
        if all(role.matches(row) for role in roles):
            return index
    return None


def no_header(place: str, rows: Iterable[Sequence[str]], roles: Sequence[Role]) -> Iterator[Entry]:
    """Refuses a table, showing the row that is most like a header. An empty one has no entries."""

    def likeness(row: Sequence[str]) -> tuple[int, bool]:
        return sum(bool(role.matches(row)) for role in roles), sum(map(bool, row)) > 1

    likeliest = max((row for row in rows if any(row)), key=likeness, default=None)
    if likeliest:
        for role in roles:
            role.choose(likeliest, f"The header of {place}")
    return iter(())


def distinct(header: Sequence[str]) -> list[str]:
    """The names, with a number after each repeat. A blank one stays blank."""
    names = []
    taken = set()
    repeats: Counter[str] = Counter()
    for name in map(str.strip, header):
        unused = name
        while unused and unused in taken:
            repeats[name] += 1
            unused = f"{name}.{repeats[name]}"
        names.append(unused)
        taken.add(unused)
    return names


def as_fields(names: Sequence[str], cells: Sequence[Any]) -> Cells:
    """A cell under a blank name is kept only if it holds something."""
    padded = [*cells, *[""] * (len(names) - len(cells))]
    return {
        name or f"column_{index}": cell
        for index, (name, cell) in enumerate(zip(names, padded, strict=False), 1)
        if name or cell != ""
    }

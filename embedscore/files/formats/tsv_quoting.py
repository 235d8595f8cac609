"""Whether the quotation marks in a TSV file quote its cells, or are part of its texts.

Spreadsheets and the csv module quote. Most text tools do not, and then a sentence that opens a
quotation would swallow every row up to one that closes it.
"""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from embedscore.errors import EmbedScoreError

_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')


class RowShape(NamedTuple):
    """What a table's header asks of its rows."""

    width: int
    needed: int  # the cells up to the last one that must be there

    def fits(self, cells: list[str]) -> bool:
        return len(cells) >= self.needed and not any(map(str.strip, cells[self.width :]))


def quotes_are_text(lines: Callable[[], Iterator[str]], shape: RowShape, file: str) -> bool:
    """They are if one stands where no writer would put it, and no row depends on quoting.

    `lines` gives the file's lines, from the top each time.
    """
    has_stray = False
    is_ragged = False
    for line in filter(str.strip, lines()):
        cells = line.split("\t")
        is_ragged = is_ragged or len(cells) != shape.width
        has_stray = has_stray or any(map(_is_stray, cells))
    if not (has_stray and is_ragged):
        return has_stray
    doubtful = ""
    for its_lines, cells in _whole_rows(lines(), shape):
        if _is_quoted_row(its_lines, cells, shape):
            return False
        if len(its_lines) == 2 and _whole_lines(its_lines, shape) == 1:
            doubtful = doubtful or its_lines[0]
    if doubtful:
        raise EmbedScoreError(
            f"In {file}, the quotation mark in the line {doubtful[:40]!r} may be text, or may join "
            "that line to the next. If it is text, give every line the header's number of cells. "
            "If not, put quotation marks around the header's names too."
        )
    return True


def _is_stray(cell: str) -> bool:
    if '"' not in cell or cell == '""':
        return False
    has_reason = any(mark in cell[1:-1] for mark in '",;\r')
    return not (_QUOTED.fullmatch(cell) and has_reason)


def _whole_rows(lines: Iterator[str], shape: RowShape) -> Iterator[tuple[list[str], list[str]]]:
    """The lines and the cells of each row that has the header's width, if the marks do quote."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield f"{line}\n"

    with suppress(csv.Error):
        for cells in csv.reader(take(), delimiter="\t", strict=True):
            if len(cells) == shape.width:
                yield taken.copy(), cells
            taken.clear()


def _is_quoted_row(lines: list[str], cells: list[str], shape: RowShape) -> bool:
    has_tab = any("\t" in cell for cell in cells)
    if len(lines) == 1:
        return has_tab
    # Swallowed rows bring their tabs with them. Code has tabs too, at the start of its lines.
    ends_fit = all(shape.fits(line.split("\t")) for line in (lines[0], lines[-1]))
    are_rows = has_tab and ends_fit and _whole_lines(lines, shape) > 0
    return not are_rows or lines[-1].startswith("\t")


def _whole_lines(lines: list[str], shape: RowShape) -> int:
    return sum(line.count("\t") + 1 >= shape.width for line in lines)

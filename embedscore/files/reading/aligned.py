"""Pairs from text files, in which line N of each belongs to pair N."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.cell_text import text_of
from embedscore.files.formats.lines import read_lines
from embedscore.files.formats.tables import TABLE_SUFFIXES, ReadOptions
from embedscore.files.reading.records import Record
from embedscore.files.streams import name_of, suffix_of
from embedscore.text.rows import Row


def read_aligned(
    candidates: str, references: Sequence[str], reading: ReadOptions
) -> Iterator[Record]:
    """The files may differ in blank lines at the end."""
    files = [candidates, *references]
    for file in files:
        if suffix_of(file) in TABLE_SUFFIXES:
            warn(
                f"Each whole line of {file} is taken as a text. If it is a table, name its "
                "column with --candidate-field or --reference-field."
            )
    readers = [read_lines(file, reading.encoding) for file in files]
    ends: dict[int, int] = {}  # the length of each file that has ended
    done = 0  # blank lines wait, as they may be only the end of a file
    line = 0
    for line, texts in enumerate(zip_longest(*readers), 1):
        ends = {index: line - 1 for index, text in enumerate(texts) if text is None} | ends
        if not any(text and text.strip() for text in texts):
            continue
        if ends:
            counts = [ends.get(i, line + sum(1 for _ in rest)) for i, rest in enumerate(readers)]
            raise _unequal_lines(files, counts)
        yield from _blank_records(range(done + 1, line), len(references))
        candidate, *group = (
            text_of(text, f"{name_of(file)}, line {line},")
            for file, text in zip(files, texts, strict=True)
        )
        yield Record(line, Row(candidate, group), {})
        done = line
    if not ends:
        yield from _blank_records(range(done + 1, line + 1), len(references))


def _blank_records(lines: range, references: int) -> Iterator[Record]:
    return (Record(line, Row("", [""] * references), {}) for line in lines)


def _unequal_lines(files: Sequence[str], counts: Sequence[int]) -> EmbedScoreError:
    shown = (f"{name_of(file)} has {count}" for file, count in zip(files, counts, strict=True))
    return EmbedScoreError(
        f"The files differ in their number of lines: {', '.join(shown)}. Give each pair one line "
        "in every file, a blank one for a blank text. For texts with line breaks, use JSON Lines."
    )

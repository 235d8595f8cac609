"""A corpus to fit an IDF table or a baseline on."""

import re
from collections.abc import Iterator

from embedscore.errors import EmbedScoreError
from embedscore.files.columns.cell_text import text_of, texts_of
from embedscore.files.columns.finder import FieldFinder
from embedscore.files.columns.roles import ROLES, Role
from embedscore.files.formats.lines import read_lines
from embedscore.files.formats.tables import TABLE_SUFFIXES, ReadOptions, read_table
from embedscore.files.reading.records import Record, without_totals
from embedscore.files.streams import name_of, suffix_of
from embedscore.text.rows import CANDIDATE, Row


def read_corpus(file: str, reading: ReadOptions, role: Role) -> Iterator[Record]:
    """Records with only references: those of a table, or each line of a text file."""
    if role.given or suffix_of(file) in TABLE_SUFFIXES:
        fields = FieldFinder(file, [role])
        entries = read_table(file, [role], reading)
        for entry in without_totals(file, entries, [ROLES[CANDIDATE], role]):
            [names] = fields.columns(entry)
            texts = texts_of(entry.fields, names, fields.place(entry))
            yield Record(entry.number, Row("", texts), {})
        return
    for line, text in enumerate(read_lines(file, reading.encoding), 1):
        if line == 1 and re.fullmatch(r'\s*\[?\{\s*".*":.*', text):
            raise EmbedScoreError(
                f"{name_of(file)} looks like JSON, and would be read as a text on each line. Name "
                f"its column of texts with {role.flag}."
            )
        yield Record(line, Row("", [text_of(text, f"{name_of(file)}, line {line},")]), {})

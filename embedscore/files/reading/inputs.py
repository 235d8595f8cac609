"""A user's pairs: one table, or a file of candidates with files of references."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.roles import ROLES, Role
from embedscore.files.formats.tables import ReadOptions
from embedscore.files.reading.aligned import read_aligned
from embedscore.files.reading.join import JoinOptions, Side, joined
from embedscore.files.reading.metadata import ID, POSITION, SYSTEM
from embedscore.files.reading.records import (
    KeepOptions,
    Record,
    RowReader,
    table_entries,
    with_texts,
)
from embedscore.files.reading.side_files import holds_records, looks_like_a_record, side_entries
from embedscore.files.streams import name_of
from embedscore.text.chat_templates import last_question
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import CANDIDATE, REFERENCE, Column, Row

_PAIR = (CANDIDATE, REFERENCE)


class RowError(EmbedScoreError):
    """A row that cannot be scored as it is, however often the job is repeated."""


@dataclass
class Skips:
    """Counts the rows that are left out for a missing text."""

    count: int = 0
    first: str = ""
    uneven: int = 0  # those of them that some system has answered

    def add(self, lack: str) -> None:
        self.count += 1
        self.first = self.first or lack

    def report(self, has_rows_left: bool) -> None:
        if self.count and not has_rows_left:
            raise EmbedScoreError(f"Every row lacks a text. The first: {self.first}")
        if self.count:
            rows = "1 row" if self.count == 1 else f"{self.count:,} rows"
            cause = self.first.partition(". ")[0].rstrip(".")
            warn(f"Skipped {rows} with a missing text. The first: {cause}.")


@dataclass(frozen=True, slots=True)
class Input:
    file: str  # a table of pairs; or with `reference_files`, only the candidates
    reference_files: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    named: Mapping[Column, str | Sequence[str]] = field(default_factory=dict)  # by the user
    keeping: KeepOptions = field(default_factory=KeepOptions)
    joining: JoinOptions = field(default_factory=JoinOptions)
    skips: Skips | None = None  # without them, a missing text is refused
    trim: Callable[[str], str] | None = None  # for candidates and references, as in a reward
    typed: Row | None = None  # in place of any file

    def records(
        self, reads: Sequence[Column] = _PAIR, may_read: Sequence[Column] = ()
    ) -> Iterator[Record]:
        """Those that can be scored. There is at least one."""
        has_any = False
        records = self.all_records(reads, may_read)
        for record in _with_positions(records) if self.skips else records:
            if record.lack and self.skips:
                self.skips.add(record.lack)
            else:
                has_any = True
                yield record
        if self.skips:
            self.skips.report(has_any)

    def all_records(self, reads: Sequence[Column], may_read: Sequence[Column]) -> Iterator[Record]:
        """With those that are to be skipped."""
        count = 0
        for count, record in enumerate(self._read(reads, may_read), 1):
            if record.lack and not self.skips:
                is_sound_file = count > 1 or "has no field" not in record.lack
                hint = " --skip-missing leaves such rows out." if is_sound_file else ""
                raise EmbedScoreError(record.lack + hint)
            yield (
                record._replace(row=_as_in_training(record.row, self.trim)) if self.trim else record
            )
        if not count:
            raise EmbedScoreError(f"There are no pairs in {name_of(self.file)}. Give at least one.")

    def placed(self, error: TooLongError, record: Record) -> RowError:
        """The fault, named by its place in the user's files."""
        side = f"The {error.side} in"
        file = self.file
        if error.reference is not None and error.side == REFERENCE.name:
            side = "A reference in"
            if self.reference_files and any(self._are_tables(REFERENCE)):
                side = "A reference for"
            elif self.reference_files:
                file = self.reference_files[error.reference]
        return RowError(error.at(f"{side} {name_of(file)}, {record.unit} {record.line},"))

    def _read(self, reads: Sequence[Column], may_read: Sequence[Column]) -> Iterator[Record]:
        if self.typed:
            return iter([Record(1, self.typed, {}, "pair")])
        if not self.reference_files:
            if self.joining.on:
                raise EmbedScoreError("--join-on matches the rows of -c and -r. Give both files.")
            needed = self._roles(reads)
            optional = self._roles(may_read)
            entries = table_entries(self.file, self.reading, needed, optional)
            return RowReader(self.file, needed, optional, self.keeping).records(entries)
        other = REFERENCE if REFERENCE in (*reads, *may_read) else reads[-1]
        are_tables = self._are_tables(other)
        if any(are_tables):
            return self._joined(other, reads, may_read, are_tables)
        if self.named:
            raise EmbedScoreError("Line-aligned files have no fields. Drop the --...-field flags.")
        for column in reads:
            if column not in _PAIR:
                raise EmbedScoreError(f"This metric needs {column.plural}. Give a table with them.")
        return self._aligned()

    def _roles(self, columns: Sequence[Column]) -> dict[Column, Role]:
        return {column: ROLES[column].named(self.named.get(column)) for column in columns}

    def _are_tables(self, other: Column) -> list[bool]:
        """For the candidates, and then for each file of references."""
        roles = self._roles([CANDIDATE, other])
        files = [(self.file, CANDIDATE), *((file, other) for file in self.reference_files)]
        return [
            bool(self.joining.on) or holds_records(file, roles[column], self.reading)
            for file, column in files
        ]

    def _aligned(self) -> Iterator[Record]:
        for record in read_aligned(self.file, self.reference_files, self.reading):
            if record.line == 1:
                self._check_not_records(record.row)
            if self.keeping.texts:
                texts = {CANDIDATE: [record.row.candidate], REFERENCE: record.row.references}
                record = record._replace(others=with_texts({}, texts))
            yield record

    def _check_not_records(self, row: Row) -> None:
        lines = {CANDIDATE: row.candidate, REFERENCE: row.references[0]}
        if all(looks_like_a_record(line, column, ROLES[column]) for column, line in lines.items()):
            raise EmbedScoreError(
                f"{name_of(self.file)} and its references hold JSON records, and their whole "
                "lines would be scored. Add --join-on id, or end both names in .jsonl."
            )

    def _joined(
        self,
        other: Column,
        reads: Sequence[Column],
        may_read: Sequence[Column],
        are_tables: Sequence[bool],
    ) -> Iterator[Record]:
        """A question or a source is read from the first file that has it."""
        further = self._roles([c for c in (*reads, *may_read) if c not in (CANDIDATE, other)])
        files = [(self.file, CANDIDATE), *((file, other) for file in self.reference_files)]
        sides = []
        for index, ((file, column), is_table) in enumerate(zip(files, are_tables, strict=True)):
            main = self._roles([column])
            first, entries = side_entries(file, self.reading, main, further, is_table)
            is_last = index == len(files) - 1
            here = {c: r for c, r in further.items() if is_last or r.matches(first.fields)}
            further = {c: role for c, role in further.items() if c not in here}
            needed = main | {c: role for c, role in here.items() if c in reads}
            optional = {c: role for c, role in here.items() if c not in reads}
            records = RowReader(file, needed, optional, self.keeping).records(entries)
            sides.append(Side(file, self._starting_soundly(records)))
        whole, *references = sides
        for side in references:
            whole = whole._replace(records=joined(whole, side, self.joining))
        return whole.records

    def _starting_soundly(self, records: Iterator[Record]) -> Iterator[Record]:
        """A wrong field is named before any id that seems to be missing."""
        first = next(records)
        if "has no field" in first.lack and not self.skips:
            raise EmbedScoreError(first.lack)
        return chain([first], records)


def _with_positions(records: Iterator[Record]) -> Iterator[Record]:
    """Rows with no id can then be paired with those of a run that skipped others."""
    counts: Counter[str] = Counter()
    for record in records:
        cells = record.others
        system = str([cells[name] for name in SYSTEM.matches(cells)])
        counts[system] += 1
        is_known = ID.matches(cells) or POSITION in cells
        yield record if is_known else record._replace(others={**cells, POSITION: counts[system]})


def _as_in_training(row: Row, trim: Callable[[str], str]) -> Row:
    return row._replace(
        candidate=trim(row.candidate),
        references=list(map(trim, row.references)),
        question=last_question(row.question).strip(),
        indent=0,
    )

"""A user's pairs: one table, or line-aligned text files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from embedscore.errors import EmbedScoreError
from embedscore.files.columns import ROLES, Role
from embedscore.files.read import Record, read_aligned, read_records
from embedscore.files.streams import name_of
from embedscore.files.tables import Reading
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import CANDIDATE, REFERENCE, Column


class RowError(EmbedScoreError):
    """A row that cannot be scored as it is, however often the job is repeated."""


@dataclass(frozen=True, slots=True)
class Input:
    file: str  # a table; or with `reference_files`, a candidate on each line
    reference_files: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)
    named: Mapping[Column, str | Sequence[str]] = field(default_factory=dict)  # by the user

    def records(
        self, reads: Sequence[Column] = (CANDIDATE, REFERENCE), may_read: Sequence[Column] = ()
    ) -> Iterator[Record]:
        """There is at least one."""
        if not self.reference_files:
            found = read_records(self.file, self.reading, self._roles(reads), self._roles(may_read))
            return self._not_empty(found)
        if self.named:
            raise EmbedScoreError("Line-aligned files have no fields. Drop the --...-field flags.")
        for column in reads:
            if column not in (CANDIDATE, REFERENCE):
                raise EmbedScoreError(f"This metric needs {column.plural}. Give a table with them.")
        return self._not_empty(read_aligned(self.file, self.reference_files, self.reading))

    def placed(self, error: TooLongError, record: Record) -> RowError:
        """The fault, named by its place in the user's files."""
        side = f"The {error.side}"
        file = self.file
        if error.reference is not None and error.side == REFERENCE.name:
            side = "A reference"
            file = self.reference_files[error.reference] if self.reference_files else file
        return RowError(error.at(f"{side} in {name_of(file)}, {record.unit} {record.line},"))

    def _roles(self, columns: Sequence[Column]) -> dict[Column, Role]:
        return {column: ROLES[column].named(self.named.get(column)) for column in columns}

    def _not_empty(self, records: Iterator[Record]) -> Iterator[Record]:
        first = next(records, None)
        if first is None:
            raise EmbedScoreError(f"There are no pairs in {name_of(self.file)}. Give at least one.")
        yield first
        yield from records

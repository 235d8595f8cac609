"""The rules for a text that does not fit the window."""

from typing import NamedTuple

from embedscore.errors import EmbedScoreError
from embedscore.text.reader import MOST_CHARACTERS, Tokens

OVERFLOWS = ("truncate", "error", "window")


class TooLongError(EmbedScoreError):
    """A text does not fit the window.

    `reference` is None for the row's candidate, and otherwise the text's index in `column`.
    """

    def __init__(
        self, row: int, reference: int | None, problem: str, column: str = "reference"
    ) -> None:
        super().__init__(row, reference, problem, column)
        self.row = row
        self.reference = reference
        self.problem = problem
        self.column = column

    @property
    def side(self) -> str:
        return "candidate" if self.reference is None else self.column

    def at(self, place: str) -> str:
        """The message, with the text's place in the caller's own terms."""
        return f"{place} {self.problem}"

    def after(self, rows: int) -> "TooLongError":
        """The same fault, in a call that has so many more rows before it."""
        return TooLongError(rows + self.row, self.reference, self.problem, self.column)

    def __str__(self) -> str:
        if self.reference is None or self.column != "reference":
            return self.at(f"{self.side}s[{self.row}]")
        return self.at(f"Reference {self.reference + 1} in references[{self.row}]")


class Place(NamedTuple):
    """Where a text is in a call, as `TooLongError` has it."""

    row: int
    reference: int | None
    column: str = "reference"

    def too_long(self, problem: str) -> TooLongError:
        return TooLongError(self.row, self.reference, problem, self.column)


def check_length(tokens: Tokens, overflow: str, row: int, reference: int | None) -> None:
    """Refuses a text that was cut, unless cutting is the rule and the window was filled."""
    if tokens.is_sparse:
        problem = (
            f"has over {MOST_CHARACTERS:,} characters, the most that are read, and those hold only "
            f"{tokens.full_length:,} tokens. Shorten the text."
        )
        raise TooLongError(row, reference, problem)
    if tokens.truncated and overflow != "truncate":
        raise TooLongError(row, reference, _too_long(tokens, overflow))


def _too_long(tokens: Tokens, overflow: str) -> str:
    size = f"has {'' if tokens.counted else 'over '}{tokens.full_length} tokens"
    if overflow == "window":
        return (
            f"{size}, and at most {len(tokens.ids)} are scored in windows. Split the text, or set "
            "overflow to 'truncate' to score its start."
        )
    return (
        f"{size}, and the window holds {len(tokens.ids)}. Shorten the text, or set overflow to "
        "'truncate' to score the part that fits, or to 'window' to score all of it."
    )

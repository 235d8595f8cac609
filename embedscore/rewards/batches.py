"""Scores a trainer's rows although some are too long to read."""

from collections.abc import Iterator, Sequence

from embedscore.errors import warn
from embedscore.rewards.outcomes import Outcome
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import Row


class Batches:
    """Gives all the rows at once, and after a refusal smaller batches.

    Rows that are nearly as long as a refused one then go alone. So no row is read many times.
    """

    def __init__(self, rows: Sequence[Row], overflow: str | None, may_raise: bool) -> None:
        self.outcomes = [Outcome()] * len(rows)
        self._rows = list(rows)
        self._overflow = overflow
        self._may_raise = may_raise
        self._waiting = [list(range(len(rows)))]
        self._current: list[int] = []

    def __iter__(self) -> Iterator[list[Row]]:
        while self._waiting:
            self._current = self._waiting.pop()
            yield [self._rows[index] for index in self._current]

    def scored(self, outcomes: Sequence[Outcome]) -> None:
        for index, outcome in zip(self._current, outcomes, strict=True):
            self.outcomes[index] = outcome

    def refused(self, error: TooLongError) -> None:
        """A completion too long to read gets the floor, so that training goes on.

        So does a sample whose own texts are too long, for a trainer to which nothing may be raised.
        """
        refused = self._current[error.row]
        is_the_samples = error.reference is not None
        if self._overflow == "error" or (is_the_samples and self._may_raise):
            raise error.after(refused - error.row) from None
        if is_the_samples:
            warn(f"{error.at(f'A {error.side}')} That sample gets the floor.")
        half = self._size(refused) / 2
        self._rows[refused] = (
            Row("") if is_the_samples else self._rows[refused]._replace(candidate="")
        )
        alone = {index for index in self._current if self._size(index) > half}
        self._waiting += [[index] for index in sorted(alone)]
        self._waiting += filter(None, [[index for index in self._current if index not in alone]])

    def _size(self, index: int) -> int:
        return sum(map(len, self._rows[index].texts))

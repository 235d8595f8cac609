"""Cuts a call's rows into chunks of distinct texts, which bound the memory in use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from embedscore.engine.tokens import Ids, Tokens
from embedscore.errors import EmbedScoreError
from embedscore.metrics.pairs import Row


class TooLongError(EmbedScoreError):
    """A text does not fit the window. `reference` is None for the row's candidate."""

    def __init__(self, row: int, reference: int | None, problem: str) -> None:
        super().__init__(row, reference, problem)
        self.row, self.reference, self.problem = row, reference, problem

    def at(self, place: str) -> str:
        return f"{place} {self.problem}"

    def __str__(self) -> str:
        if self.reference is None:
            return self.at(f"candidates[{self.row}]")
        return self.at(f"Reference {self.reference + 1} in references[{self.row}]")


@dataclass(slots=True)
class Chunk:
    """Pairs with no blank side. Each names its row, and two indices into `texts`."""

    texts: list[Ids] = field(default_factory=list)
    pairs: list[tuple[int, int, int]] = field(default_factory=list)
    rows: float = 0.0  # how much of the call this is; a row may span chunks


class Chunker:
    """Iterates over a call's chunks, and flags its rows on the way."""

    def __init__(
        self,
        rows: Sequence[Row],
        read: Callable[[str], Tokens | None],  # None for a blank
        budget: int,
        overflow: str,
    ) -> None:
        self.truncated = np.zeros(len(rows), bool)
        self.has_blank_pair = np.zeros(len(rows), bool)
        self._rows, self._read, self._budget, self._overflow = rows, read, budget, overflow
        self._seen: dict[str, Tokens | None] = {}
        self._size = 0

    def __iter__(self) -> Iterator[Chunk]:
        chunk = Chunk()
        indices: dict[bytes, int] = {}
        for row, number in self._pairs():
            if self._size >= self._budget:
                yield chunk
                chunk, indices, self._seen, self._size = Chunk(), {}, {}, 0
            chunk.rows += 1 / len(self._rows[row].references)
            sides = self._tokens(row, None), self._tokens(row, number)
            if sides[0] is None or sides[1] is None:
                self.has_blank_pair[row] = True
                continue
            pair = []
            for ids in (sides[0].ids, sides[1].ids):
                pair.append(indices.setdefault(ids.tobytes(), len(indices)))
                if len(indices) > len(chunk.texts):
                    chunk.texts.append(ids)
            chunk.pairs.append((row, pair[0], pair[1]))
        yield chunk

    def _pairs(self) -> Iterator[tuple[int, int]]:
        for index in scoring_order(row.references for row in self._rows):
            yield from ((index, number) for number in range(len(self._rows[index].references)))

    def _tokens(self, row: int, reference: int | None) -> Tokens | None:
        candidate, references = self._rows[row]
        text = candidate if reference is None else references[reference]
        if text not in self._seen:
            tokens = self._seen[text] = self._read(text)
            self._size += len(tokens.ids) if tokens else 0
        tokens = self._seen[text]
        if tokens and tokens.truncated:
            check_length(tokens, self._overflow, row, reference)
            self.truncated[row] = True
        return tokens


def scoring_order(references: Iterable[Sequence[str]]) -> list[int]:
    """Rows that share their references come together, so that those are encoded once."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for index, group in enumerate(references):
        groups.setdefault(tuple(group), []).append(index)
    return [index for indices in groups.values() for index in indices]


def check_length(tokens: Tokens, overflow: str, row: int, reference: int | None) -> None:
    """Refuses a text that was cut, unless cutting is the rule."""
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

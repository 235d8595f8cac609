"""Cuts a call's rows into chunks of distinct texts, which bound the memory in use."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from embedscore.parallel.workers import check_wanted
from embedscore.text.overflow import check_length
from embedscore.text.packed import ID_BYTES, Indices, Packed
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row

Read = Callable[[str], Tokens | None]  # None for a blank
_QUICK_TO_READ = 1000  # characters


@dataclass(frozen=True, slots=True)
class Chunk:
    """Distinct texts, and the pairs of them to compare. No side is blank."""

    texts: Packed
    pairs: Indices = field(default_factory=lambda: np.empty((0, 2), np.int64))
    rows: Sequence[int] = ()  # the row that each pair belongs to
    references: Sequence[int] = ()  # the texts that a later call may need again
    share: float = 0.0  # how many of the call's rows this is; a row may span chunks
    carried: Sequence[int] = ()  # the texts that the next chunk starts with
    carry: dict[bytes, Any] = field(default_factory=dict)  # their vectors; one for the whole call


class Distinct:
    """Gathers texts, each once."""

    def __init__(self) -> None:
        self.size = 0  # in tokens
        self._indices: dict[bytes, int] = {}

    def add(self, tokens: Tokens) -> int:
        """The text's index."""
        count = len(self._indices)
        index = self._indices.setdefault(tokens.key, count)
        if index == count:
            self.size += len(tokens.key) // ID_BYTES
        return index

    def packed(self) -> Packed:
        return Packed.of_keys(self._indices)


@dataclass(slots=True)
class _Draft:
    """A chunk that is still growing."""

    read: dict[str, Tokens | None] = field(default_factory=dict)
    size: int = 0  # of those texts, in tokens
    sides: list[bytes] = field(default_factory=list)  # each pair's candidate, then its reference
    rows: list[int] = field(default_factory=list)
    share: float = 0.0

    def chunk(self, carry: dict[bytes, Any], carried: Iterable[Tokens | None] = ()) -> Chunk:
        indices = dict(zip(dict.fromkeys(self.sides), count()))
        sides = np.fromiter(map(indices.__getitem__, self.sides), np.int64, len(self.sides))
        return Chunk(
            texts=Packed.of_keys(indices),
            pairs=sides.reshape(-1, 2),
            rows=self.rows,
            references=list(dict.fromkeys(sides[1::2].tolist())),
            share=self.share,
            carried=[indices[each.key] for each in carried if each and each.key in indices],
            carry=carry,
        )


class Chunker:
    """Iterates over a call's chunks, and flags its rows on the way."""

    def __init__(self, rows: Sequence[Row], read: Read, budget: int, overflow: str) -> None:
        self.truncated = np.zeros(len(rows), bool)
        self.has_blank_pair = np.zeros(len(rows), bool)
        self._rows = rows
        self._read = read
        self._budget = budget
        self._overflow = overflow

    def __iter__(self) -> Iterator[Chunk]:
        draft = _Draft()
        carry: dict[bytes, Any] = {}
        for index in scoring_order(row.references for row in self._rows):
            row = self._rows[index]
            for number, reference in enumerate(row.references):
                if draft.size >= self._budget:
                    # A text that the next pair needs again is neither read nor encoded again,
                    # and is not counted: one long text could fill every chunk by itself.
                    again = {
                        t: draft.read[t] for t in (row.candidate, reference) if t in draft.read
                    }
                    yield draft.chunk(carry, again.values())
                    draft = _Draft(again)
                draft.share += 1 / len(row.references)
                left = self._tokens(draft, row.candidate, index, None)
                right = self._tokens(draft, reference, index, number)
                if left is None or right is None:
                    self.has_blank_pair[index] = True
                    continue
                draft.sides += left.key, right.key
                draft.rows.append(index)
        yield draft.chunk(carry)

    def _tokens(self, draft: _Draft, text: str, row: int, reference: int | None) -> Tokens | None:
        if text in draft.read:
            tokens = draft.read[text]
        else:
            if len(text) > _QUICK_TO_READ:
                check_wanted()
            tokens = draft.read[text] = self._read(text)
            draft.size += len(tokens.key) // ID_BYTES if tokens else 0
        if tokens and tokens.truncated:
            check_length(tokens, self._overflow, row, reference)
            self.truncated[row] = True
        return tokens


def scoring_order(references: Iterable[Sequence[Hashable]]) -> list[int]:
    """Rows that share their references come together, so that those are encoded once.

    A progress file lists its results in this order, so it must not change.
    """
    groups: dict[tuple[Hashable, ...], list[int]] = {}
    for index, group in enumerate(references):
        groups.setdefault(tuple(group), []).append(index)
    return [index for indices in groups.values() for index in indices]

"""Cuts a call's rows into chunks of distinct texts, which bound the memory in use."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from embedscore.parallel.workers import check_wanted
from embedscore.text.overflow import check_length
from embedscore.text.packed import Ids, Indices, Packed
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row

Read = Callable[[str], Tokens | None]  # None for a blank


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
        self._texts: list[Ids] = []

    def add(self, ids: Ids) -> int:
        """The text's index."""
        index = self._indices.setdefault(ids.tobytes(), len(self._texts))
        if index == len(self._texts):
            self._texts.append(ids)
            self.size += len(ids)
        return index

    def find(self, ids: Ids) -> int | None:
        return self._indices.get(ids.tobytes())

    def packed(self) -> Packed:
        return Packed.of(self._texts)


@dataclass(slots=True)
class _Draft:
    """A chunk that is still growing."""

    read: dict[str, Tokens | None] = field(default_factory=dict)
    size: int = 0  # of those texts, in tokens
    distinct: Distinct = field(default_factory=Distinct)
    pairs: list[tuple[int, int]] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    share: float = 0.0

    def chunk(self, carry: dict[bytes, Any], carried: Iterable[Tokens | None] = ()) -> Chunk:
        found = (self.distinct.find(tokens.ids) for tokens in carried if tokens)
        return Chunk(
            texts=self.distinct.packed(),
            pairs=np.array(self.pairs, np.int64).reshape(-1, 2),
            rows=self.rows,
            references=list({reference for _, reference in self.pairs}),
            share=self.share,
            carried=[index for index in found if index is not None],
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
                draft.pairs.append((draft.distinct.add(left.ids), draft.distinct.add(right.ids)))
                draft.rows.append(index)
        yield draft.chunk(carry)

    def _tokens(self, draft: _Draft, text: str, row: int, reference: int | None) -> Tokens | None:
        if text in draft.read:
            tokens = draft.read[text]
        else:
            check_wanted()
            tokens = draft.read[text] = self._read(text)
            draft.size += len(tokens.ids) if tokens else 0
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

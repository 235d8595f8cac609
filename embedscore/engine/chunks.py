"""Cuts a call's rows into chunks of distinct texts, which bound the memory in use."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from embedscore.support.threads import check_cancelled
from embedscore.text.overflow import check_length
from embedscore.text.packed import ID_BYTES, Indices, Packed
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row

_CHARACTERS_A_TOKEN = 4
_MOST_CHARACTERS_AHEAD = 128_000


class Tokenizing(NamedTuple):
    """How a metric turns texts into tokens."""

    one: Callable[[str], Tokens | None]  # None for a blank
    many: Callable[[Iterable[str]], dict[str, bytes]]  # keys; quicker, but may leave texts out


@dataclass(frozen=True, slots=True)
class Chunk:
    """Distinct texts, and the pairs of them to compare. No side is blank."""

    texts: Packed
    pairs: Indices = field(default_factory=lambda: np.empty((0, 2), np.int64))
    rows: Sequence[int] = ()  # the row that each pair belongs to
    references: Sequence[int] = ()  # the texts that a later call may need again
    share: float = 0.0  # how many of the call's rows this is; a row may span chunks
    is_last: bool = True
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

    read: dict[str, bytes] = field(default_factory=dict)  # each text's key; empty for a blank
    cut: set[str] = field(default_factory=set)  # those that were truncated
    size: int = 0  # of the texts that were read, in bytes
    sides: list[bytes] = field(default_factory=list)  # each pair's candidate, then its reference
    rows: list[int] = field(default_factory=list)
    share: float = 0.0

    def chunk(self, carry: dict[bytes, Any], carried: Iterable[bytes] | None = None) -> Chunk:
        """With nothing `carried`, it is the last."""
        indices = dict(zip(dict.fromkeys(self.sides), count()))
        sides = np.fromiter(map(indices.__getitem__, self.sides), np.int64, len(self.sides))
        return Chunk(
            texts=Packed.of_keys(indices),
            pairs=sides.reshape(-1, 2),
            rows=self.rows,
            references=list(dict.fromkeys(sides[1::2].tolist())),
            share=self.share,
            is_last=carried is None,
            carried=[indices[key] for key in carried or () if key in indices],
            carry=carry,
        )


class Chunker:
    """Iterates over a call's chunks, and flags its rows on the way."""

    def __init__(
        self, rows: Sequence[Row], tokenizing: Tokenizing, budget: int, overflow: str
    ) -> None:
        self.truncated = np.zeros(len(rows), bool)
        self.has_blank_pair = np.zeros(len(rows), bool)
        self._rows = rows
        self._tokenizing = tokenizing
        self._budget = budget
        self._overflow = overflow

    def __iter__(self) -> Iterator[Chunk]:
        draft = _Draft()
        carry: dict[bytes, Any] = {}
        for pairs in self._pairs():
            check_cancelled()
            _, _, candidates, references, _ = zip(*pairs, strict=True)
            ahead = self._tokenizing.many(set(candidates + references).difference(draft.read))
            for index, number, candidate, reference, share in pairs:
                if draft.size >= self._budget * ID_BYTES:
                    # A text that the next pair needs again is neither read nor encoded again,
                    # and is not counted: one long text could fill every chunk by itself.
                    again = {t: draft.read[t] for t in (candidate, reference) if t in draft.read}
                    yield draft.chunk(carry, again.values())
                    draft = _Draft(again, draft.cut & again.keys())
                draft.share += share
                left = self._key(draft, ahead, candidate, index, None)
                right = self._key(draft, ahead, reference, index, number)
                if left and right:
                    draft.sides += left, right
                    draft.rows.append(index)
                else:
                    self.has_blank_pair[index] = True
        yield draft.chunk(carry)

    def _pairs(self) -> Iterator[list[tuple[int, int, str, str, float]]]:
        """Some at a time: each one's row, its reference's number, its texts and its share."""
        ahead = min(self._budget * _CHARACTERS_A_TOKEN, _MOST_CHARACTERS_AHEAD)
        pairs = []
        size = 0
        for index in scoring_order(row.references for row in self._rows):
            row = self._rows[index]
            for number, reference in enumerate(row.references):
                pairs.append((index, number, row.candidate, reference, 1 / len(row.references)))
                size += len(row.candidate) + len(reference) + 1
                if size >= ahead:
                    yield pairs
                    pairs = []
                    size = 0
        if pairs:
            yield pairs

    def _key(
        self, draft: _Draft, ahead: dict[str, bytes], text: str, row: int, reference: int | None
    ) -> bytes:
        key = draft.read.get(text)
        if key is None:
            key = draft.read[text] = ahead.get(text) or self._read(draft, text, row, reference)
            draft.size += len(key)
        if text in draft.cut:
            self.truncated[row] = True
        return key

    def _read(self, draft: _Draft, text: str, row: int, reference: int | None) -> bytes:
        tokens = self._tokenizing.one(text)
        if tokens is None:
            return b""
        if tokens.truncated:
            check_length(tokens, self._overflow, row, reference)
            draft.cut.add(text)
        return tokens.key


def scoring_order(references: Iterable[Sequence[Hashable]]) -> list[int]:
    """Rows that share their references come together, so that those are encoded once.

    A progress file lists its results in this order, so it must not change.
    """
    groups: dict[tuple[Hashable, ...], list[int]] = {}
    for index, group in enumerate(references):
        groups.setdefault(tuple(group), []).append(index)
    return [index for indices in groups.values() for index in indices]

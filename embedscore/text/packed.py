"""The tokens of many texts, or pairs of texts, end to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Indices = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Packed:
    """Entry `i` is `ids[offsets[i] : offsets[i + 1]]`, special tokens included."""

    ids: Ids
    offsets: Indices
    types: Ids | None = None  # 1 for each token of a pair's second text; None for lone texts

    @classmethod
    def of(cls, texts: Sequence[Ids]) -> Self:
        ids = np.concatenate(texts) if texts else np.empty(0, np.int32)
        return cls(ids, _offsets([len(text) for text in texts]))

    @classmethod
    def of_pairs(cls, pairs: Sequence[tuple[Ids, Ids]]) -> Self:
        """Each pair is one entry, which the encoder reads at once."""
        halves = cls.of([half for pair in pairs for half in pair])
        types = np.repeat(np.arange(len(halves), dtype=np.int32) % 2, halves.lengths)
        return cls(halves.ids, halves.offsets[::2].copy(), types)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Ids:
        return self.ids[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Ids]:
        return iter(self.split(self.ids))

    @property
    def lengths(self) -> Indices:
        return self.offsets[1:] - self.offsets[:-1]

    def key(self, index: int) -> bytes:
        """Equal for two entries that the encoder cannot tell apart."""
        span = slice(self.offsets[index], self.offsets[index + 1])
        if self.types is None:
            return self.ids[span].tobytes()
        return np.where(self.types[span], ~self.ids[span], self.ids[span]).tobytes()

    def take(self, indices: Sequence[int]) -> "Packed":
        """These entries, in this order."""
        places, offsets = self._places(indices)
        return Packed(self.ids[places], offsets, None if self.types is None else self.types[places])

    def _places(self, indices: Sequence[int]) -> tuple[Indices, Indices]:
        """Of these entries' tokens, and their new offsets."""
        chosen = np.asarray(indices, np.int64)
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        offsets = _offsets(lengths)
        return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Each entry's part of an array that has a row for each token."""
        ends = self.offsets.tolist()
        return [values[start:stop] for start, stop in pairwise(ends)]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Continuations(Packed):
    """What a decoder reads."""

    labels: Ids  # the token that follows each of `ids`
    sources: Sequence[Any]  # for each entry the encoder's states, as a back end holds them

    @classmethod
    def after(cls, start: int, targets: Packed, sources: Sequence[Any]) -> Self:
        ids = np.roll(targets.ids, 1)
        ids[targets.offsets[:-1]] = start
        return cls(ids, targets.offsets, labels=targets.ids, sources=sources)

    def take(self, indices: Sequence[int]) -> "Continuations":
        places, offsets = self._places(indices)
        sources = [self.sources[index] for index in indices]
        return Continuations(self.ids[places], offsets, labels=self.labels[places], sources=sources)


def _offsets(lengths: Sequence[int] | Indices) -> Indices:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = np.cumsum(lengths)
    return offsets

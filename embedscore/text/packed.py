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
        chosen = np.asarray(indices, np.int64)
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        offsets = _offsets(lengths)
        places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        return Packed(self.ids[places], offsets, None if self.types is None else self.types[places])

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Each entry's part of an array that has a row for each token."""
        ends = self.offsets.tolist()
        return [values[start:stop] for start, stop in pairwise(ends)]


def _offsets(lengths: Sequence[int] | Indices) -> Indices:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = np.cumsum(lengths)
    return offsets

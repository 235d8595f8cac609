"""The tokens of many texts, or pairs of texts, end to end."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Indices = NDArray[np.int64]
Chosen = Sequence[int] | Indices
ID_BYTES = 4


@dataclass(frozen=True, slots=True, eq=False)
class Packed:
    """Entry `i` is `ids[offsets[i] : offsets[i + 1]]`, special tokens included."""

    ids: Ids
    offsets: Indices
    types: Ids | None = None  # 1 for each token of a pair's second text; None for lone texts

    @classmethod
    def of(cls, texts: Sequence[Ids]) -> Self:
        ids = np.concatenate(texts) if texts else np.empty(0, np.int32)
        return cls(ids, offsets_of([len(text) for text in texts]))

    @classmethod
    def of_keys(cls, keys: Collection[bytes]) -> Self:
        """The reverse of `keys`, for lone texts."""
        ids = np.frombuffer(bytearray().join(keys), np.int32)
        return cls(ids, offsets_of(list(map(len, keys))) // ID_BYTES)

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

    def keys(self) -> list[bytes]:
        """Equal for two entries that the encoder cannot tell apart."""
        ids = self.ids if self.types is None else np.where(self.types, ~self.ids, self.ids)
        data = ids.tobytes()
        return [data[start:stop] for start, stop in pairwise((self.offsets * ID_BYTES).tolist())]

    def take(self, indices: Chosen) -> "Packed":
        """These entries, in this order."""
        places, offsets = self._places(indices)
        return Packed(self.ids[places], offsets, None if self.types is None else self.types[places])

    def part(self, start: int, stop: int) -> "Packed":
        """As `take(range(start, stop))`, with no copy."""
        offsets = self.offsets[start : stop + 1]
        span = slice(offsets[0], offsets[-1])
        types = None if self.types is None else self.types[span]
        return Packed(self.ids[span], offsets - span.start, types)

    def _places(self, indices: Chosen) -> tuple[Indices, Indices]:
        """Of these entries' tokens, and their new offsets."""
        chosen = np.asarray(indices, np.int64)
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        return spans(starts, lengths), offsets_of(lengths)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Each entry's part of an array that has a row for each token."""
        ends = self.offsets.tolist()
        return [values[start:stop] for start, stop in pairwise(ends)]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Continuations(Packed):
    """What a decoder reads."""

    labels: Ids  # the token that follows each of `ids`
    states: Any  # the encoder's, as a back end holds them
    sources: Indices  # for each entry, the first row of its source in `states`, and how many

    @classmethod
    def after(cls, start: int, targets: Packed, states: Any, sources: Indices) -> Self:
        ids = np.roll(targets.ids, 1)
        ids[targets.offsets[:-1]] = start
        return cls(ids, targets.offsets, labels=targets.ids, states=states, sources=sources)

    def take(self, indices: Chosen) -> "Continuations":
        places, offsets = self._places(indices)
        return Continuations(
            self.ids[places],
            offsets,
            labels=self.labels[places],
            states=self.states,
            sources=self.sources[np.asarray(indices, np.int64)],
        )

    def part(self, start: int, stop: int) -> "Continuations":
        return self.take(range(start, stop))


def offsets_of(lengths: Chosen) -> Indices:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = np.cumsum(lengths)
    return offsets


def spans(starts: Indices, lengths: Indices) -> Indices:
    """Each `range(start, start + length)`, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)

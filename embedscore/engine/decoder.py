"""How likely a sequence-to-sequence model finds each text, given another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embedscore.backends.base import Backend, Floats
from embedscore.engine.batching import Batches
from embedscore.text.packed import Continuations, Ids, Packed

_SOURCE_SHARE = 4  # a source's tokens cost the decoder about this many times less than a target's


class Decoder:
    """Holds nothing of any one call, so threads share it."""

    def __init__(self, encoder: Backend[Any], backend: Backend[Any]) -> None:
        self._encoder = encoder
        self.backend = backend

    def likelihoods(self, pairs: Sequence[tuple[Ids, Ids]], share: float) -> Floats:
        """For each source and target, the mean log-probability of the target's tokens.

        Each distinct source is encoded once. Reports `share` rows of progress.
        """
        by_source: dict[bytes, dict[bytes, int]] = {}
        owners = [
            by_source.setdefault(source.tobytes(), {}).setdefault(target.tobytes(), index)
            for index, (source, target) in enumerate(pairs)
        ]
        groups = [list(targets.values()) for targets in by_source.values()]
        values = np.empty(len(pairs))
        chunk: list[list[int]] = []
        size = 0
        for group in groups:
            chunk.append(group)
            size += len(pairs[group[0]][0])
            if size >= self.backend.capacity.chunk_tokens or group is groups[-1]:
                indices = [index for each in chunk for index in each]
                values[indices] = self._run(pairs, chunk, share * len(chunk) / len(groups))
                chunk, size = [], 0
        return values[owners]

    def _run(
        self, pairs: Sequence[tuple[Ids, Ids]], groups: Sequence[Sequence[int]], share: float
    ) -> Floats:
        """The pairs of a group share their source."""
        encoder = self._encoder
        sources = Packed.of([pairs[group[0]][0] for group in groups])
        states = encoder.allocate(len(sources.ids))
        starts = Batches(encoder, sources).fill(states, sources.lengths, encoder.states, share / 2)
        counts = list(map(len, groups))
        given = np.repeat(np.stack([starts, sources.lengths], axis=1), counts, axis=0)
        targets = Packed.of([pairs[index][1] for group in groups for index in group])
        start = self.backend.bundle.decoder_start
        assert start is not None
        entries = Continuations.after(start, targets, states, given)
        sizes = targets.lengths + given[:, 1] // _SOURCE_SHARE
        return Batches(self.backend, entries, sizes).numbers(self._means, 1, share / 2)[:, 0]

    def _means(self, batch: Packed) -> Floats:
        sums: Floats = np.add.reduceat(self.backend.numbers(batch), batch.offsets[:-1])
        return sums / batch.lengths[:, None]

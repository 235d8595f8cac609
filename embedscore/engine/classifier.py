"""Pairs of texts -> a classifier's logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embedscore.backends.base import Backend, Floats
from embedscore.engine.batching import Batches
from embedscore.text.packed import Packed
from embedscore.text.pairs import Pair, PairReader


class Classifier:
    """Holds nothing of any one call, so threads share it."""

    def __init__(self, backend: Backend[Any], reader: PairReader) -> None:
        self.backend = backend
        self.reader = reader

    def logits(self, pairs: Sequence[Pair], share: float = 0.0) -> Floats:
        """A row for each pair, which must fit. A repeated pair is run once.

        Reports `share` rows of progress.
        """
        return self.logits_of(self.reader.pack(pairs), share)

    def logits_of(self, packed: Packed, share: float) -> Floats:
        """The same, for entries that have their special tokens."""
        firsts: dict[bytes, int] = {}
        owners = [firsts.setdefault(key, index) for index, key in enumerate(packed.keys())]
        distinct = list(firsts.values())
        labels = len(self.backend.bundle.model.labels)
        logits = np.empty((len(packed), labels))
        batches = Batches(self.backend, packed.take(distinct))
        logits[distinct] = batches.numbers(self.backend.numbers, labels, share)
        return logits[owners]

    def token_logits(self, pairs: Sequence[Pair], share: float) -> list[Floats]:
        """From a model that labels tokens, a row for each of a pair's second text."""
        packed = self.reader.pack(pairs)
        found = np.empty((len(packed.ids), len(self.backend.bundle.model.labels)))
        starts = Batches(self.backend, packed).fill(
            found,
            packed.lengths,
            lambda batch, out: np.copyto(out, self.backend.numbers(batch)),
            share,
        )
        ends = starts + packed.lengths - len(self.reader.template.after)
        return [found[end - len(pair.second) : end] for pair, end in zip(pairs, ends, strict=True)]


def probabilities(logits: Floats) -> Floats:
    shares: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    total: Floats = shares.sum(axis=-1, keepdims=True)
    return shares / total

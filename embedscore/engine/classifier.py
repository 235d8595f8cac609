"""Pairs of texts -> a classifier's logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embedscore.backends.base import Backend, Floats
from embedscore.engine.batching import Batches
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
        packed = self.reader.pack(pairs)
        firsts: dict[bytes, int] = {}
        owners = [firsts.setdefault(key, index) for index, key in enumerate(packed.keys())]
        distinct = list(firsts.values())
        labels = len(self.backend.bundle.model.labels)
        logits = np.empty((len(pairs), labels))
        batches = Batches(self.backend, packed.take(distinct))
        logits[distinct] = batches.numbers(self.backend.numbers, labels, share)
        return logits[owners]


def probabilities(logits: Floats) -> Floats:
    shares: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    total: Floats = shares.sum(axis=-1, keepdims=True)
    return shares / total

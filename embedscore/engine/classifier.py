"""Pairs of texts -> a classifier's logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embedscore.backends.base import Backend, Floats
from embedscore.engine.batching import in_batches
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
        owners = [firsts.setdefault(packed.key(index), index) for index in range(len(packed))]
        distinct = list(firsts.values())
        logits = np.empty((len(pairs), len(self.backend.bundle.model.labels)))
        found = in_batches(self.backend, packed.take(distinct), self.backend.classify, share)
        if found:
            logits[distinct] = found
        return logits[owners]

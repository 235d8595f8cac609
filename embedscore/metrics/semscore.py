"""SemScore (Aynetdinov and Akbik, 2024)."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from embedscore import catalog, store
from embedscore.engine.encoder import Vectors
from embedscore.engine.tokens import Tokens
from embedscore.errors import EmbedScoreError
from embedscore.metrics.head import Rows, SentenceHead
from embedscore.metrics.model import open_model
from embedscore.metrics.pairs import read_rows
from embedscore.metrics.results import SemScores
from embedscore.metrics.settings import CACHE_MB, Settings, one_of

POOLINGS = ("mean", "cls")


class SemScorer:
    """Scores texts by the cosine of their sentence embeddings.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A Hub name, a checkpoint folder or a bundle. By default, all-mpnet-base-v2.
        pooling: "mean" or "cls". By default the model's own, or "mean" if it names none.
        device, dtype, revision, threads, max_length, overflow, cache_mb: As for `BERTScorer`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        pooling: str | None = None,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        overflow: str = "truncate",
        cache_mb: int = CACHE_MB,
    ) -> None:
        settings = Settings(device, dtype, revision, threads, max_length, overflow, cache_mb)
        if pooling is not None:
            one_of("pooling", pooling, POOLINGS)
        place = locate_sentence_model(model, revision)
        self._model = open_model(place, "semscore", settings, lambda info: info.layers)
        head = self._head
        if pooling and head.has_dense and len(head.pooling) > 1:
            raise EmbedScoreError(
                f"{self._model.info.name} feeds {' and '.join(head.pooling)} pooling together "
                "into a dense layer, so its pooling cannot be changed. Leave pooling unset."
            )
        self._pooling = [pooling] if pooling else head.pooling
        self._skip = 0
        if head.prompt and not head.pools_prompt:
            self._skip = len(self._model.reader.read(head.prompt).ids) - 1

    @property
    def signature(self) -> str:
        """Every setting that moves a score."""
        return self._model.signature(pooling="+".join(self._pooling))

    def __repr__(self) -> str:
        return f"<SemScorer {self.signature}>"

    def score(
        self, candidates: Iterable[str], references: Iterable[str | Iterable[str]]
    ) -> SemScores:
        """Score each candidate against its reference: a text, or a list of texts."""
        rows = read_rows(candidates, references)
        best = np.full(len(rows), -np.inf)
        chunks = self._model.chunks(rows, self._read)
        for chunk in chunks:
            units = self._model.embed(chunk, self._finish, "+".join(self._pooling))
            for row, left, right in chunk.pairs:
                best[row] = max(best[row], (units[left] * units[right]).sum())
        empty = np.isinf(best)
        best[chunks.has_blank_pair] = np.maximum(best[chunks.has_blank_pair], 0.0)
        return SemScores(
            similarity=np.clip(best, -1.0, 1.0),
            truncated=chunks.truncated,
            empty=empty,
            signature=self.signature,
        )

    @property
    def _head(self) -> SentenceHead:
        assert self._model.head is not None
        return self._model.head

    def _read(self, text: str) -> Tokens | None:
        return self._model.reader.read(self._head.prompt + text) if text else None

    def _finish(self, vectors: Vectors, offsets: NDArray[np.int64]) -> Rows:
        with np.errstate(invalid="ignore"):
            rows = self._head.embed(vectors, offsets, self._pooling, self._skip)
        if not np.isfinite(rows).all():
            raise self._model.not_finite()
        return rows


def locate_sentence_model(model: object, revision: str | None) -> str | Path:
    """As in sentence-transformers, a name with no owner is theirs, unless it is an old encoder."""
    place = store.locate(catalog.SENTENCE_MODEL if model is None else model, revision)
    if isinstance(place, str) and "/" not in place and not catalog.is_ownerless(place):
        return f"sentence-transformers/{place}"
    return place

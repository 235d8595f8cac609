"""SemScore (Aynetdinov and Akbik, 2024)."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from embedscore import catalog, store
from embedscore.engine.encoder import Vectors
from embedscore.engine.tokens import Tokens, Window
from embedscore.errors import EmbedScoreError
from embedscore.metrics.chunks import Chunk
from embedscore.metrics.head import Rows, SentenceHead
from embedscore.metrics.model import Recipe, open_model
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
        device, dtype, revision, threads, max_length, overflow, cache_mb, gpu_memory_mb: As for
            `BERTScorer`.
    """

    _prompt_tokens = 0  # a pickle from 0.1.0 has none, and no windows that would need it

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
        gpu_memory_mb: int | None = None,
    ) -> None:
        shared = device, dtype, revision, threads, max_length, overflow, cache_mb, gpu_memory_mb
        settings = Settings(*shared)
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
        reader = self._model.reader
        self._prompt_tokens = len(reader.read(head.prompt).ids) - reader.wrapping
        skips = head.prompt and not head.pools_prompt
        self._skip = self._prompt_tokens + reader.wrapping - 1 if skips else 0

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
        adding = threading.Lock()

        def work(chunk: Chunk) -> None:
            units = self._embed(chunk)
            with adding:
                for row, left, right in chunk.pairs:
                    best[row] = max(best[row], (units[left] * units[right]).sum())

        chunks = self._model.each_chunk(rows, self._read, work)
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

    def _embed(self, chunk: Chunk) -> dict[int, Rows]:
        recipe = Recipe(self._finish, _mean, "+".join(self._pooling), self._prompt_tokens)
        return self._model.embed(chunk, recipe)

    def _finish(self, vectors: Vectors, offsets: NDArray[np.int64]) -> Rows:
        with np.errstate(invalid="ignore"):
            rows = self._head.embed(vectors, offsets, self._pooling, self._skip)
        if not np.isfinite(rows).all():
            raise self._model.not_finite()
        return rows


def _mean(parts: list[Rows], windows: list[Window]) -> Rows:
    """A long text's vector: that of each window, weighed by the tokens that it owns."""
    sizes = np.array([[window.own.stop - window.own.start] for window in windows])
    total = (np.array(parts) * sizes).sum(axis=0)
    return np.asarray(total / max(np.sqrt(np.square(total).sum()), 1e-12))


def locate_sentence_model(model: object, revision: str | None) -> str | Path:
    """As in sentence-transformers, a name with no owner is theirs, unless it is an old encoder."""
    place = store.locate(catalog.SENTENCE_MODEL if model is None else model, revision)
    if isinstance(place, str) and "/" not in place and not catalog.is_ownerless(place):
        return f"sentence-transformers/{place}"
    return place

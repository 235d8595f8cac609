"""SemScore (Aynetdinov and Akbik, 2024)."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore import catalog, store
from embedscore.backends.head import Pooling
from embedscore.bundle.records import Use
from embedscore.engine.chunks import Chunk
from embedscore.engine.pairing import Compared, Comparison, Gathered
from embedscore.errors import EmbedScoreError, one_of
from embedscore.metrics.metric import Field, Metric, Option, register
from embedscore.metrics.model import Model, open_model
from embedscore.metrics.results import Scores
from embedscore.metrics.scorer import Core, Scorer
from embedscore.metrics.settings import CACHE_MB, Settings
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row, Texts, read_rows

POOLINGS = ("mean", "cls")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class SemScores(Scores):
    """What `SemScorer.score` returns. Each array has an entry for each candidate, in order.

    Attributes:
        similarity: The cosine of the two sentence embeddings. With several references, the highest.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, was blank.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    similarity: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


@dataclass(frozen=True, eq=False)
class _Cosine(Core):
    pooling: Pooling

    @property
    def signature(self) -> str:
        return self.model.signature(pooling=self.pooling.label)

    def score(self, rows: Sequence[Row]) -> SemScores:
        return self._result(self.model.best_of_references(rows, self._comparison))

    def all_pairs(self, texts: Sequence[str], corpus: Sequence[str]) -> SemScores:
        return self._result(self.model.each_with_each(texts, self._comparison))

    @property
    def _comparison(self) -> Comparison:
        return Comparison(self._read, self._compare, mirror=(0,))

    def _read(self, text: str) -> Tokens | None:
        return self.model.reader.read(self.pooling.head.prompt + text) if text else None

    def _compare(self, chunk: Chunk) -> Compared:
        cosines = self.model.encoder.similarities(chunk, self.pooling)
        return Compared(np.clip(cosines, -1.0, 1.0)[:, None], np.ones(len(chunk.texts), bool))

    def _result(self, found: Gathered) -> SemScores:
        return SemScores(
            similarity=found.values[..., 0].copy(),
            truncated=found.truncated,
            empty=found.empty,
            signature=self.signature,
        )


class SemScorer(Scorer):
    """Scores texts by the cosine of their sentence embeddings.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A Hub name, a checkpoint folder or a bundle. By default, all-mpnet-base-v2.
        pooling: "mean" or "cls". By default the model's own, or "mean" if it names none.
        device, dtype, revision, threads, max_length, overflow, cache_mb, gpu_memory_mb: As for
            `BERTScorer`.

    Raises:
        EmbedScoreError: A setting is wrong, or the model cannot be had.
    """

    _core: _Cosine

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
        settings = Settings(
            device=device,
            dtype=dtype,
            revision=revision,
            threads=threads,
            max_length=max_length,
            overflow=overflow,
            cache_mb=cache_mb,
            gpu_memory_mb=gpu_memory_mb,
        )
        if pooling is not None:
            one_of("pooling", pooling, POOLINGS)
        name = catalog.SENTENCE_MODEL if model is None else model
        place = store.locate(name, revision, Use.SENTENCES)
        loaded = open_model(place, METRIC, settings, lambda info: info.layers)
        self._core = _Cosine(loaded, _pooling(loaded, [pooling] if pooling else None))

    @property
    def signature(self) -> str:
        """Every setting that moves a score."""
        return self._core.signature

    def score(self, candidates: Iterable[str], references: Texts) -> SemScores:
        """Score each candidate against its references.

        Args:
            candidates: The generated texts.
            references: For each candidate a text, or a list of texts.

        Returns:
            The similarity of each candidate. A blank side scores 0.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a text is too
                long under the rule that `overflow` sets.
        """
        return self._core.score(read_rows(candidates, references))

    def __getstate__(self) -> dict[str, object]:
        return {"_model": self._core.model, "_pooling": list(self._core.pooling.modes)}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._core = _Cosine(state["_model"], _pooling(state["_model"], state["_pooling"]))


def _pooling(model: Model, modes: list[str] | None) -> Pooling:
    head = model.head
    assert head is not None
    if modes and head.has_dense and len(modes) != len(head.modes):
        raise EmbedScoreError(
            f"{model.info.name} feeds {' and '.join(head.modes)} pooling together "
            "into a dense layer, so its pooling cannot be changed. Leave pooling unset."
        )
    wrapped = len(model.reader.read(head.prompt).ids)
    skip = wrapped - 1 if head.prompt and not head.pools_prompt else 0
    return Pooling(head, tuple(modes or head.modes), wrapped - model.reader.wrapping, skip)


METRIC = register(
    Metric(
        name="semscore",
        title="SemScore",
        scorer=SemScorer,
        result=SemScores,
        fields=(Field("similarity", low=-1.0, high=1.0),),
        main="similarity",
        is_usual=True,
        use=Use.SENTENCES,
        model_flag="sem_model",
        options=(
            Option(
                name="pooling",
                help="mean or cls (default: the model's own)",
                choices=POOLINGS,
                is_swept=True,
            ),
        ),
    )
)

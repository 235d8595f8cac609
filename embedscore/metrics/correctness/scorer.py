"""Correctness: does the candidate say what the reference says, and nothing false?"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embedscore.metrics.base.core import Core, ModelScorer
from embedscore.metrics.base.metric import Metric, register
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.settings import CACHE_MB, Settings
from embedscore.metrics.correctness.formula import Grader
from embedscore.metrics.entailment.inference import open_inference
from embedscore.models.contents import Use
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, Row, Texts, read_columns

_FIELDS = ("correctness", "supported", "covered", "contradiction")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class CorrectnessScores(Scores):
    """What `CorrectnessScorer.score` returns. Each array has an entry for each candidate.

    All run from 0 to 1. With several references, all are for the one that scores best.

    Attributes:
        correctness: Above 0.5, the candidate is likely right.
        supported: The probability that the candidate follows from the reference.
        covered: The probability that the reference follows from the candidate.
        contradiction: The probability that they contradict, in the direction where it is larger.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, was blank.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    correctness: NDArray[np.float64]
    supported: NDArray[np.float64]
    covered: NDArray[np.float64]
    contradiction: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


class _Correctness(Core):
    def score(self, rows: Sequence[Row]) -> CorrectnessScores:
        values = np.zeros((len(rows), len(_FIELDS)))
        truncated = np.zeros(len(rows), bool)
        empty = np.zeros(len(rows), bool)
        for step in self.steps(rows):
            grader = Grader(self.model, rows[step], step.start)
            values[step], truncated[step], empty[step] = grader.grade()
        fields = dict(zip(_FIELDS, values.T.copy(), strict=True))
        return CorrectnessScores(
            **fields, truncated=truncated, empty=empty, signature=self.signature
        )


class CorrectnessScorer(ModelScorer):
    """Scores whether texts agree with their references, so that a false near copy scores low.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A model for natural-language inference, as a Hub name, a checkpoint folder or a
            bundle. By default, DeBERTa-v3-base-mnli-fever-anli.
        overflow: For two texts that do not fit the window together. "window" reads them sentence
            by sentence, "truncate" scales the score by the share that fits, and "error" refuses.
        device, dtype, revision, threads, max_length, cache_mb, gpu_memory_mb: As for `BERTScorer`.
    """

    _core: _Correctness

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        overflow: str = "window",
        cache_mb: int = CACHE_MB,
        gpu_memory_mb: int | None = None,
    ) -> None:
        settings = Settings.among(locals())
        self._core = _Correctness(open_inference(model, METRIC, settings))

    def score(
        self, candidates: Iterable[str], references: Texts, questions: Iterable[str] | None = None
    ) -> CorrectnessScores:
        """Score each candidate against its references.

        Args:
            candidates: The generated texts.
            references: For each candidate a right answer, or a list of them. Any one will do.
            questions: For each candidate what it answers, or "" for none.

        Returns:
            The scores of each candidate. A blank side scores 0.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a text is too long.
        """
        asked = {} if questions is None else {QUESTION: questions}
        return self._core.score(
            read_columns({CANDIDATE: candidates, REFERENCE: references, **asked})
        )


METRIC = Metric(
    name="correctness",
    title="Correctness",
    scorer=CorrectnessScorer,
    result=CorrectnessScores,
    fields=tuple(Field(name, low=0.0, high=1.0) for name in _FIELDS),
    main="correctness",
    may_read=(QUESTION,),
    use=Use.PAIRS,
    model_flag="nli_model",
)
register(METRIC)

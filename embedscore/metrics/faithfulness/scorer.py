"""Faithfulness: is each claim of the candidate supported by its sources?"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles.contents import Use
from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.base.core import ModelScorer
from embedscore.metrics.base.metric import Metric, Option, register
from embedscore.metrics.base.model import Model
from embedscore.metrics.base.results import Details, Field, Scores, indexed_as
from embedscore.metrics.base.settings import CACHE_MB, Settings
from embedscore.metrics.entailment import multilingual
from embedscore.metrics.entailment.evidence import ClaimChecker
from embedscore.metrics.entailment.inference import open_inference
from embedscore.metrics.entailment.multilingual import InferenceCore, MultilingualModel
from embedscore.metrics.faithfulness.claims import (
    CONTRADICTED,
    SUPPORTED,
    THRESHOLD,
    Claim,
    verdict_for,
    weakest_claim,
)
from embedscore.metrics.faithfulness.detectors.by_inference import INFERENCE
from embedscore.metrics.faithfulness.detectors.choice import detector_of
from embedscore.metrics.faithfulness.grounding import claims_of, grounding_of
from embedscore.support.migrations import migrated
from embedscore.text.normal_form import normalised_row
from embedscore.text.rows import CANDIDATE, QUESTION, SOURCE, Row, read_columns

Passage = str | Mapping[str, Any]


@migrated
@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class FaithfulnessScores(Scores):
    """What `FaithfulnessScorer.score` returns. Each has an entry for each candidate, in order.

    Attributes:
        faithfulness: The mean support of its claims, from 0 to 1. An answer that only says that it
            does not know gets 1.
        claims: Its sentences that assert something, each with its support, verdict and evidence.
        truncated: Never set, since every text is read whole.
        empty: Whether the candidate says nothing, or has claims and every source is blank.
        signature: Every setting that moves a score. Compare only scores with the same one.
        weakest: The least support of any claim. It tells best whether an answer has a fault.
        unsupported: How many claims are at or under the threshold.
    """

    faithfulness: NDArray[np.float64]
    claims: list[list[Claim]]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str
    weakest: NDArray[np.float64]
    unsupported: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class _Faithfulness(InferenceCore):
    threshold: float = THRESHOLD

    @property
    def signature(self) -> str:
        detector = detector_of(self.model.info)
        return self.signed(**({} if detector is INFERENCE else {"reading": detector.name}))

    def score(self, rows: Sequence[Row]) -> FaithfulnessScores:
        rows = self.model.answers(rows)
        judged: dict[int, tuple[list[Claim], bool]] = {}
        for step in self.steps(rows):
            by_language: dict[bool, dict[int, Row]] = {}
            for index, row in enumerate(rows[step], step.start):
                is_foreign = self.needs_multilingual([row.candidate, *row.sources])
                by_language.setdefault(is_foreign, {})[index] = row
            for is_foreign, its in by_language.items():
                judged |= self._judge(self.model_for(is_foreign), its)
        sides = [judged[index] for index in range(len(rows))]
        claims = [its for its, _ in sides]
        means = [np.mean([each.support for each in its] or [does]) for its, does in sides]
        has_any = [
            any(row.sources) if its else does for row, (its, does) in zip(rows, sides, strict=True)
        ]
        by_row = [[each.support for each in its] for its in claims]
        weakest = [min(its, default=mean) for its, mean in zip(by_row, means, strict=True)]
        scores = FaithfulnessScores(
            faithfulness=np.array(means, np.float64),
            claims=claims,
            truncated=np.zeros(len(rows), bool),
            empty=~np.array(has_any, bool),
            signature=self.signature,
            weakest=np.array(weakest, np.float64),
            unsupported=np.zeros(len(rows), np.int64),
        )
        return at_threshold(scores, self.threshold)

    def _judge(self, model: Model, rows: Mapping[int, Row]) -> dict[int, tuple[list[Claim], bool]]:
        """Each row's claims, and whether it abstains."""
        checker = ClaimChecker(model)
        groundings = [
            grounding_of(model, checker, i, normalised_row(row)) for i, row in rows.items()
        ]
        supports = detector_of(model.info).judge(model, checker, groundings)
        return {
            index: (claims_of(row, grounding, its), grounding.answer.abstains)
            for (index, row), grounding, its in zip(rows.items(), groundings, supports, strict=True)
        }

    def with_overflow(self, overflow: str) -> Self:
        return self


def at_threshold(scores: FaithfulnessScores, threshold: float) -> FaithfulnessScores:
    """A contradicted claim stays so at any threshold."""
    claims = [
        [
            replace(
                each, verdict=verdict_for(each.support, each.verdict == CONTRADICTED, threshold)
            )
            for each in its
        ]
        for its in scores.claims
    ]
    counts = [sum(each.verdict != SUPPORTED for each in its) for its in claims]
    return replace(scores, claims=claims, unsupported=np.array(counts, np.int64))


class FaithfulnessScorer(ModelScorer):
    """Scores how far texts keep to their sources, sentence by sentence. It needs no reference.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A model for natural-language inference, by default DeBERTa-v3-base-mnli-fever-anli;
            one with two labels; or MiniCheck, FactCG or LettuceDetect.
        threshold: The support above which a claim is supported. It moves no score.
        multilingual_model: As for `CorrectnessScorer`.
        strip_reasoning, device, dtype, revision, threads, max_length, cache_mb, gpu_memory_mb: As
            for `BERTScorer`.
    """

    _core: _Faithfulness

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        threshold: float = THRESHOLD,
        multilingual_model: MultilingualModel = None,
        strip_reasoning: bool | str = True,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        cache_mb: int = CACHE_MB,
        gpu_memory_mb: int | None = None,
    ) -> None:
        settings = Settings.among(locals(), overflow="window")
        if isinstance(threshold, bool) or not (
            isinstance(threshold, int | float) and 0 <= threshold < 1
        ):
            raise EmbedScoreError(
                f"threshold must be from 0 to below 1, not {describe(threshold)}."
            )
        opened = open_inference(model, METRIC, settings, detector_of)
        window = detector_of(opened.info).window
        if window and not max_length:
            settings = replace(settings, max_length=min(window, opened.info.positions))
            opened = open_inference(model, METRIC, settings, detector_of)
        self._core = _Faithfulness(
            opened, multilingual.beside(opened, multilingual_model, METRIC), threshold
        )

    def score(
        self,
        candidates: Iterable[str],
        sources: Iterable[Passage | Iterable[Passage]],
        questions: Iterable[str | Iterable[Mapping[str, Any]]] | None = None,
    ) -> FaithfulnessScores:
        """Check each candidate's claims against its sources.

        Args:
            candidates: The generated texts.
            sources: For each candidate a text, or a list of passages. They may be far longer than
                the model's window. A passage may be a record, as a dictionary or as JSON. With
                an empty list, no claim is supported.
            questions: For each candidate what it answers, or "" for none. A bare "Yes" needs it.
                It may be chat messages, whose earlier turns give meaning and are no evidence.

        Returns:
            The score and the claims of each candidate. A blank side scores 0.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a row is past the
                limits in docs/faithfulness.md.
        """
        asked = {} if questions is None else {QUESTION: questions}
        rows = read_columns({CANDIDATE: candidates, SOURCE: sources, **asked})
        return indexed_as(candidates, self._core.score(rows))


METRIC = Metric(
    name="faithfulness",
    title="Faithfulness",
    purpose="Does the text keep to its sources? Needs no reference.",
    scorer=FaithfulnessScorer,
    result=FaithfulnessScores,
    fields=tuple(Field(name, low=0.0, high=1.0) for name in ("faithfulness", "weakest")),
    counts=("unsupported",),
    formula=4,
    main="faithfulness",
    details=Details("claims", Claim, weakest_claim),
    reads=(CANDIDATE, SOURCE),
    may_read=(QUESTION,),
    options=(
        Option(
            "threshold", "above it, a claim is supported (default: 0.5)", parse=float, metavar="X"
        ),
        multilingual.OPTION,
    ),
    at_threshold=at_threshold,
    alarm_field="weakest",
    use=Use.PAIRS,
    model_flag="nli_model",
)
register(METRIC)

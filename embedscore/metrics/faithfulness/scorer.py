"""Faithfulness: is each claim of the candidate supported by its sources?"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles.contents import Use
from embedscore.metrics.base.core import ModelScorer
from embedscore.metrics.base.metric import Metric, register
from embedscore.metrics.base.model import Model
from embedscore.metrics.base.results import Details, Field, Scores, indexed_as
from embedscore.metrics.base.settings import CACHE_MB, Settings
from embedscore.metrics.entailment import multilingual
from embedscore.metrics.entailment.evidence import ClaimChecker, check_characters
from embedscore.metrics.entailment.inference import finds_contradictions, open_inference
from embedscore.metrics.entailment.multilingual import InferenceCore, MultilingualModel
from embedscore.metrics.faithfulness.answers import Assertion, read_answer
from embedscore.metrics.faithfulness.claims import THRESHOLD, Claim, verdict_for, weakest_claim
from embedscore.metrics.faithfulness.detectors.base import Grounding, Support
from embedscore.metrics.faithfulness.detectors.by_inference import INFERENCE
from embedscore.metrics.faithfulness.detectors.choice import detector_of
from embedscore.metrics.faithfulness.novelty import Vocabulary
from embedscore.support.migrations import migrated
from embedscore.text.normal_form import normalised_row, places_in
from embedscore.text.overflow import Place
from embedscore.text.rows import CANDIDATE, QUESTION, SOURCE, Row, read_columns

Passage = str | Mapping[str, Any]
_TOPIC_WORDS = 2  # that a heading may have though the sources lack them
_REFUTED = 0.8  # the contradiction at which a heading that is no sentence becomes a claim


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
        unsupported: How many claims are at or under 0.5.
    """

    faithfulness: NDArray[np.float64]
    claims: list[list[Claim]]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str
    weakest: NDArray[np.float64]
    unsupported: NDArray[np.int64]


class _Faithfulness(InferenceCore):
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
        has_any = [any(each.evidence for each in its) if its else does for its, does in sides]
        by_row = [[each.support for each in its] for its in claims]
        weakest = [min(its, default=mean) for its, mean in zip(by_row, means, strict=True)]
        return FaithfulnessScores(
            faithfulness=np.array(means, np.float64),
            claims=claims,
            truncated=np.zeros(len(rows), bool),
            empty=~np.array(has_any, bool),
            signature=self.signature,
            weakest=np.array(weakest, np.float64),
            unsupported=np.array([sum(s <= THRESHOLD for s in its) for its in by_row], np.int64),
        )

    def _judge(self, model: Model, rows: Mapping[int, Row]) -> dict[int, tuple[list[Claim], bool]]:
        """Each row's claims, and whether it abstains."""
        checker = ClaimChecker(model)
        groundings = [_grounding(model, checker, i, normalised_row(row)) for i, row in rows.items()]
        supports = detector_of(model.info).judge(model, checker, groundings)
        return {
            index: (list(_claims(row, grounding, its)), grounding.answer.abstains)
            for (index, row), grounding, its in zip(rows.items(), groundings, supports, strict=True)
        }

    def with_overflow(self, overflow: str) -> Self:
        return self


def _grounding(model: Model, checker: ClaimChecker, index: int, row: Row) -> Grounding:
    """Refuses a row that is too large."""
    place = Place(index, None)
    check_characters([row.candidate], place)
    source = checker.read_source(row.sources, Place(index, 0, SOURCE.name))
    answer = read_answer(row.candidate, row.question, checker.splitter())
    if not finds_contradictions(model.info):
        answer = answer._replace(assertions=list(map(Assertion.spelt_out, answer.assertions)))
    case = checker.case([each.hypothesis for each in answer.assertions], place, source)
    return Grounding(row, answer, case, Vocabulary(source, row.question))


def _claims(row: Row, grounding: Grounding, supports: Sequence[Support]) -> Iterator[Claim]:
    """A heading that may name only a topic is a claim if something in it seems to be false."""
    places = places_in(row.candidate)
    for assertion, found in zip(grounding.answer.assertions, supports, strict=True):
        if assertion.is_label and not _seems_false(grounding, assertion.hypothesis, found):
            continue
        start, end = places[assertion.start], places[assertion.end]
        yield Claim(
            text=row.candidate[start:end],
            start=row.indent + start,
            end=row.indent + end,
            support=found.support,
            evidence=found.evidence,
            verdict=verdict_for(found.support, found.contradiction),
            passage=found.passage,
        )


def _seems_false(grounding: Grounding, label: str, found: Support) -> bool:
    if found.support > THRESHOLD or grounding.vocabulary.has_name(label):
        return False
    novelty = grounding.vocabulary.novelty(label)
    is_news = novelty.has_a_new_number or novelty.new_words > _TOPIC_WORDS - (": " in label)
    return is_news or found.is_about_its_words or found.contradiction > _REFUTED


class FaithfulnessScorer(ModelScorer):
    """Scores how far texts keep to their sources, sentence by sentence. It needs no reference.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A model for natural-language inference, by default DeBERTa-v3-base-mnli-fever-anli;
            one with two labels; or MiniCheck, FactCG or LettuceDetect.
        multilingual_model: As for `CorrectnessScorer`.
        strip_reasoning, device, dtype, revision, threads, max_length, cache_mb, gpu_memory_mb: As
            for `BERTScorer`.
    """

    _core: _Faithfulness

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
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
        opened = open_inference(model, METRIC, settings, detector_of)
        window = detector_of(opened.info).window
        if window and not max_length:
            settings = replace(settings, max_length=min(window, opened.info.positions))
            opened = open_inference(model, METRIC, settings, detector_of)
        self._core = _Faithfulness(opened, multilingual.beside(opened, multilingual_model, METRIC))

    def score(
        self,
        candidates: Iterable[str],
        sources: Iterable[Passage | Iterable[Passage]],
        questions: Iterable[str] | None = None,
    ) -> FaithfulnessScores:
        """Check each candidate's claims against its sources.

        Args:
            candidates: The generated texts.
            sources: For each candidate a text, or a list of passages. They may be far longer than
                the model's window. A passage may be a record, as a dictionary or as JSON.
            questions: For each candidate what it answers, or "" for none. A bare "Yes" needs it.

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
    formula=3,
    main="faithfulness",
    details=Details("claims", Claim, weakest_claim),
    reads=(CANDIDATE, SOURCE),
    may_read=(QUESTION,),
    options=(multilingual.OPTION,),
    use=Use.PAIRS,
    model_flag="nli_model",
)
register(METRIC)

"""Correctness: does the candidate say what the reference says, and nothing false?"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles.contents import Use
from embedscore.engine import progress
from embedscore.errors import EmbedScoreError, warn
from embedscore.metrics.base.core import ModelScorer
from embedscore.metrics.base.metric import Metric, Option, register
from embedscore.metrics.base.model import Model
from embedscore.metrics.base.results import Field, Scores, indexed_as
from embedscore.metrics.base.settings import CACHE_MB, Settings
from embedscore.metrics.correctness.closing import Doubt
from embedscore.metrics.correctness.doubts import are_upheld
from embedscore.metrics.correctness.grader import Grader, Pairing
from embedscore.metrics.correctness.judgement import MODEL, Verdict
from embedscore.metrics.correctness.maths.arithmetic import mp
from embedscore.metrics.correctness.sheet import FIELDS, Sheet
from embedscore.metrics.correctness.strictness import DECIDERS, USUAL, Strictness, strictness_of
from embedscore.metrics.correctness.verifier import deciding_verdicts
from embedscore.metrics.entailment import multilingual
from embedscore.metrics.entailment.inference import inference_labels, open_inference
from embedscore.metrics.entailment.multilingual import (
    InferenceCore,
    MultilingualModel,
    NoModelError,
)
from embedscore.support.migrations import migrated
from embedscore.text.languages.identification import are_english
from embedscore.text.normal_form import normalised_row
from embedscore.text.rows import CANDIDATE, CHECKER, QUESTION, REFERENCE, Row, Texts, read_columns

_FEW_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+){1,2}[.!]?")
UNREAD = "other language"


@migrated
@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class CorrectnessScores(Scores):
    """What `CorrectnessScorer.score` returns. Each array has an entry for each candidate.

    The scores run from 0 to 1. With several references, all are for the one that scores best.
    Where a checker decides, they are 1, 1, 1, 0 or 0, 0, 0, 1.

    Attributes:
        correctness: Above 0.5, the candidate is likely right.
        supported: The probability that the candidate follows from the reference.
        covered: The probability that the reference follows from the candidate.
        contradiction: The probability that they contradict, in the direction where it is larger.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, was blank.
        signature: Every setting that moves a score. Compare only scores with the same one.
        answer: The final answer that was read, up to 300 characters of it.
        decided_by: A checker's name, such as "number" or "option", or "model". Or why it has no
            credit: "no answer", "several answers", "repetition" or "other language". For a
            blank, "".
    """

    correctness: NDArray[np.float64]
    supported: NDArray[np.float64]
    covered: NDArray[np.float64]
    contradiction: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str
    answer: NDArray[np.object_]
    decided_by: NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class _Correctness(InferenceCore):
    strictness: Strictness = USUAL

    @property
    def signature(self) -> str:
        return self.signed(**self.strictness.in_a_signature)

    def score(self, rows: Sequence[Row]) -> CorrectnessScores:
        rows = list(map(normalised_row, self.model.answers(rows)))
        sheet = Sheet(len(rows))
        for step in self.steps(rows):
            undecided: list[Pairing] = []
            doubts: dict[int, Sequence[Doubt]] = {}
            for index, row in enumerate(rows[step], step.start):
                verdicts = deciding_verdicts(row, self.strictness)
                undecided += pairings_for(index, row, verdicts)
                if all(each.is_right is not None for each in verdicts.values()):
                    progress.report(1)
                for verdict in (each for each in verdicts.values() if each.is_right is not None):
                    sheet.enter(index, verdict)
                doubts[index] = list({d: None for each in verdicts.values() for d in each.doubts})
            self._grade(undecided, rows, sheet)
            with_credit = {i: its for i, its in doubts.items() if its and sheet.values[i, 0] > 0}
            self._settle(with_credit, rows, sheet)
        return CorrectnessScores(
            **dict(zip(FIELDS, sheet.values.T.copy(), strict=True)),
            truncated=sheet.truncated,
            empty=sheet.deciders == "",
            signature=self.signature,
            answer=sheet.answers,
            decided_by=sheet.deciders,
        )

    def _settle(
        self, doubts: Mapping[int, Sequence[Doubt]], rows: Sequence[Row], sheet: Sheet
    ) -> None:
        texts = {index: [each.sentence for each in its] for index, its in doubts.items()}
        for model, chosen in self._by_model(texts, rows, sheet):
            asked = [(index, doubt) for index in sorted(chosen) for doubt in doubts[index]]
            upheld = are_upheld(model, [doubt for _, doubt in asked])
            sheet.fail([index for index, _ in compress(asked, upheld)], MODEL)

    def _grade(self, pairings: Sequence[Pairing], rows: Sequence[Row], sheet: Sheet) -> None:
        texts: dict[int, list[str]] = {}
        for each in pairings:
            texts.setdefault(each.row, [each.question, each.candidate]).append(each.reference)
        for model, chosen in self._by_model(texts, rows, sheet):
            grades = Grader(model).grade([each for each in pairings if each.row in chosen])
            sheet.enter_grades(grades)

    def _by_model(
        self, texts: Mapping[int, Sequence[str]], rows: Sequence[Row], sheet: Sheet
    ) -> Iterator[tuple[Model, set[int]]]:
        """A policy that strays into another language must not be able to stop a run."""
        foreign = {index for index, its in texts.items() if self.needs_multilingual(its)}
        if english := texts.keys() - foreign:
            yield self.model, english
        if not foreign:
            return
        try:
            model = self.model_for(is_foreign=True)
        except NoModelError as error:
            if not all(_is_asked_in_english(rows[index]) for index in foreign):
                raise
            warn(f"{error} Until then, an answer that needs it scores 0.")
            sheet.fail(sorted(foreign), UNREAD)
        else:
            yield model, foreign


def _is_asked_in_english(row: Row) -> bool:
    """A few words with no question may be in any language."""
    texts = [row.question, *row.references]
    is_unclear = not row.question and all(_FEW_WORDS.fullmatch(each) for each in row.references)
    return are_english(texts) and not is_unclear


def pairings_for(index: int, row: Row, verdicts: Mapping[int, Verdict]) -> list[Pairing]:
    """What the checkers have left to the model."""
    return [
        Pairing(index, number, each.answer, each.reference, row.question, row.references)
        for number, each in verdicts.items()
        if each.is_right is None
    ]


class CorrectnessScorer(ModelScorer):
    """Scores whether texts agree with their references, so that a false near copy scores low.

    It finds the final answer of a worked solution. Exact checkers decide numbers, quantities,
    formulas, options and dates, and the model reads the rest.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A model for natural-language inference, as a Hub name, a checkpoint folder or a
            bundle. By default, DeBERTa-v3-base-mnli-fever-anli.
        overflow: For two texts that do not fit the window together. "window" reads them sentence
            by sentence, "truncate" scales the score by the share that fits, and "error" refuses.
        checker: "auto" picks one from each reference. Or a name as in `decided_by`, such as
            "number", or "exact" to compare character for character.
        tolerance: How far a number may be from the reference, as a share of it, such as 0.01.
        require_marked: Count an answer only if it is in a box or in answer tags.
        multilingual_model: For rows in other languages, loaded at the first of them. By default,
            mDeBERTa-v3-base-xnli-multilingual-nli-2mil7 if `model` is English. False for none.
        strip_reasoning, device, dtype, revision, threads, max_length, cache_mb, gpu_memory_mb: As
            for `BERTScorer`.
    """

    _core: _Correctness

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        checker: str = "auto",
        tolerance: float | None = None,
        require_marked: bool = False,
        multilingual_model: MultilingualModel = None,
        strip_reasoning: bool | str = True,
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
        strictness = strictness_of(checker, tolerance, require_marked)
        main = open_inference(model, METRIC, settings, inference_labels)
        second = multilingual.beside(main, multilingual_model, METRIC)
        self._core = _Correctness(main, second, strictness)
        with suppress(EmbedScoreError):  # plain numbers and options do without it
            mp()  # now, so that no row waits for it to load

    def score(
        self,
        candidates: Iterable[str],
        references: Texts,
        questions: Iterable[str] | None = None,
        checkers: Iterable[str] | None = None,
    ) -> CorrectnessScores:
        """Score each candidate against its references.

        Args:
            candidates: The generated texts.
            references: For each candidate a right answer, or a list of them. Any one will do.
            questions: For each candidate what it answers, or "" for none.
            checkers: For each candidate a checker's name, or "" for the scorer's own.

        Returns:
            The scores of each candidate. A blank side scores 0.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a text is too long.
        """
        optional = {QUESTION: questions, CHECKER: checkers}
        given = {column: texts for column, texts in optional.items() if texts is not None}
        rows = read_columns({CANDIDATE: candidates, REFERENCE: references, **given})
        return indexed_as(candidates, self._core.score(rows))


METRIC = Metric(
    name="correctness",
    title="Correctness",
    purpose="Is the answer right? Checks numbers, options, formulas and facts.",
    scorer=CorrectnessScorer,
    result=CorrectnessScores,
    fields=tuple(Field(name, low=0.0, high=1.0) for name in FIELDS),
    main="correctness",
    texts=("answer", "decided_by"),
    deciders=DECIDERS,
    formula=3,
    may_read=(QUESTION, CHECKER),
    options=(
        Option("checker", "such as number, option or exact (default: auto)", metavar="NAME"),
        Option("tolerance", "relative, such as 0.01 (default: none)", parse=float, metavar="X"),
        Option("require_marked", "count only an answer in a box or in tags", is_a_switch=True),
        multilingual.OPTION,
    ),
    use=Use.PAIRS,
    model_flag="nli_model",
)
register(METRIC)

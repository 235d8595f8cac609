"""Correctness: does the candidate say what the reference says, and nothing false?"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles.contents import Use
from embedscore.engine import progress
from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.core import Core, ModelScorer
from embedscore.metrics.base.metric import Metric, register
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.settings import CACHE_MB, Settings
from embedscore.metrics.correctness.grader import Grader, Pairing
from embedscore.metrics.correctness.judgement import MODEL, Verdict
from embedscore.metrics.correctness.maths.arithmetic import mp
from embedscore.metrics.correctness.verifier import deciding_verdicts
from embedscore.metrics.entailment.inference import inference_labels, open_inference
from embedscore.support.migrations import migrated
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, Row, Texts, read_columns

_FIELDS = ("correctness", "supported", "covered", "contradiction")
_RIGHT, _WRONG = (1, 1, 1, 0), (0, 0, 0, 1)  # by a checker
_LONGEST_ANSWER = 300  # characters, in a result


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
            credit: "no answer", "several answers" or "repetition". For a blank, "".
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


class _Correctness(Core):
    def score(self, rows: Sequence[Row]) -> CorrectnessScores:
        values = np.zeros((len(rows), len(_FIELDS)))
        truncated = np.zeros(len(rows), bool)
        answers, deciders = np.full((2, len(rows)), "", object)
        for step in self.steps(rows):
            undecided: list[Pairing] = []
            for index, row in enumerate(rows[step], step.start):
                verdicts = deciding_verdicts(row)
                undecided += pairings_for(index, row, verdicts)
                if all(each.is_right is not None for each in verdicts.values()):
                    progress.report(1)
                for verdict in (each for each in verdicts.values() if each.is_right is not None):
                    values[index] = _RIGHT if verdict.is_right else _WRONG
                    answers[index], deciders[index] = _shortened(verdict.answer), verdict.decided_by
            if undecided:
                grades = Grader(self.model).grade(undecided)
                graded = [each.row for each in grades.winners]
                values[graded], truncated[graded] = grades.values, grades.truncated
                answers[graded] = [_shortened(each.candidate) for each in grades.winners]
                deciders[graded] = MODEL
        return CorrectnessScores(
            **dict(zip(_FIELDS, values.T.copy(), strict=True)),
            truncated=truncated,
            empty=deciders == "",
            signature=self.signature,
            answer=answers,
            decided_by=deciders,
        )


def pairings_for(index: int, row: Row, verdicts: Mapping[int, Verdict]) -> list[Pairing]:
    """What the checkers have left to the model."""
    return [
        Pairing(index, number, each.answer, each.reference, row.question, row.references)
        for number, each in verdicts.items()
        if each.is_right is None
    ]


def _shortened(answer: str) -> str:
    return answer if len(answer) <= _LONGEST_ANSWER else f"{answer[: _LONGEST_ANSWER - 1]}…"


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
        self._core = _Correctness(open_inference(model, METRIC, settings, inference_labels))
        with suppress(EmbedScoreError):  # plain numbers and options do without it
            mp()  # now, so that no row waits for it to load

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
    purpose="Is the answer right? Checks numbers, options, formulas and facts.",
    scorer=CorrectnessScorer,
    result=CorrectnessScores,
    fields=tuple(Field(name, low=0.0, high=1.0) for name in _FIELDS),
    main="correctness",
    texts=("answer", "decided_by"),
    formula=2,
    may_read=(QUESTION,),
    use=Use.PAIRS,
    model_flag="nli_model",
)
register(METRIC)

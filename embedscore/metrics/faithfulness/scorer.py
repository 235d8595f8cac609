"""Faithfulness: is each claim of the candidate supported by its sources?"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from embedscore.metrics.base.core import Core, ModelScorer
from embedscore.metrics.base.metric import Metric, register
from embedscore.metrics.base.results import Details, Field, Scores
from embedscore.metrics.base.settings import CACHE_MB, Settings
from embedscore.metrics.entailment.evidence import Case, ClaimChecker, Finding
from embedscore.metrics.entailment.inference import by_likeness, open_inference
from embedscore.metrics.faithfulness.claims import Claim, weakest_claim
from embedscore.models.contents import Use
from embedscore.text.overflow import Place
from embedscore.text.rows import CANDIDATE, SOURCE, Row, Texts, read_columns


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class FaithfulnessScores(Scores):
    """What `FaithfulnessScorer.score` returns. Each has an entry for each candidate, in order.

    Attributes:
        faithfulness: The mean support of its claims, from 0 to 1.
        claims: Its sentences, each with its support and evidence.
        truncated: Never set, since every text is read whole.
        empty: Whether the candidate, or every source, had no letter or digit.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    faithfulness: NDArray[np.float64]
    claims: list[list[Claim]]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


class _Faithfulness(Core):
    def score(self, rows: Sequence[Row]) -> FaithfulnessScores:
        claims = []
        for step in self.steps(rows):
            cases = [
                Case(row.candidate, row.sources, Place(index, None), Place(index, 0, SOURCE.name))
                for index, row in enumerate(rows[step], step.start)
            ]
            checked = ClaimChecker(self.model).check(cases, share=len(cases))
            for row, findings in zip(rows[step], checked, strict=True):
                claims.append([_claim(finding, row.indent) for finding in findings])
        means = [sum(claim.support for claim in its) / max(len(its), 1) for its in claims]
        return FaithfulnessScores(
            faithfulness=np.array(means, np.float64),
            claims=claims,
            truncated=np.zeros(len(rows), bool),
            empty=np.array([not any(claim.evidence for claim in its) for its in claims], bool),
            signature=self.signature,
        )

    def with_overflow(self, overflow: str) -> Self:
        return self


def _claim(finding: Finding, indent: int) -> Claim:
    return Claim(
        text=finding.claim.text,
        start=indent + finding.claim.start,
        end=indent + finding.claim.end,
        support=finding.entailment * float(by_likeness(np.array(finding.likeness))),
        evidence=finding.evidence,
    )


class FaithfulnessScorer(ModelScorer):
    """Scores how far texts keep to their sources, sentence by sentence. It needs no reference.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: As for `CorrectnessScorer`.
        device, dtype, revision, threads, max_length, cache_mb, gpu_memory_mb: As for `BERTScorer`.
    """

    _core: _Faithfulness

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        cache_mb: int = CACHE_MB,
        gpu_memory_mb: int | None = None,
    ) -> None:
        settings = Settings.among(locals(), overflow="window")
        self._core = _Faithfulness(open_inference(model, METRIC, settings))

    def score(self, candidates: Iterable[str], sources: Texts) -> FaithfulnessScores:
        """Check each candidate's sentences against its sources.

        Args:
            candidates: The generated texts.
            sources: For each candidate a text, or a list of passages. They may be far longer than
                the model's window.

        Returns:
            The score and the claims of each candidate. A blank side scores 0.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a row is past the
                limits in docs/truth.md.
        """
        return self._core.score(read_columns({CANDIDATE: candidates, SOURCE: sources}))


METRIC = Metric(
    name="faithfulness",
    title="Faithfulness",
    purpose="Does the text keep to its sources? Needs no reference.",
    scorer=FaithfulnessScorer,
    result=FaithfulnessScores,
    fields=(Field("faithfulness", low=0.0, high=1.0),),
    main="faithfulness",
    details=Details("claims", Claim, weakest_claim),
    reads=(CANDIDATE, SOURCE),
    use=Use.PAIRS,
    model_flag="nli_model",
)
register(METRIC)

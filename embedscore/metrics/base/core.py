"""The inside of a scorer that runs a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, cast

from embedscore.metrics.base.model import Model
from embedscore.metrics.base.results import Result, Scores, indexed_as
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.rows import Row, Texts, read_rows


@dataclass(frozen=True, eq=False)
class Core(ABC):
    """Does a scorer's work on checked rows. It is not public."""

    model: Model

    @property
    def signature(self) -> str:
        return self.model.signature()

    @abstractmethod
    def score(self, rows: Sequence[Row]) -> Scores: ...

    def all_pairs(self, texts: Sequence[str], corpus: Sequence[str]) -> Scores | None:
        """Square arrays: [i, j] has text i as the candidate and text j as the reference.

        `corpus` stands for the call's references, in any setting that is fitted to those. None
        means that there is no quicker way than to score each pair.
        """
        return None

    def steps(self, rows: Sequence[Row]) -> list[slice]:
        """Parts that keep the device busy, for a metric that bounds its own memory."""
        size = self.model.backend.capacity.step_rows
        return [slice(start, start + size) for start in range(0, len(rows), size)]

    def with_overflow(self, overflow: str) -> Self:
        """The same loaded model, under another rule for long texts."""
        return replace(self, model=self.model.with_overflow(overflow))


class ModelScorer(Scorer):
    """A scorer that runs a model: a thin shell that checks arguments, around its core."""

    _core: Core

    @property
    def signature(self) -> str:
        """Every setting that moves a score."""
        return self._core.signature

    @property
    def runs_on(self) -> str:
        """What runs the model: our kernel, or ONNX Runtime and why."""
        return self._core.model.runs_on


class ReferenceScorer(ModelScorer, Generic[Result]):
    """One that reads candidates and references, and nothing else."""

    def score(self, candidates: Iterable[str], references: Texts) -> Result:
        """Score each candidate against its references.

        Args:
            candidates: The generated texts.
            references: For each candidate a text, or a list of texts.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a text is too
                long under the rule that `overflow` sets.
        """
        return cast(
            Result, indexed_as(candidates, self._core.score(read_rows(candidates, references)))
        )


def core_of(scorer: object) -> Core | None:
    return scorer._core if isinstance(scorer, ModelScorer) else None


def model_of(scorer: Scorer) -> Model | None:
    core = core_of(scorer)
    return core.model if core else None

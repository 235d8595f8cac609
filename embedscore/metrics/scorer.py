"""What every scorer is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from embedscore.metrics.results import Scores
from embedscore.text.rows import Row

if TYPE_CHECKING:
    from embedscore.metrics.model import Model


@dataclass(frozen=True, eq=False)
class Core(ABC):
    """The inside of a scorer that runs a model. It takes checked rows, and is not public."""

    model: "Model"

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


class Scorer(ABC):
    """Scores texts by one metric."""

    _core: Core | None = None

    @property
    @abstractmethod
    def signature(self) -> str:
        """Every setting that moves a score."""

    @abstractmethod
    def score(self, *columns: Any, **by_name: Any) -> Scores:
        """Takes a list for each column that the metric reads, under the column's plural."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.signature}>"


class ModelScorer(Scorer):
    """One that is nothing but its core, which is nothing but its model and plain settings."""

    _core: Core

    @property
    def signature(self) -> str:
        """Every setting that moves a score."""
        return self._core.signature


def core_of(scorer: Scorer) -> Core | None:
    return scorer._core


def model_of(scorer: Scorer) -> "Model | None":
    core = core_of(scorer)
    return core.model if core else None

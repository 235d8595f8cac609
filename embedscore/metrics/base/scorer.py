"""What every scorer is."""

from abc import ABC, abstractmethod
from typing import Any

from embedscore.metrics.base.results import Scores


class Scorer(ABC):
    """Scores texts by one metric."""

    @property
    @abstractmethod
    def signature(self) -> str:
        """Every setting that moves a score."""

    @abstractmethod
    def score(self, *columns: Any, **by_name: Any) -> Scores:
        """Takes a list for each column that the metric reads, under the column's plural."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.signature}>"

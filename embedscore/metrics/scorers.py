"""Either metric's scorer, chosen by name."""

import inspect
import os
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.results import Scores, score_columns
from embedscore.metrics.semscore import SemScorer
from embedscore.metrics.settings import one_of

Scorer = BERTScorer | SemScorer
_KINDS: dict[str, type[Scorer]] = {"bertscore": BERTScorer, "semscore": SemScorer}
# The last of each is the metric's main score.
SCORE_NAMES = {"bertscore": ("precision", "recall", "f1"), "semscore": ("similarity",)}


def check_names(metric: str, settings: dict[str, Any]) -> None:
    one_of("metric", metric, list(_KINDS))
    known = inspect.signature(_KINDS[metric]).parameters
    if unknown := sorted(settings.keys() - known.keys()):
        raise EmbedScoreError(
            f"{metric} has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}."
        )


def make_scorer(metric: str, model: str | os.PathLike[str] | None, **settings: Any) -> Scorer:
    check_names(metric, settings)
    return _KINDS[metric](model, **settings)


def metric_of(scorer: Scorer) -> str:
    return "bertscore" if isinstance(scorer, BERTScorer) else "semscore"


def with_overflow(scorer: Scorer, overflow: str) -> Scorer:
    """A scorer that shares this one's loaded model."""
    twin = copy(scorer)
    twin._model = scorer._model.with_overflow(overflow)
    return twin


def main_scores(scores: Scores) -> NDArray[np.float64]:
    """F1, or the similarity."""
    return score_columns(scores).popitem()[1]

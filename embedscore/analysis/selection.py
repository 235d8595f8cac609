"""The best of several candidates, with no reference: minimum Bayes risk."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from embedscore.analysis.samples import Floats
from embedscore.errors import EmbedScoreError
from embedscore.metrics.calls import score_all_pairs
from embedscore.metrics.metric import metric_of
from embedscore.metrics.results import Scores
from embedscore.metrics.scorer import Scorer
from embedscore.text.rows import clean_text, ordered


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Selection:
    """What `select` returns.

    Attributes:
        index: Of the chosen candidate, from 0.
        text: That candidate, as it was given.
        agreement: Each candidate's mean score against the others, by the metric's main field.
        signature: The scorer's.
    """

    index: int
    text: str
    agreement: Floats
    signature: str


def all_pairs(scorer: Scorer, texts: Iterable[str]) -> Scores:
    """Scores as square arrays: [i, j] is text i as the candidate and text j as the reference.

    Each distinct text is encoded once, and all their vectors are in memory together.
    """
    texts = [clean_text(text, f"texts[{i}]") for i, text in enumerate(ordered(texts, "texts"))]
    return score_all_pairs(scorer, texts)


def select(scorer: Scorer, candidates: Iterable[str]) -> Selection:
    """The candidate that agrees most with the others. Repeats count, and a tie goes to the first.

    A blank is chosen only if all are blank.
    """
    candidates = list(ordered(candidates, "candidates"))  # type: ignore[arg-type]
    if not candidates:
        raise EmbedScoreError("There are no candidates to select from. Give at least one.")
    scores = all_pairs(scorer, candidates)
    values = metric_of(scorer).values(scores)
    others = ~np.eye(len(candidates), dtype=bool)
    agreement = values.mean(axis=1, where=others | (len(candidates) == 1))
    eligible = np.where(np.diag(scores.empty), -np.inf, agreement)
    index = int(np.argmax(eligible >= eligible.max() - 1e-9))
    return Selection(
        index=index, text=candidates[index], agreement=agreement, signature=scores.signature
    )

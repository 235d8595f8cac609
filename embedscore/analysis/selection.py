"""The best of several candidates, with no reference: minimum Bayes risk."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from embedscore.analysis.samples import Floats
from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.calls import score_all_pairs
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import clean_each, ordered

MOST_TEXTS = 2048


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

    Each distinct text is encoded once, and all their vectors are in memory together. There may be
    2,048 texts.
    """
    cleaned = list(clean_each(texts, "texts"))
    if len(cleaned) > MOST_TEXTS:
        raise EmbedScoreError(
            f"There are {len(cleaned):,} texts, and all_pairs takes {MOST_TEXTS:,}. Give fewer."
        )
    return score_all_pairs(scorer, cleaned, corpus=cleaned)


def select(scorer: Scorer, candidates: Iterable[str]) -> Selection:
    """The candidate that agrees most with the others. Repeats count, and a tie goes to the first.

    A blank is chosen only if all are blank. There may be any number of candidates, of which 2,048
    may differ.
    """
    given = list(ordered(candidates, "candidates"))
    texts = list(clean_each(given, "candidates"))
    if not texts:
        raise EmbedScoreError("There are no candidates to select from. Give at least one.")
    check_group(texts, "The list")
    counts = Counter(texts)
    distinct = list(counts)
    try:
        scores = score_all_pairs(scorer, distinct, corpus=texts)
    except TooLongError as error:
        raise TooLongError(texts.index(distinct[error.row]), None, error.problem) from None
    values = metric_of(scorer).values(scores)
    with_itself = np.diag(values)
    sums = np.einsum("ij,j->i", values, list(counts.values())) - with_itself
    agreement = sums / (len(texts) - 1) if len(texts) > 1 else with_itself
    eligible = np.where(np.diag(scores.empty), -np.inf, agreement)
    index = texts.index(distinct[np.argmax(eligible >= eligible.max() - 1e-9)])
    by_text = dict(zip(distinct, agreement, strict=True))
    return Selection(
        index=index,
        text=str(given[index]),
        agreement=np.array([by_text[text] for text in texts]),
        signature=scores.signature,
    )


def check_group(texts: Iterable[str], place: str) -> None:
    """Each candidate meets every other, so the work grows with the square of their number."""
    count = len(set(texts))
    if count > MOST_TEXTS:
        raise EmbedScoreError(
            f"{place} has {count:,} different candidates, and the limit is {MOST_TEXTS:,}. Select "
            "from fewer at a time."
        )

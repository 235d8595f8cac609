"""A whole metric in one file: how many of its words a candidate shares, from 0 to 100."""

from dataclasses import dataclass

import numpy as np

from embedscore.metrics.base.metric import Metric, Option, register
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.base.signatures import make_signature
from embedscore.text.rows import read_rows


@dataclass(frozen=True, kw_only=True)
class OverlapScores(Scores):
    share: np.ndarray
    words: np.ndarray
    truncated: np.ndarray
    empty: np.ndarray
    signature: str


class OverlapScorer(Scorer):
    def __init__(self, *, shortest=1):
        self._shortest = shortest

    @property
    def signature(self):
        return make_signature("overlap", shortest=self._shortest)

    def score(self, candidates, references):
        rows = read_rows(candidates, references)
        counts = np.array([self._count(row) for row in rows], float).reshape(-1, 2)
        shared, own = counts.T
        return OverlapScores(
            share=100 * shared / np.maximum(own, 1),
            words=shared,
            truncated=np.zeros(len(rows), bool),
            empty=own == 0,
            signature=self.signature,
        )

    def _count(self, row):
        own = {word for word in row.candidate.split() if len(word) >= self._shortest}
        return max(len(own & set(text.split())) for text in row.references), len(own)


METRIC = register(
    Metric(
        name="overlap",
        title="Overlap",
        scorer=OverlapScorer,
        result=OverlapScores,
        fields=(Field("share", low=0, high=100), Field("words", low=0, high=1000)),
        main="share",
        options=(Option(name="shortest", help="letters in a word", parse=int, is_swept=True),),
    )
)

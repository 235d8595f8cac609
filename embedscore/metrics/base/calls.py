"""Calls any metric's scorer on checked rows."""

from collections.abc import Sequence
from itertools import product

from embedscore.backends.base import Capacity
from embedscore.backends.cpu.backend import cpu_capacity
from embedscore.engine.merged_calls import Merger, Scoring
from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.core import core_of, model_of
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.rows import CANDIDATE, REFERENCE, Row, as_columns


def score_rows(scorer: Scorer, rows: Sequence[Row]) -> Scores:
    core = core_of(scorer)
    if core:
        return core.score(rows)
    return scorer.score(**as_columns(rows, metric_of(scorer).columns))


def score_all_pairs(scorer: Scorer, texts: Sequence[str], corpus: Sequence[str]) -> Scores:
    """As `Core.all_pairs`."""
    metric = metric_of(scorer)
    if metric.reads != (CANDIDATE, REFERENCE):
        raise EmbedScoreError(f"{metric.title} does not compare two texts. Choose another metric.")
    core = core_of(scorer)
    quick = core and core.all_pairs(texts, corpus)
    if quick:
        return quick
    flat = score_rows(scorer, [Row(left, (right,)) for left, right in product(texts, texts)])
    shape = len(texts), len(texts)
    squares = {name: array.reshape(shape) for name, array in metric.arrays(flat).items()}
    return metric.result_from(squares, flat.signature)


def capacity_of(scorer: Scorer) -> Capacity:
    model = model_of(scorer)
    return model.backend.capacity if model else cpu_capacity(threads=1)


def merger_for(scorer: Scorer, overflow: str | None = None) -> Merger[Scores]:
    """`overflow` replaces the scorer's own rule for long texts, if it has one."""
    core = core_of(scorer)
    if core and overflow:
        core = core.with_overflow(overflow)

    def score(rows: Sequence[Row]) -> Scores:
        return core.score(rows) if core else score_rows(scorer, rows)

    return Merger(Scoring(score, metric_of(scorer).join, capacity_of(scorer).step_characters))

"""Says which side of the truncated rows was cut."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

from embedscore.metrics.base.core import model_of
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.rows import QUESTION, Row


def cut_sides(scorer: Scorer, rows: Sequence[Row], scores: Scores) -> Counter[str]:
    """A result does not note the side, so the texts of those rows are read again."""
    model = model_of(scorer)
    if not (model and scores.truncated.any()):
        return Counter()
    is_long = lru_cache(64)(lambda text: model.reader.read(text).truncated)
    metric = metric_of(scorer)
    other = metric.reads[1]

    def side(row: Row) -> str:
        if model.settings.overflow == "window" and QUESTION in metric.columns:
            return "the question"
        is_candidate, is_other = is_long(row.candidate), any(map(is_long, other.of(row)))
        if is_candidate != is_other:
            return "the candidate" if is_candidate else f"a {other.name}"
        return "both sides" if is_candidate else "the pair together"

    return Counter(map(side, compress(rows, scores.truncated)))


def described(sides: Counter[str], truncated: int) -> str:
    """Nothing, unless every truncated row has been looked at."""
    if not truncated or sides.total() != truncated:
        return ""
    return f" ({', '.join(f'{count:,} in {side}' for side, count in sides.most_common())})"

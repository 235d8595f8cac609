"""The metrics of overlap, with a tokenizer that suits the texts."""

from collections.abc import Iterable

from embedscore.backends.base import Floats
from embedscore.errors import one_of
from embedscore.metrics.base.calls import score_rows
from embedscore.metrics.base.metric import find_metric
from embedscore.metrics.lexical.scorer import METRICS
from embedscore.text.rows import read_rows


def lexical_scores(
    metric: str, candidates: Iterable[str], references: Iterable[str | Iterable[str]]
) -> Floats:
    """Score each candidate by the words or characters that it shares with its references.

    Args:
        metric: "bleu" or "chrf", from 0 to 100; or "rouge-l" (its F1) or "meteor", from 0 to 1.
        candidates: The generated texts.
        references: For each candidate a text, or a list of texts.
    """
    one_of("metric", metric, [each.name for each in METRICS])
    described = find_metric(metric)
    rows = read_rows(candidates, references)
    return described.values(score_rows(described.open(**described.settings_for(rows)), rows))

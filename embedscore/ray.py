"""Scores a Ray Dataset with a pool of actors. Needs the `ray` extra."""

import os
from typing import Any

from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.metrics.base.metric import DEFAULT_METRIC, find_metric
from embedscore.text.rows import CANDIDATE, CHECKER, QUESTION, REFERENCE, SOURCE

with needs_extra("ray", "embedscore.ray"):
    from embedscore.jobs.ray_actors import ActorPool

__all__ = ["score_dataset"]


def score_dataset(
    dataset: Any,
    metric: str = DEFAULT_METRIC,
    model: str | os.PathLike[str] | None = None,
    *,
    candidate_column: str = "candidate",
    reference_column: str = "reference",
    question_column: str = "question",
    source_column: str = "source",
    actors: int | None = None,
    batch_size: int = 256,
    **scorer_settings: Any,
) -> Any:
    """Score every row of a Ray Dataset.

    Args:
        dataset: Has a candidate in each row, and a reference or a list of them.
        metric: A metric's name, as for `embedscore score --metric`.
        model: As for the scorers. A folder must be on every machine.
        candidate_column, reference_column, question_column, source_column: The names of those
            columns. Only the ones that the metric reads are needed.
        actors: By default, as many as fit. Each takes a GPU if the cluster has any, and otherwise
            `threads` cores.
        batch_size: The rows that an actor gets at once.
        scorer_settings: As for the scorers. With `idf=True`, the references are counted first,
            over the whole data set.

    Returns:
        The Dataset with columns added for the scores, `truncated`, `empty` and `signature`.
        Scoring is lazy, as in any Dataset.
    """
    described = find_metric(metric)
    present = dataset.columns() or []
    given = {
        CANDIDATE: candidate_column,
        REFERENCE: reference_column,
        QUESTION: question_column,
        SOURCE: source_column,
        CHECKER: CHECKER.name,
    }
    names = {column: given[column] for column in described.columns}
    for column, name in names.items():
        if name not in present and (column in described.reads or name != column.name):
            raise EmbedScoreError(
                f"The data set has no column {name!r}, only: {', '.join(present) or 'none'}. "
                f"Set {column.name}_column."
            )
    settings = scorer_settings if model is None else {"model": model, **scorer_settings}
    described.check_keywords(settings)
    taken = {
        described.name_beside(name, present) for name in (*described.output_names, "signature")
    } & set(present)
    if taken:
        raise EmbedScoreError(f"The data set already has a column {min(taken)!r}. Rename it.")
    references = None
    if described.fitted_to_references(settings):
        references = dataset.select_columns([reference_column])
    pool = ActorPool(described, settings, references, actors, batch_size)
    return pool.score(dataset, {column: name for column, name in names.items() if name in present})

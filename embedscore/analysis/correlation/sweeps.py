"""One metric's scores under each combination of some settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.base.calls import score_rows
from embedscore.metrics.base.metric import Keywords, Metric, Sweep, find_metric
from embedscore.metrics.base.results import Scores
from embedscore.text.rows import CANDIDATE, QUESTION, Row, Texts, is_list, read_columns

Grid = Mapping[str, Sequence[Any]]  # the values to try, by setting; None is the default


def sweep(
    metric: str,
    grid: Grid,
    candidates: Iterable[str],
    references: Texts,
    questions: Iterable[str] | None = None,
    **settings: Any,
) -> dict[str, Scores]:
    """Score the same texts under each combination of settings. Several layers take one pass.

    Args:
        metric: A metric's name, as for `embedscore score --metric`.
        grid: The values to try, such as {"layer": [9, 17], "dtype": ["fp32", "int8"]}.
        candidates, references, questions: As for the scorer. Sources go in place of references.
        settings: The scorer's other keywords.

    Returns:
        The scores, under names such as "bertscore layer=9 dtype=fp32".
    """
    described = find_metric(metric)
    if not (isinstance(grid, Mapping) and all(is_list(its) and len(its) for its in grid.values())):
        raise EmbedScoreError(f"grid is {describe(grid)}. Give each setting a list of values.")
    described.check_keywords([*grid, *settings])
    asked = {} if questions is None else {QUESTION: questions}
    rows = read_columns({CANDIDATE: candidates, described.columns[1]: references, **asked})
    found = sweep_grid(described, grid, settings, rows, lambda one_pass: one_pass(rows))
    return {f"{metric} {label}".strip(): scores for label, scores in found.items()}


def sweep_grid(
    metric: Metric,
    grid: Grid,
    settings: Keywords,
    rows: Sequence[Row],
    run: Callable[[Sweep], Sequence[Scores]],
) -> dict[str, Scores]:
    """Each result is labelled by the settings that vary. `run` makes one pass over the rows."""
    # A corpus is read once for each scorer.
    lists = {name: list(value) for name, value in settings.items() if is_list(value)}
    fixed = {**metric.settings_for(rows), **settings, **lists}
    scored: dict[str, Scores] = {}
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def label(point: Keywords) -> str:
        return " ".join(f"{name}={value}" for name, value in point.items() if len(grid[name]) > 1)

    for point in points:
        if label(point) not in scored:
            served, one_pass = _one_pass(metric, grid, point, fixed)
            scored |= zip(map(label, served), run(one_pass), strict=True)
    return {name: scored[name] for name in map(label, points)}


def _one_pass(
    metric: Metric, grid: Grid, point: Keywords, fixed: Keywords
) -> tuple[list[Keywords], Sweep]:
    """The points of the grid that one pass serves, this one among them, and that pass."""
    settings = {**fixed, **{name: value for name, value in point.items() if value is not None}}
    for option in metric.options:
        values = list(dict.fromkeys(grid.get(option.name, ()))) if option.sweep else []
        can_share = len(values) > 1 and None not in values
        one_pass = option.sweep(settings, values) if option.sweep and can_share else None
        if one_pass:
            return [{**point, option.name: value} for value in values], one_pass
    scorer = metric.open(**settings)
    return [point], lambda rows: [score_rows(scorer, rows)]

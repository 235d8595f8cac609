"""Finds each metric's threshold from labelled rows."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embedscore.analysis.calibration import thresholds
from embedscore.analysis.calibration.labels import labelled
from embedscore.analysis.calibration.report import Calibration, CalibrationReport
from embedscore.analysis.calibration.thresholds import FOLDS, Goal, Labels
from embedscore.analysis.samples import Floats, check_resampling, column, columns
from embedscore.errors import EmbedScoreError, describe, warn
from embedscore.files.formats.tables import ReadOptions
from embedscore.files.reading import metadata
from embedscore.files.reading.records import Record
from embedscore.files.saved_scores import SavedScores, require_saved, saved_values
from embedscore.text.packed import Indices

_ROWS_OF_A_TABLE = 9


def calibrate(
    scores: Mapping[str, ArrayLike] | str | os.PathLike[str],
    human: ArrayLike | str,
    *,
    ids: Iterable[Hashable] | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    seed: int = 0,
    resamples: int = 1000,
) -> CalibrationReport:
    """Find the score from which a text should pass, for each metric.

    Args:
        scores: Each metric's name and its scores, or a file of saved scores.
        human: For each row 1 if it should pass, or else 0. For a file, the name of that column.
        ids: Rows that share one are resampled and held out together. By default, a file's own.
        min_precision, min_recall: What the threshold must reach, from 0 to 1. With neither, it has
            the best balanced accuracy.
        seed, resamples: Of the folds and the bootstrap.
    """
    goal = checked_goal(min_precision, min_recall)
    check_resampling(seed, resamples)
    if isinstance(scores, str | os.PathLike):
        file = str(scores)
        saved = require_saved([file], ReadOptions(fields=[str(human)]))
        records, labels = labelled(saved.files[file], str(human), file)
        own = metadata.labels(records, metadata.ID, file)
        return calibrate_rows(saved_columns(saved, records), labels, own, goal, seed, resamples)
    named, given = columns(scores, "metric", 2), column(human, "human")
    if len(given) != len(next(iter(named.values()))) or not np.isin(given, (0, 1)).all():
        raise EmbedScoreError(
            "human must have a 1 or a 0 for each score. For ratings, use correlate."
        )
    listed = None if ids is None else list(ids)
    return calibrate_rows(named, list(given == 1), listed, goal, seed, resamples)


def checked_goal(min_precision: Any, min_recall: Any) -> Goal:
    goal = Goal(min_precision, min_recall)
    for name, value in goal._asdict().items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) <= 1):
            raise EmbedScoreError(f"{name} is {describe(value)}. Give a share, such as 0.95.")
    return goal


def check_labels(labels: Sequence[bool]) -> None:
    yes = sum(labels)
    if min(yes, len(labels) - yes) < 2:
        raise EmbedScoreError(
            f"{yes} rows are labelled yes and {len(labels) - yes} no. A threshold needs at least "
            "2 of each, and is steady only with dozens."
        )


def saved_columns(
    saved: SavedScores, records: Sequence[Record], field: str | None = None
) -> dict[str, Floats]:
    found = {}
    for file, part in (each for parts in saved.parts for each in parts.items()):
        has_it = field in part.metric.field_names
        name = f"{part.metric.name} {field}" if has_it else part.metric.name
        found[name] = saved_values(
            records, part.column(field) if field and has_it else part.main, file
        )
    return found


def calibrate_rows(
    scores: Mapping[str, Floats],
    labels: Sequence[bool],
    ids: Sequence[Hashable] | None,
    goal: Goal,
    seed: int,
    resamples: int,
) -> CalibrationReport:
    """A score may be NaN."""
    if ids is not None and len(ids) != len(labels):
        raise EmbedScoreError(
            f"There are {len(ids)} ids for {len(labels)} rows. Give one for each."
        )
    kept = np.isfinite(np.sum(list(scores.values()), axis=0))
    if not kept.all():
        warn(f"{(~kept).sum()} rows failed, and are left out.")
    check_labels(list(compress(labels, kept)))
    is_yes = np.array(labels, bool)[kept]
    distinct, groups = np.unique(list(map(str, compress(ids or (), kept))), return_inverse=True)
    groups = groups if len(distinct) >= FOLDS else np.arange(len(is_yes))
    found = [
        _calibration(name, values[kept], is_yes, groups, goal, seed, resamples)
        for name, values in scores.items()
    ]
    curves = {name: thresholds.curve_of(values[kept], is_yes) for name, values in scores.items()}
    found.sort(key=lambda each: -each.auc)
    return CalibrationReport(found, curves, len(is_yes), int(is_yes.sum()), goal)


def _calibration(
    name: str,
    scores: Floats,
    labels: Labels,
    groups: Indices,
    goal: Goal,
    seed: int,
    resamples: int,
) -> Calibration:
    curve = thresholds.curve_of(scores, labels)
    chosen = thresholds.choose(curve, goal)
    suggested = held_out = None
    if chosen is not None:
        suggested = thresholds.cut_of(chosen, scores >= chosen, labels)
        passes = thresholds.held_out_passes(scores, labels, groups, goal, seed)
        held_out = thresholds.cut_of(chosen, passes, labels)
    deciles = np.quantile(scores, np.linspace(0.1, 0.9, _ROWS_OF_A_TABLE), method="higher")
    shown = {curve.threshold(place) for place in np.searchsorted(-curve.scores, -deciles - 1e-9)}
    shown |= set() if chosen is None else {chosen}
    auc, low, high = thresholds.area(scores, labels, groups, seed, resamples)
    return Calibration(
        name=name,
        auc=auc,
        auc_low=low,
        auc_high=high,
        suggested=suggested,
        cross_validated=held_out,
        thresholds=[thresholds.cut_of(each, scores >= each, labels) for each in sorted(shown)],
    )

"""Checks the numbers that a statistic is given."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError, describe, whole_number

Floats = NDArray[np.float64]
LEVEL = 0.95
AT_ONCE = 4_000_000  # resampled numbers held at a time


def column(values: object, name: str) -> Floats:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise EmbedScoreError(
            f"{name} must be a list of numbers, not {describe(values)}."
        ) from error
    if array.ndim != 1:
        raise EmbedScoreError(f"{name} must be a list of numbers, not {describe(values)}.")
    bad = np.flatnonzero(~np.isfinite(array))
    if bad.size:
        raise EmbedScoreError(
            f"{name}[{bad[0]}] is {array[bad[0]]}. Leave that row out everywhere."
        )
    return array


def columns(scores: object, what: str, least_rows: int) -> dict[str, Floats]:
    """Named columns of one length."""
    if not isinstance(scores, Mapping) or not scores:
        raise EmbedScoreError(f"Give a dict from each {what}'s name to its scores.")
    found = {str(name): column(values, repr(name)) for name, values in scores.items()}
    sizes = {len(values) for values in found.values()}
    if len(sizes) > 1:
        counts = ", ".join(f"{name} has {len(values)}" for name, values in found.items())
        raise EmbedScoreError(f"The {what}s have different rows: {counts}. Give all the same rows.")
    [size] = sizes
    if size < least_rows:
        raise EmbedScoreError(f"This needs at least {least_rows} rows, and got {size}. Give more.")
    return found


def check_resampling(seed: int, resamples: int) -> None:
    whole_number("seed", seed, 0)
    whole_number("resamples", resamples, 99)

"""Which metric agrees with the ratings?"""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from embedscore.analysis.samples import LEVEL, Floats, check_resampling, column, columns
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.text.packed import Indices

KINDS = ("pearson", "spearman", "kendall")
_FEWEST_TO_RESAMPLE = 5  # of three, a 95% interval holds the truth about half the time


@dataclass(frozen=True, slots=True, kw_only=True)
class Agreement:
    """How well scores agree with ratings.

    Attributes:
        pearson, spearman, kendall: None where one side is constant. Kendall's is tau-b.
        intervals: The 95% bootstrap interval of each. None with fewer than five rows or systems.
        count: Of the rows, or the systems.
    """

    pearson: float | None
    spearman: float | None
    kendall: float | None
    intervals: dict[str, tuple[float, float] | None]
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class MetricResult:
    """One metric's agreement with the ratings.

    Attributes:
        segment: Between the rows.
        system: Between the systems' means. None with fewer than three systems.
    """

    name: str
    segment: Agreement
    system: Agreement | None


def correlate(
    metrics: Mapping[str, ArrayLike],
    human: ArrayLike,
    *,
    systems: Iterable[Hashable] | None = None,
    ids: Iterable[Hashable] | None = None,
    seed: int = 0,
    resamples: int = 1000,
) -> list[MetricResult]:
    """Correlate each metric's scores with the ratings of the same rows.

    Args:
        metrics: Each metric's name, and its scores.
        human: The ratings. Higher is better.
        systems: Each row's system. The system-level intervals come from resampling these.
        ids: Rows with one id share a source text, and are resampled together.
        seed, resamples: Of the bootstrap.
    """
    check_resampling(seed, resamples)
    scores = columns(metrics, "metric", 3)
    ratings = column(human, "human")
    size = len(next(iter(scores.values())))
    by_id = _codes(range(size) if ids is None else ids)
    by_system = _codes([0] * size if systems is None else systems)
    for name, values in (("human", ratings), ("ids", by_id), ("systems", by_system)):
        if len(values) != size:
            raise EmbedScoreError(f"{name} has {len(values)} rows, and the metrics have {size}.")
    check_ratings(ratings)
    if by_id.max() + 1 < _FEWEST_TO_RESAMPLE:
        by_id = np.arange(size)

    def means(values: Floats) -> Floats:
        return np.bincount(by_system, values) / np.bincount(by_system)

    count = int(by_system.max()) + 1
    return [
        MetricResult(
            name=name,
            segment=_agreement(values, ratings, by_id, seed, resamples),
            system=None
            if count < 3
            else _agreement(means(values), means(ratings), np.arange(count), seed, resamples),
        )
        for name, values in scores.items()
    ]


def check_ratings(ratings: Floats) -> None:
    if len(ratings) < 3 or np.ptp(ratings) == 0:
        raise EmbedScoreError(
            f"There are {len(ratings)} ratings, with {len(set(ratings))} different values. A "
            "correlation needs at least 3 ratings that are not all the same."
        )


def _codes(labels: Iterable[Hashable]) -> Indices:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], np.int64)


def _agreement(x: Floats, y: Floats, groups: Indices, seed: int, resamples: int) -> Agreement:
    with needs_extra("analysis", "correlate"):
        from scipy import stats

    def three(x: Floats, y: Floats) -> list[float]:
        if np.ptp(x) == 0 or np.ptp(y) == 0:
            return [np.nan] * 3
        spearman = np.corrcoef(stats.rankdata(x), stats.rankdata(y))[0, 1]
        kendall = stats.kendalltau(x, y, method="asymptotic").statistic
        return [np.corrcoef(x, y)[0, 1], spearman, kendall]

    chance = np.random.default_rng(seed)
    count = int(groups.max()) + 1
    draws = np.full((resamples, len(KINDS)), np.nan)
    if count >= _FEWEST_TO_RESAMPLE:
        for draw in draws:
            times = np.bincount(chance.integers(count, size=count), minlength=count)[groups]
            draw[:] = three(np.repeat(x, times), np.repeat(y, times))
    with warnings.catch_warnings(action="ignore"):  # where there is only NaN
        ends = np.nanquantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0).T
    values = [None if np.isnan(value) else float(value) for value in three(x, y)]
    intervals = [None if np.isnan(low) else (float(low), float(high)) for low, high in ends]
    return Agreement(
        **dict(zip(KINDS, values, strict=True)),
        intervals=dict(zip(KINDS, intervals, strict=True)),
        count=len(x),
    )

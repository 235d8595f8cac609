"""Is one system really better than another?"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from embedscore.analysis.comparison.groups import Groups
from embedscore.analysis.comparison.permutation import ALPHA, TIE, holm, paired_test
from embedscore.analysis.comparison.tiers import MOST_SYSTEMS, Pair, all_pairs, tiers
from embedscore.analysis.samples import AT_ONCE, LEVEL, Floats, check_resampling, columns
from embedscore.errors import EmbedScoreError, needs_extra, warn, whole_number
from embedscore.support.migrations import migrated


@migrated
@dataclass(frozen=True, slots=True, kw_only=True)
class SystemResult:
    """One system, against the baseline.

    Attributes:
        low, high: The ends of the mean's 95% bootstrap interval.
        difference: From the baseline's mean.
        p: Two-sided and paired, after Holm's correction for the number of systems.
        worst: The indices of the rows that lost most against the baseline; or where three or more
            systems are in tiers, against the best.
        difference_low, difference_high: The ends of the difference's paired 95% interval.
        wins, ties, losses: Rows that score above the baseline's, within 1e-6 of it, and below.
        tier: From 1. Every system of a tier beats every one of the later tiers. None where only a
            named baseline was tested.
        differing: How many groups of rows differ from the baseline's.
    """

    name: str
    mean: float
    low: float
    high: float
    difference: float
    p: float
    p_uncorrected: float
    worst: list[int]
    difference_low: float = 0.0
    difference_high: float = 0.0
    wins: int = 0
    ties: int = 0
    losses: int = 0
    tier: int | None = None
    differing: int = 0

    @property
    def is_regression(self) -> bool:
        """Whether it is worse than the baseline, at p < 0.05."""
        return self.difference < 0 and self.p < ALPHA


@migrated
@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """What `compare` returns: the baseline's name, and the systems with the best first.

    Attributes:
        pairs: The tests from which the tiers come.
    """

    baseline: str
    systems: list[SystemResult]
    pairs: Sequence[Pair] = ()


def compare(
    scores: Mapping[str, ArrayLike],
    baseline: str | None = None,
    *,
    seed: int = 0,
    resamples: int = 9999,
    worst: int = 5,
    groups: Iterable[Hashable] | None = None,
) -> Comparison:
    """Rank systems by their mean score, and test each against a baseline.

    Args:
        scores: Each system's name, and its scores on the same rows in the same order.
        baseline: The name of the system to test against. By default the first, and then all pairs
            are tested too.
        seed, resamples: Of the bootstrap and the permutation test.
        worst: How many of the rows that lost most to list for each system.
        groups: For each row its question, or a name for that. Rows that share one are not
            independent, and are resampled together.
    """
    return compare_shares(scores, scores, baseline, groups, seed, resamples, worst)


def compare_shares(
    shares: Mapping[str, ArrayLike],
    scores: Mapping[str, ArrayLike],
    baseline: str | None,
    groups: Iterable[Hashable] | None,
    seed: int,
    resamples: int,
    worst: int,
) -> Comparison:
    """The means of `shares` are ranked and tested. `scores` tell which rows won and lost."""
    systems, by_row = columns(shares, "system", 2), columns(scores, "system", 2)
    is_open = baseline is None
    baseline = check_systems(list(systems), baseline, seed, resamples, worst)
    grouped = Groups(groups, len(systems[baseline]))
    gaps = {name: values - systems[baseline] for name, values in systems.items()}
    sums = {name: grouped.sums(np.where(np.abs(its) < TIE, 0, its)) for name, its in gaps.items()}
    raw = {name: paired_test(sums[name], seed, resamples) for name in systems if name != baseline}
    corrected = dict(zip(raw, holm(list(raw.values())), strict=True))
    ranked = dict(sorted(systems.items(), key=lambda item: -item[1].mean()))
    pairs = []
    if len(systems) == 2:
        first, second = ranked
        difference = float((ranked[first] - ranked[second]).mean())
        pairs = [Pair(first=first, second=second, difference=difference, p=max(raw.values()))]
    elif is_open and len(systems) <= MOST_SYSTEMS:
        pairs = all_pairs(ranked, grouped, seed, resamples)
    elif is_open:
        warn(f"Of over {MOST_SYSTEMS} systems, each is tested only against {baseline}.")
    tier = tiers(list(ranked), pairs) if pairs else {}
    rival = next(iter(ranked)) if len(pairs) > 1 else baseline
    results = []
    for name, values in ranked.items():
        is_binary = bool(np.isin([values, systems[baseline]], (0, 1)).all()) and name != baseline
        own_range = (0, 1) if np.isin(values, (0, 1)).all() else None
        low, high = _interval(values, grouped, own_range, seed, resamples)
        gap_range = (-1, 1) if is_binary else None
        difference_low, difference_high = _interval(gaps[name], grouped, gap_range, seed, resamples)
        gains, lags = by_row[name] - by_row[baseline], by_row[name] - by_row[rival]
        order = np.argsort(lags, kind="stable")[:worst]
        results.append(
            SystemResult(
                name=name,
                mean=float(values.mean()),
                low=low,
                high=high,
                difference=float(gaps[name].mean()),
                p=corrected.get(name, 1.0),
                p_uncorrected=raw.get(name, 1.0),
                worst=[int(row) for row in order if lags[row] <= -TIE],
                difference_low=difference_low,
                difference_high=difference_high,
                wins=int((gains >= TIE).sum()),
                ties=int((np.abs(gains) < TIE).sum()),
                losses=int((gains <= -TIE).sum()),
                tier=tier.get(name),
                differing=int((np.abs(sums[name]) >= TIE).sum()),
            )
        )
    return Comparison(baseline=baseline, systems=results, pairs=pairs)


def _interval(
    values: Floats, groups: Groups, outcomes: tuple[int, int] | None, seed: int, resamples: int
) -> tuple[float, float]:
    """Of the mean. `outcomes` are the extremes, for scores that are only right or wrong."""
    with needs_extra("analysis", "compare"):
        from scipy import stats
    sums, sizes = groups.sums(values), groups.sizes
    if np.ptp(sums / sizes) == 0:
        # A bootstrap sees no spread. Clopper and Pearson's bound is on the share that may differ.
        mean, share = float(sums[0] / sizes[0]), 1 - ((1 - LEVEL) / 2) ** (1 / len(sizes))
        low, high = outcomes or (mean, mean)
        return mean + share * (low - mean), mean + share * (high - mean)

    def mean_of(drawn: Floats, axis: int) -> Floats:
        rows = drawn.astype(np.int64)
        means: Floats = sums[rows].sum(axis) / sizes[rows].sum(axis)
        return means

    batch = max(1, AT_ONCE // len(sizes))
    options = {"n_resamples": resamples, "batch": batch, "confidence_level": LEVEL}
    drawn = stats.bootstrap(
        [np.arange(len(sizes))], mean_of, method="percentile", rng=seed, **options
    )
    return float(drawn.confidence_interval.low), float(drawn.confidence_interval.high)


def check_systems(
    names: list[str], baseline: str | None, seed: int, resamples: int, worst: int
) -> str:
    """What can be refused before anything is scored. Gives the baseline's name."""
    check_resampling(seed, resamples)
    whole_number("worst", worst, 0)
    if len(names) < 2:
        raise EmbedScoreError(
            f"There is only one system, {names[0]}. Give several files, or a system column."
        )
    if baseline is not None and baseline not in names:
        raise EmbedScoreError(f"There is no system {baseline!r}. Choose from: {', '.join(names)}.")
    if (len(names) - 1) / (resamples + 1) >= ALPHA:
        raise EmbedScoreError(
            f"With {len(names)} systems, {resamples} resamples can show nothing significant. Use "
            f"at least {200 * len(names)}."
        )
    return names[0] if baseline is None else baseline

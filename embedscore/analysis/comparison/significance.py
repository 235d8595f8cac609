"""Is one system really better than another?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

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
        worst: The indices of the rows that lost most against the baseline.
        difference_low, difference_high: The ends of the difference's paired 95% interval.
        wins, ties, losses: Rows that score above the baseline's, within 1e-6 of it, and below.
        tier: From 1. Every system of a tier beats every one of the later tiers. None where only a
            named baseline was tested.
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
) -> Comparison:
    """Rank systems by their mean score, and test each against a baseline.

    Args:
        scores: Each system's name, and its scores on the same rows in the same order.
        baseline: The name of the system to test against. By default the first, and then all pairs
            are tested too.
        seed, resamples: Of the bootstrap and the permutation test.
        worst: How many of the rows that lost most to list for each system.
    """
    with needs_extra("analysis", "compare"):
        from scipy import stats
    systems = columns(scores, "system", 2)
    is_open = baseline is None
    baseline = check_systems(list(systems), baseline, seed, resamples, worst)
    batch = max(1, AT_ONCE // len(systems[baseline]))

    def interval(values: Floats) -> tuple[float, float]:
        if np.ptp(values) == 0:
            return float(values[0]), float(values[0])
        options = {"n_resamples": resamples, "batch": batch, "confidence_level": LEVEL}
        found = stats.bootstrap([values], np.mean, method="percentile", rng=seed, **options)
        return float(found.confidence_interval.low), float(found.confidence_interval.high)

    gaps = {name: values - systems[baseline] for name, values in systems.items()}
    raw = {name: paired_test(gaps[name], seed, resamples) for name in systems if name != baseline}
    corrected = dict(zip(raw, holm(list(raw.values())), strict=True))
    ranked = dict(sorted(systems.items(), key=lambda item: -item[1].mean()))
    pairs = []
    if len(systems) == 2:
        first, second = ranked
        difference = float((ranked[first] - ranked[second]).mean())
        pairs = [Pair(first=first, second=second, difference=difference, p=max(raw.values()))]
    elif is_open and len(systems) <= MOST_SYSTEMS:
        pairs = all_pairs(ranked, seed, resamples)
    elif is_open:
        warn(f"Of over {MOST_SYSTEMS} systems, each is tested only against {baseline}.")
    tier = tiers(list(ranked), pairs) if pairs else {}
    results = []
    for name, values in ranked.items():
        low, high = interval(values)
        difference_low, difference_high = interval(gaps[name])
        order = np.argsort(gaps[name], kind="stable")[:worst]
        results.append(
            SystemResult(
                name=name,
                mean=float(values.mean()),
                low=low,
                high=high,
                difference=float(gaps[name].mean()),
                p=corrected.get(name, 1.0),
                p_uncorrected=raw.get(name, 1.0),
                worst=[int(row) for row in order if gaps[name][row] <= -TIE],
                difference_low=difference_low,
                difference_high=difference_high,
                wins=int((gaps[name] >= TIE).sum()),
                ties=int((np.abs(gaps[name]) < TIE).sum()),
                losses=int((gaps[name] <= -TIE).sum()),
                tier=tier.get(name),
            )
        )
    return Comparison(baseline=baseline, systems=results, pairs=pairs)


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

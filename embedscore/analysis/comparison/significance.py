"""Is one system really better than another?"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from embedscore.analysis.samples import AT_ONCE, LEVEL, Floats, check_resampling, columns
from embedscore.errors import EmbedScoreError, needs_extra, whole_number

ALPHA = 0.05
_DRAWS_AT_ONCE = 100_000
_TIE = 1e-6  # scores move this much with their batch, and a paired test would find even that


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

    @property
    def is_regression(self) -> bool:
        """Whether it is worse than the baseline, at p < 0.05."""
        return self.difference < 0 and self.p < ALPHA


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """What `compare` returns: the baseline's name, and the systems with the best first."""

    baseline: str
    systems: list[SystemResult]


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
        baseline: The name of the system to test against. By default, the first.
        seed, resamples: Of the bootstrap and the permutation test.
        worst: How many of the rows that lost most to list for each system.
    """
    with needs_extra("analysis", "compare"):
        from scipy import stats
    systems = columns(scores, "system", 2)
    baseline = check_systems(list(systems), baseline, seed, resamples, worst)
    batch = max(1, AT_ONCE // len(systems[baseline]))

    def interval(values: Floats) -> tuple[float, float]:
        if np.ptp(values) == 0:
            return float(values[0]), float(values[0])
        options = {"n_resamples": resamples, "batch": batch, "confidence_level": LEVEL}
        found = stats.bootstrap([values], np.mean, method="percentile", rng=seed, **options)
        return float(found.confidence_interval.low), float(found.confidence_interval.high)

    gaps = {name: values - systems[baseline] for name, values in systems.items()}
    raw = {name: _paired_test(gaps[name], seed, resamples) for name in systems if name != baseline}
    corrected = _holm(raw)
    results = []
    for name, values in systems.items():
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
                worst=[int(row) for row in order if gaps[name][row] <= -_TIE],
                difference_low=difference_low,
                difference_high=difference_high,
                wins=int((gaps[name] >= _TIE).sum()),
                ties=int((np.abs(gaps[name]) < _TIE).sum()),
                losses=int((gaps[name] <= -_TIE).sum()),
            )
        )
    return Comparison(baseline=baseline, systems=sorted(results, key=lambda each: -each.mean))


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


def _paired_test(gaps: Floats, seed: int, resamples: int) -> float:
    """How often random signs give the gaps a mean as far from 0.

    This is SciPy's permutation test, draw for draw. That one takes time with the square of the
    rows, since it loops over them for each batch of draws.
    """
    gaps = np.where(np.abs(gaps) < _TIE, 0, gaps)
    count = len(gaps)
    least = abs(gaps.sum()) - 1e-12 * np.abs(gaps).sum()  # sums that differ by rounding are equal

    def as_far(is_flipped: NDArray[np.bool_]) -> int:
        sums = gaps.sum() - 2 * np.einsum("ij,j->i", is_flipped, gaps)
        return int((np.abs(sums) >= least).sum())

    if not gaps.any():
        return 1.0
    if count < 64 and 1 << count <= resamples:  # every choice of signs can be tried
        return as_far(np.arange(1 << count)[:, None] >> np.arange(count) & 1 == 1) / (1 << count)
    chance = np.random.default_rng(seed)
    batch = max(1, _DRAWS_AT_ONCE // count)
    found = 0
    for done in range(0, resamples, batch):
        shape = min(batch, resamples - done), count
        draws = chance.integers(1 << 32, size=shape, dtype=np.uint32)
        found += as_far(draws & 1 == 0)
    return (found + 1) / (resamples + 1)


def _holm(raw: dict[str, float]) -> dict[str, float]:
    names = sorted(raw, key=raw.__getitem__)
    scaled = [raw[name] * (len(names) - rank) for rank, name in enumerate(names)]
    return dict(zip(names, np.minimum(np.maximum.accumulate(scaled), 1).tolist(), strict=True))

"""The paired permutation test, and the correction for several."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from embedscore.analysis.samples import Floats

ALPHA = 0.05
TIE = 1e-6  # scores move this much with their batch, and a paired test would find even that
_DRAWS_AT_ONCE = 100_000


def paired_test(gaps: Floats, seed: int, resamples: int) -> float:
    """How often random signs give the gaps a mean as far from 0.

    This is SciPy's permutation test, draw for draw. That one takes time with the square of the
    rows, since it loops over them for each batch of draws.
    """
    gaps = np.where(np.abs(gaps) < TIE, 0, gaps)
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


def holm(given: ArrayLike) -> list[float]:
    raw = np.asarray(given, np.float64)
    order = np.argsort(raw, kind="stable")
    corrected = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return list(np.minimum(corrected, 1)[np.argsort(order)].tolist())

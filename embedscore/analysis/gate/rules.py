"""The rules of a gate. Each looks at one column of scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.analysis.samples import Floats

_NOISE = 1e-6  # scores move this much with their batch


class Outcome(NamedTuple):
    passed: bool
    value: float
    finding: str
    offenders: NDArray[np.int64]  # the worst first


def least_mean(limit: float, new: Floats, _: Floats) -> Outcome:
    mean = float(new.mean())
    passed = mean >= limit - 1e-12
    finding = f"the mean is {mean:.6g}, and must be at least {limit:g}"
    return Outcome(passed, mean, finding, _worst(-new, new < limit))


def share_under(limits: tuple[float, float], new: Floats, _: Floats) -> Outcome:
    threshold, most = limits
    is_under = new < threshold
    share = float(is_under.mean())
    finding = f"{_rows(is_under)} are under {threshold:g} ({share:.1%}), and {100 * most:g}% may be"
    return Outcome(share <= most + 1e-12, share, finding, _worst(-new, is_under))


def mean_drop(limit: float, new: Floats, old: Floats) -> Outcome:
    drop = float((old - new).mean())
    finding = f"the mean went from {old.mean():.6g} to {new.mean():.6g}, and may drop by {limit:g}"
    return Outcome(drop <= limit + _NOISE, drop, finding, _worst(old - new, old - new > _NOISE))


def row_drop(limit: float, new: Floats, old: Floats) -> Outcome:
    drops = old - new
    is_over = drops > limit + _NOISE
    finding = f"{_rows(is_over)} dropped by more than {limit:g}"
    return Outcome(not is_over.any(), float(drops.max()), finding, _worst(drops, is_over))


def _rows(chosen: NDArray[np.bool_]) -> str:
    return f"{chosen.sum():,} of {len(chosen):,} rows"


def _worst(badness: Floats, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
    order = np.argsort(-badness, kind="stable")
    return order[chosen[order]]


RULES: dict[str, Callable[..., Outcome]] = {
    "min_mean": least_mean,
    "max_under": share_under,
    "max_mean_drop": mean_drop,
    "max_row_drop": row_drop,
}
NEED_EARLIER_SCORES = ("max_mean_drop", "max_row_drop")

"""Which of several systems can be told apart?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from embedscore.analysis.comparison.groups import Groups
from embedscore.analysis.comparison.permutation import ALPHA, TIE, holm
from embedscore.analysis.samples import AT_ONCE, Floats

MOST_SYSTEMS = 64  # the correction needs more resamples with each further pair
_RESAMPLES_A_PAIR = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Pair:
    """Two systems, of which the first has the higher mean.

    Attributes:
        p: Two-sided and paired, after Holm's correction for the number of pairs.
    """

    first: str
    second: str
    difference: float
    p: float


def all_pairs(
    systems: Mapping[str, Floats], groups: Groups, seed: int, resamples: int
) -> list[Pair]:
    """`systems` has the best first. One set of random signs serves every pair."""
    names = list(systems)
    values = np.column_stack(list(map(groups.sums, systems.values())))
    values = values - values[:, :1]
    first, second = np.array(list(combinations(range(len(names)), 2))).T
    gaps = (values[:, a] - values[:, b] for a, b in zip(first, second, strict=True))
    least = np.array(list(map(_least_as_far, gaps)))
    resamples = max(resamples, _RESAMPLES_A_PAIR * len(first))
    chance = np.random.default_rng(seed)
    batch = max(1, AT_ONCE // max(len(values), len(first)))
    as_far = np.zeros(len(first))
    for done in range(0, resamples, batch):
        signs = chance.integers(2, size=(min(batch, resamples - done), len(values)), dtype=np.int8)
        sums = (2 * signs - 1) @ values
        as_far += (np.abs(sums[:, first] - sums[:, second]) >= least).sum(axis=0)
    means = values.sum(axis=0) / groups.sizes.sum()
    return [
        Pair(first=names[a], second=names[b], difference=float(means[a] - means[b]), p=p)
        for a, b, p in zip(first, second, holm((as_far + 1) / (resamples + 1)), strict=True)
    ]


def _least_as_far(gaps: Floats) -> float:
    """The least sum that counts as far from 0. Ties can move a sum either way."""
    sizes = np.abs(gaps)
    return float(abs(gaps.sum()) - 2 * sizes[sizes < TIE].sum() - 1e-9 * sizes.sum())


def tiers(names: Sequence[str], pairs: Sequence[Pair]) -> dict[str, int]:
    """As at WMT, a tier ends where every system so far beats every later one."""
    places = {name: place for place, name in enumerate(names)}
    joined = np.zeros(len(names), bool)  # to the system before it
    for pair in pairs:
        if pair.p >= ALPHA:
            joined[places[pair.first] + 1 : places[pair.second] + 1] = True
    return dict(zip(names, np.cumsum(~joined).tolist(), strict=True))

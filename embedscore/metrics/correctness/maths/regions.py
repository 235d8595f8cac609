"""Sets of real numbers: what intervals and solved inequalities stand for."""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from embedscore.metrics.correctness.maths.arithmetic import Number, UndefinedError, is_real
from embedscore.metrics.correctness.maths.budget import spend

COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
    "≠": operator.ne,
    "=": operator.eq,
}


class Region(NamedTuple):
    edges: frozenset[float]  # between two of these, it has every number or none
    has: Callable[[float], bool]


NOTHING = Region(frozenset(), lambda _: False)
EVERYTHING = Region(frozenset(), lambda _: True)


def where(sign: str, bound: Number) -> Region:
    """The numbers that stand so to the bound."""
    try:
        edge = float(f"{float(bound.real):.13e}")
    except OverflowError:
        raise UndefinedError from None
    if not is_real(bound):
        raise UndefinedError
    return Region(frozenset([edge]), lambda number: COMPARISONS[sign](number, edge))


def union(regions: Sequence[Region]) -> Region:
    return Region(_edges(regions), lambda number: any(each.has(number) for each in regions))


def intersection(regions: Sequence[Region]) -> Region:
    return Region(_edges(regions), lambda number: all(each.has(number) for each in regions))


def complement(region: Region) -> Region:
    return Region(region.edges, lambda number: not region.has(number))


def same_region(a: Region, b: Region) -> bool:
    edges = sorted(filter(math.isfinite, _edges([a, b])))
    spend(len(edges) ** 2 // 4)
    between = ((low + high) / 2 for low, high in pairwise([-1e308, *edges, 1e308]))
    return all(a.has(number) == b.has(number) for number in (*edges, *between))


def _edges(regions: Sequence[Region]) -> frozenset[float]:
    return frozenset().union(*(each.edges for each in regions))

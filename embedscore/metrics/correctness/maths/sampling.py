"""The points at which two formulas are compared."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product

from embedscore.metrics.correctness.maths.arithmetic import POINTS, Point
from embedscore.metrics.correctness.maths.trees import Node, variables, walk

_IN_PIECES = ("abs", "floor", "ceil", "min", "max")
_MOST_CONSTANTS = 4
_SIZES = (Fraction(1), Fraction(7, 10**5), Fraction(1000), Fraction(10**12 + 7, 10**3))


def points_for(trees: tuple[Node, Node], scales: bool) -> Iterator[Point]:
    """Where a formula has pieces, further points lie in each: by its constants, and far out."""
    names = variables(trees[0]) | variables(trees[1])
    yield from (Point(index, scales) for index in (POINTS if names else POINTS[:1]))
    pieces = [node for tree in trees for node in walk(tree) if _has_pieces(node)]
    if not pieces:
        return
    numbers = (each.detail.value for node in pieces for each in walk(node) if each.kind == "number")
    constants = [each for each in dict.fromkeys(numbers) if each][:_MOST_CONSTANTS]
    near = (each * share for each in constants for share in (1, Fraction(9, 10), Fraction(11, 10)))
    far = max(constants, default=1) * _SIZES[-1]
    sizes = dict.fromkeys([*near, *(1 / each for each in constants), *_SIZES, far])
    ways = range(3 if len(names) > 1 else 1)  # all alike, apart, and with signs of their own
    for number, (size, sign) in enumerate(product(sizes, (1, -1))):
        yield from (Point(3 * number + way, scales, sign * size) for way in ways)


def _has_pieces(node: Node) -> bool:
    """A root has them if it holds a power, as the root of a square does."""
    if node.kind not in ("call", "power") or not variables(node):
        return False
    is_root = node.detail == "sqrt" or (node.kind == "power" and node.parts[1].kind != "number")
    holds_a_power = any(each.kind == "power" for each in walk(node.parts[0]))
    return node.detail in _IN_PIECES or (is_root and holds_a_power)

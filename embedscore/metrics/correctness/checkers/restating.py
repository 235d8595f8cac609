"""Notices an answer that has the right value only because it leaves the question's work undone."""

import math
from contextlib import suppress
from fractions import Fraction

from embedscore.metrics.correctness.maths.equality import are_same
from embedscore.metrics.correctness.maths.formulas import find_formulas
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.rounding import Leeway, numeral_of
from embedscore.metrics.correctness.maths.tokens import Context
from embedscore.metrics.correctness.maths.trees import Node, outline, walk

_MOST_CHARACTERS = 2000  # at the end of a question
_MOST_FORMULAS = 12
_EXACTLY = Leeway(may_round=False)
_ARITHMETIC = {"number", "sum", "product", "inverse", "-", "group"}


def restates(found: Node, expected: Node, question: str, context: Context) -> bool:
    """For a formula that equals the expected one."""
    found, expected = _result(found), _result(expected)
    if not question or numeral_of(found) or found.kind == "number":
        return False
    own = {outline(node) for node in walk(found) if node.parts and not numeral_of(node)}
    own -= set(map(outline, walk(expected)))
    if not own:
        return False
    with suppress(TooLargeError):
        formulas = find_formulas(plain(question[-_MOST_CHARACTERS:]), context, keeps_lists=False)
        trees = [each.tree for each in formulas if each.tree]
        sides = [side for tree in trees if tree.kind == "relation" for side in tree.parts]
        given = [each for each in (*trees, *sides) if each.parts and not numeral_of(each)]
        given = [each for each in given if each.kind != "relation"][-_MOST_FORMULAS:]
        equal = [outline(each) for each in given if are_same(expected, each, _EXACTLY)]
        if own.intersection(equal) or (equal and not _is_as_simple(found, expected)):
            return True
        return bool(numeral_of(expected)) and _only_joins(found, _numbers(*trees))
    return False


def _is_as_simple(found: Node, expected: Node) -> bool:
    """A mixed number is as simple as its fraction."""
    if _outermost(found).detail == "mixed":
        found = _outermost(found).parts[1]
        return math.gcd(*(int(number) for number in _numbers(found))) == 1
    return _kind(found) == _kind(expected) and _size(found) <= _size(expected)


def _outermost(tree: Node) -> Node:
    return _outermost(tree.parts[0]) if tree.kind in ("group", "-") else tree


def _kind(tree: Node) -> str:
    """A square is a product."""
    top = _outermost(tree)
    return "product" if top.kind == "power" or top.detail == "mixed" else top.kind


def _size(tree: Node) -> tuple[int, Fraction]:
    """Its numbers and letters, and then how large those numbers are."""
    leaves = [node for node in walk(tree) if not node.parts]
    return len(leaves), sum((e.detail.value for e in leaves if e.kind == "number"), Fraction(0))


def _result(tree: Node) -> Node:
    """What an equation ends in."""
    return tree.parts[-1] if tree.kind == "relation" and set(tree.detail) <= {"=", "≈"} else tree


def _only_joins(found: Node, given: set[Fraction]) -> bool:
    """As "6 * 7" does for "What is 6 times 7?". A fraction in its lowest terms is a number."""
    if not all(node.kind in _ARITHMETIC and node.detail != "mixed" for node in walk(found)):
        return False
    match found:
        case Node(
            "product", [Node("number", _, above), Node("inverse", [Node("number", _, below)])]
        ):
            if below.value > 1 and (above.value / below.value).denominator == below.value:
                return False
    has_a_sum = any(node.kind == "sum" for node in walk(found))
    return has_a_sum or _numbers(found) <= given


def _numbers(*trees: Node) -> set[Fraction]:
    return {node.detail.value for tree in trees for node in walk(tree) if node.kind == "number"}

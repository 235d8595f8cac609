"""Notices an answer that has the right value only because it repeats the question."""

from contextlib import suppress

from embedscore.metrics.correctness.maths.equality import are_same
from embedscore.metrics.correctness.maths.formulas import find_formulas
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.rounding import numeral_of
from embedscore.metrics.correctness.maths.tokens import Context
from embedscore.metrics.correctness.maths.trees import Node, outline, walk

_MOST_CHARACTERS = 2000  # at the end of a question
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
        if any(outline(each) in own and are_same(expected, each) for each in [*trees, *sides]):
            return True
        return bool(numeral_of(expected)) and _only_joins(found, _numbers(*trees))
    return False


def _result(tree: Node) -> Node:
    """What an equation ends in."""
    return tree.parts[-1] if tree.kind == "relation" and set(tree.detail) <= {"=", "≈"} else tree


def _only_joins(found: Node, given: set[object]) -> bool:
    """As "6 * 7" does for "What is 6 times 7?". A fraction in its lowest terms is a number."""
    if not all(node.kind in _ARITHMETIC and node.detail != "mixed" for node in walk(found)):
        return False
    match found:
        case Node(
            "product", [Node("number", _, above), Node("inverse", [Node("number", _, below)])]
        ):
            if below.value > 1 and (above.value / below.value).denominator == below.value:
                return False
    return _numbers(found) <= given


def _numbers(*trees: Node) -> set[object]:
    return {node.detail.value for tree in trees for node in walk(tree) if node.kind == "number"}

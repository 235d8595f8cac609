"""Whether two formulas are the same answer."""

from functools import lru_cache

from embedscore.metrics.correctness.maths.arithmetic import (
    LOCK,
    POINTS,
    Point,
    UndefinedError,
    are_equal,
    is_real,
)
from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.regions import Region, same_region
from embedscore.metrics.correctness.maths.rounding import Scalar, agree, numeral_of
from embedscore.metrics.correctness.maths.trees import Node, outline, renamed, variables, walk
from embedscore.metrics.correctness.maths.values import (
    LIST,
    MATRIX,
    SET,
    Collection,
    Relation,
    Value,
    as_region,
    is_assignment,
    name_of,
    whole_value,
)

_COORDINATES = {"x", "y", "z"}


def are_same(expected: Node, found: Node, may_round: bool = True) -> bool | None:
    """None if they have no value to compare. What is too large to compute equals only itself."""
    if expected.kind == found.kind == "number":  # most answers
        a, b = (Scalar(tree.detail.value, numeral_of(tree)) for tree in (expected, found))
        return agree(a, b, may_round)
    if outline(expected) == outline(found):
        return True
    found = renamed(found, dict(zip(_parameters(found), _parameters(expected), strict=False)))
    found = renamed(found, _turns(found, expected))
    marked = [any(map(_has_two_readings, walk(tree))) for tree in (expected, found)]
    try:
        with LOCK.get():
            verdict = _at_all_points(expected, found, may_round, scales=True)
            if not verdict and sum(marked) == 1:  # "25" may leave out the sign of "25%"
                verdict = _at_all_points(expected, found, may_round, scales=False)
    except TooLargeError:
        return False
    return verdict


def _has_two_readings(node: Node) -> bool:
    return node.kind in ("%", "°") or (node.kind == "call" and node.detail == "log")


def _parameters(tree: Node) -> list[str]:
    """Of a definition such as "f(x) = 2x"."""
    match tree:
        case Node(
            "relation", [Node("product", [Node("symbol"), Node("group" | "sequence", given)]), *_]
        ):
            return [each.detail for each in given if each.kind == "symbol"]
    return []


def _turns(found: Node, expected: Node) -> dict[str, str]:
    """The whole number in a general solution, as in "kπ", may have any of the usual names."""
    names = [variables(tree) & {"k", "n"} for tree in (found, expected)]
    has_pi = any(node.detail == "π" for node in walk(expected))
    return {min(names[0]): min(names[1])} if has_pi and list(map(len, names)) == [1, 1] else {}


def _at_all_points(expected: Node, found: Node, may_round: bool, scales: bool) -> bool | None:
    """Where a side is not real, as a root of a negative number, its branch is a convention."""
    real: list[bool] = []
    not_real: list[bool] = []
    for index in POINTS if variables(expected) or variables(found) else POINTS[:1]:
        try:
            a, b = (_value(tree, index, scales) for tree in (expected, found))
            verdict = _Comparison(may_round).same(a, b)
        except UndefinedError:
            continue
        (real if _is_real(a) and _is_real(b) else not_real).append(verdict)
        if not all(real):
            return False
    verdicts = real or not_real
    return all(verdicts) if verdicts else None


@lru_cache(256)
def _value(tree: Node, index: int, scales: bool) -> Value:
    return whole_value(tree, Point(index, scales))


def _is_real(value: Value | None) -> bool:
    match value:
        case Scalar(number):
            return is_real(number)
        case Collection(_, items):
            return all(map(_is_real, items))
        case Relation(_, solution, balance):
            return _is_real(solution) and (not balance or is_real(balance.difference))
    return True


class _Comparison:
    """At one point. The reference's value always comes first."""

    def __init__(self, may_round: bool) -> None:
        self._may_round = may_round

    def same(self, a: Value, b: Value) -> bool:
        if isinstance(a, Relation) and isinstance(b, Relation):
            return self._same_statement(a, b)
        if isinstance(a, Collection) and isinstance(b, Collection):
            return self._same_collection(a, b)
        if isinstance(a, Relation):
            return a.solution is not None and self.same(a.solution, b)
        if isinstance(b, Relation):
            return b.solution is not None and self.same(a, b.solution)
        if isinstance(a, Region) or isinstance(b, Region):
            first, second = as_region(a), as_region(b)
            return bool(first and second and same_region(first, second))
        if isinstance(a, Scalar) and isinstance(b, Scalar):
            return agree(a, b, self._may_round)
        many = a if isinstance(a, Collection) else b
        if not (isinstance(many, Collection) and many.kind in (LIST, SET)):
            return False
        return all(self.same(*((each, b) if many is a else (a, each))) for each in many.items)

    def _same_statement(self, a: Relation, b: Relation) -> bool:
        """ "y = 2x" may be rearranged, but "x = 2" must be solved."""
        if a.balance and b.balance and (a.solution is None or a.variables > 1):
            (sign, difference), (other_sign, other) = a.balance, b.balance
            if sign == other_sign and are_equal(difference, other):
                return True
        names = {name_of(a), name_of(b)}
        if a.solution is None or b.solution is None or (len(names) > 1 and names <= _COORDINATES):
            return False
        return self.same(a.solution, b.solution)

    def _same_collection(self, a: Collection, b: Collection) -> bool:
        if is_assignment(a) and is_assignment(b):
            ours, theirs = ({name_of(each): each for each in side.items} for side in (a, b))
            if ours.keys() == theirs.keys():
                return all(self.same(ours[name], theirs[name]) for name in ours)
        is_unordered = [each.kind in (LIST, SET) and not is_assignment(each) for each in (a, b)]
        if all(is_unordered):
            pairs = [[self.same(x, y) for y in b.items] for x in a.items]
            return all(map(any, pairs)) and all(map(any, zip(*pairs, strict=True)))
        for side, its_only in ((a, is_unordered[0]), (b, is_unordered[1])):
            if its_only and len(side.items) == 1:
                return self.same(*((side.items[0], b) if side is a else (a, side.items[0])))
        is_in_step = len(a.items) == len(b.items) and _may_match(a.kind, b.kind, len(a.items))
        return is_in_step and all(map(self.same, a.items, b.items))


def _may_match(kind: str, other: str, length: int) -> bool:
    """The brackets of a pair matter, as it may be an interval."""
    kinds = {kind, other}
    if len(kinds) == 1 or kinds in ({LIST, "()"}, {MATRIX, "()"}, {MATRIX, "[]"}, {MATRIX, LIST}):
        return True
    return length != 2 and kinds <= {LIST, "()", "[]"}

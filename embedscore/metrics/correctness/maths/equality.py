"""Whether two formulas are the same answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from embedscore.metrics.correctness.maths.arithmetic import UndefinedError, are_equal, is_real
from embedscore.metrics.correctness.maths.budget import spend
from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.regions import Region, same_region
from embedscore.metrics.correctness.maths.rounding import Leeway, Scalar, agree, scalar_of
from embedscore.metrics.correctness.maths.sampling import points_for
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

_USUAL = Leeway()


def are_same(expected: Node, found: Node, leeway: Leeway = _USUAL) -> bool | None:
    """None if they have no value to compare. What is too large to compute equals only itself."""
    if expected.kind == found.kind == "number":  # most answers
        a, b = (scalar_of(tree, tree.detail.value) for tree in (expected, found))
        return agree(a, b, leeway)
    if outline(expected) == outline(found):
        return True
    found = renamed(found, dict(zip(_parameters(found), _parameters(expected), strict=False)))
    found = renamed(found, _turns(found, expected))
    marked = [any(map(_has_two_readings, walk(tree))) for tree in (expected, found)]
    try:
        verdict = _at_all_points(expected, found, leeway, scales=True)
        if not verdict and sum(marked) == 1:  # "25" may leave out the sign of "25%"
            verdict = _at_all_points(expected, found, leeway, scales=False)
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


def _at_all_points(expected: Node, found: Node, leeway: Leeway, scales: bool) -> bool | None:
    """Where a side is not real, as a root of a negative number, its branch is a convention."""
    real: list[bool] = []
    not_real: list[bool] = []
    for point in points_for((expected, found), scales):
        try:
            a, b = (whole_value(tree, replace(point)) for tree in (expected, found))
            verdict = _Comparison(leeway).same(a, b)
        except UndefinedError:
            continue
        except TooLargeError:
            if point.centre is None:
                raise
            continue
        (real if _is_real(a) and _is_real(b) else not_real).append(verdict)
        if not all(real):
            return False
    verdicts = real or not_real
    return all(verdicts) if verdicts else None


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

    def __init__(self, leeway: Leeway) -> None:
        self._leeway = leeway

    def same(self, a: Value, b: Value) -> bool:
        spend(2)
        if isinstance(a, Relation) and isinstance(b, Relation):
            return self._same_relation(a, b)
        if isinstance(a, Collection) and isinstance(b, Collection):
            return self._same_collection(a, b)
        if isinstance(a, Relation):
            return a.is_named and a.solution is not None and self.same(a.solution, b)
        if isinstance(b, Relation):
            return b.solution is not None and self.same(a, b.solution)
        if isinstance(a, Region) or isinstance(b, Region):
            first, second = as_region(a), as_region(b)
            return bool(first and second and same_region(first, second))
        if isinstance(a, Scalar) and isinstance(b, Scalar):
            return agree(a, b, self._leeway)
        many = a if isinstance(a, Collection) else b
        if not (isinstance(many, Collection) and many.kind in (LIST, SET)):
            return False
        if len(many.items) > 1 and (self._leeway.is_ordered or is_assignment(many)):
            return False
        return all(self.same(*((each, b) if many is a else (a, each))) for each in many.items)

    def _same_relation(self, a: Relation, b: Relation) -> bool:
        """ "y = 2x" may be rearranged, but "x = 2" must be solved."""
        if a.balance and b.balance and (a.solution is None or a.variables > 1):
            (sign, difference), (other_sign, other) = a.balance, b.balance
            if sign == other_sign and are_equal(difference, other):
                return True
        if a.solution is None or b.solution is None or not _have_one_subject(a, b):
            return False
        return self.same(a.solution, b.solution)

    def _same_collection(self, a: Collection, b: Collection) -> bool:
        if is_assignment(a) and is_assignment(b):
            ours, theirs = ({name_of(each): each for each in side.items} for side in (a, b))
            has_all = ours.keys() == theirs.keys()
            return has_all and all(self.same(ours[name], theirs[name]) for name in ours)
        is_list = [each.kind in (LIST, SET) and not is_assignment(each) for each in (a, b)]
        if all(is_list) and (a.kind == SET or not self._leeway.is_ordered):
            return self._same_members(a.items, b.items)
        for side, its_only in ((a, is_list[0]), (b, is_list[1])):
            if its_only and len(side.items) == 1:
                return self.same(*((side.items[0], b) if side is a else (a, side.items[0])))
        kinds_match = all(is_list) or _may_match(a.kind, b.kind, len(a.items))
        is_in_step = len(a.items) == len(b.items) and kinds_match
        return is_in_step and all(map(self.same, a.items, b.items))

    def _same_members(self, ours: Sequence[Value], theirs: Sequence[Value]) -> bool:
        """Each side looks first at its own place, so lists in one order cost little."""

        def has(items: Sequence[Value], place: int, is_it: Callable[[Value], bool]) -> bool:
            return any(map(is_it, chain(items[place:], items[:place])))

        return all(has(theirs, at, partial(self.same, x)) for at, x in enumerate(ours)) and all(
            has(ours, at, partial(self.same, b=y)) for at, y in enumerate(theirs)
        )


def _have_one_subject(a: Relation, b: Relation) -> bool:
    """A function or a length has many spellings, as in y, f(x) and |AB|. A letter has one."""
    if not (a.is_named and b.is_named):
        return a.subject is not None and a.subject == b.subject
    if name_of(a) == name_of(b):
        return True
    are_letters = all(each.subject and each.subject.kind == "symbol" for each in (a, b))
    initials = {str(name_of(each))[0].lower() for each in (a, b)}
    are_indexed = all("_" in str(name_of(each)) for each in (a, b))
    return not (are_letters and (len(initials) > 1 or are_indexed))


def _may_match(kind: str, other: str, length: int) -> bool:
    """The brackets of a pair matter, as it may be an interval."""
    kinds = {kind, other}
    if len(kinds) == 1 or kinds in ({LIST, "()"}, {MATRIX, "()"}, {MATRIX, "[]"}, {MATRIX, LIST}):
        return True
    return length != 2 and kinds <= {LIST, "()", "[]"}

"""What a tree stands for at a point: a number, a region, a collection or a statement."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from embedscore.metrics.correctness.maths import regions
from embedscore.metrics.correctness.maths.arithmetic import (
    POINTS,
    Number,
    Point,
    UndefinedError,
    evaluate,
    inexact,
    is_real,
    multiply,
)
from embedscore.metrics.correctness.maths.regions import Region
from embedscore.metrics.correctness.maths.rounding import Scalar, numeral_of, scalar_of
from embedscore.metrics.correctness.maths.trees import Node, outline, variables, walk

LIST, SET, MATRIX = "list", "set", "matrix"
_MIRRORED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤", "≠": "≠", "=": "="}


class Collection(NamedTuple):
    kind: str  # LIST, SET, MATRIX, or the two brackets of a tuple or an interval
    items: tuple["Value", ...]


class Balance(NamedTuple):
    """The difference of a relation's sides, scaled so that any multiple of it is the same."""

    sign: str
    difference: Number


class Relation(NamedTuple):
    """An equation or an inequality."""

    subject: Node | None  # what it is solved for
    solution: "Value | None"
    balance: Balance | None = None  # if it has two sides
    variables: int = 0
    is_named: bool = True  # whether its subject is one name, and no formula such as x + y


Value = Scalar | Region | Collection | Relation


def value_of(tree: Node, point: Point) -> Value:
    match tree.kind:
        case "∅":
            return regions.NOTHING
        case "ℝ":
            return regions.EVERYTHING
        case "group":
            return value_of(tree.parts[0], point)
        case "sequence" | "set":
            kind = SET if tree.kind == "set" else tree.detail or MATRIX
            return Collection(kind, _items(tree.parts, point, may_spread=kind == SET))
        case "list" | "or":
            return _listed(tree.kind, _items(tree.parts, point, may_spread=True))
        case "sets":
            return _combined(tree, point)
        case "relation":
            return _statement(tree, point)
        case "ratio" if len(tree.parts) > 2:
            first, *others = (evaluate(part, point) for part in tree.parts)
            shares = (Scalar(multiply(each, _inverse(first))) for each in others)
            return Collection("::", tuple(shares))
    terms = [abs(evaluate(part, point)) for part in tree.parts] if tree.kind == "sum" else []
    return scalar_of(
        tree, evaluate(tree, point), min(filter(None, terms), key=inexact, default=None)
    )


def whole_value(tree: Node, point: Point) -> Value:
    """A formula with "±" in it stands for two values."""
    items = _items([tree], point, may_spread=tree.kind not in ("list", "or", "set"))
    return items[0] if len(items) == 1 else Collection(LIST, items)


def has_two_signs(tree: Node) -> bool:
    return any(node.kind in ("±", "∓") for node in walk(tree))


def _items(parts: Sequence[Node], point: Point, may_spread: bool) -> tuple[Value, ...]:
    items: list[Value] = []
    for part in parts:
        # Every sign within it goes the same way, or each level would double the work.
        if may_spread and not point.is_spread and has_two_signs(part):
            items += (value_of(part, replace(point, sign=sign, is_spread=True)) for sign in (1, -1))
        else:
            items.append(value_of(part, point))
    return tuple(items)


def _listed(joiner: str, items: tuple[Value, ...]) -> Value:
    """Inequalities in one variable make one region. Otherwise it is a list."""
    statements = [each for each in items if isinstance(each, Relation)]
    subjects = {each.subject and outline(each.subject) for each in statements}
    solutions = [each.solution if isinstance(each, Relation) else each for each in items]
    has_region = len(subjects) < 2 and any(isinstance(each, Region) for each in solutions)
    parts = list(filter(None, map(as_region, filter(None, solutions)))) if has_region else []
    if len(parts) < len(items):
        return Collection(LIST, tuple(item for each in items for item in _spread(each)))
    region = regions.intersection(parts)
    if joiner == "or" or regions.same_region(region, regions.NOTHING):
        region = regions.union(parts)
    return Relation(statements[0].subject, region) if statements else region


def _spread(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Collection) and value.kind == LIST and not is_assignment(value):
        return value.items
    return (value,)


def is_assignment(value: Collection) -> bool:
    """Whether it gives each of several variables a value, as "x = 1, y = 2" does."""
    names = {name_of(each) for each in value.items}
    return value.kind == LIST and None not in names and len(names) == len(value.items) > 1


def name_of(value: Value) -> str | None:
    """Of what a statement is solved for. The roots x_1 and x_2 are both of x."""
    if not (isinstance(value, Relation) and value.subject):
        return None
    name = value.subject.detail if value.subject.kind == "symbol" else outline(value.subject)
    return "x" if name.startswith("x_") else str(name)


def as_region(value: Value) -> Region | None:
    match value:
        case Region():
            return value
        case Scalar(number):
            return regions.where("=", number)
        case Collection("()" | "[]" | "[)" | "(]" as brackets, [Scalar(low), Scalar(high)]):
            above = regions.where(">" if brackets[0] == "(" else "≥", low)
            below = regions.where("<" if brackets[1] == ")" else "≤", high)
            region = regions.intersection([above, below])
            return None if regions.same_region(region, regions.NOTHING) else region
        case Collection("set" | "list", items):
            parts = list(filter(None, map(as_region, items)))
            return regions.union(parts) if len(parts) == len(items) else None
    return None


def _combined(tree: Node, point: Point) -> Region:
    parts = [as_region(value_of(part, point)) for part in tree.parts]
    if None in parts:
        raise UndefinedError
    first, *others = filter(None, parts)
    added, kept = [first], []
    for sign, other in zip(tree.detail, others, strict=True):
        if sign == "∪":
            added.append(other)
        else:
            kept.append(other if sign == "∩" else regions.complement(other))
    return regions.intersection([regions.union(added), *kept])


def _statement(tree: Node, point: Point) -> Value:
    sides, signs = tree.parts, tree.detail
    count = len(variables(tree))
    if set(signs) <= {"=", "≈", "∈"}:
        is_reversed = not variables(sides[0]) and sides[-1].kind == "symbol"
        subject, *_, last = reversed(sides) if is_reversed else sides
        if signs[-1] == "≈" and not (variables(sides[-2]) or numeral_of(sides[-2])):
            last = sides[-2]  # the exact form
        solution = value_of(last, point)
        solution = (as_region(solution) or solution) if "∈" in signs else solution
        if not count:
            _check_holds(sides, signs, point)
            return solution
        is_named = _is_a_name(subject) and outline(subject) not in map(outline, walk(last))
        balance = _balance(tree, point)
        if is_named or (not variables(last) and len(variables(subject)) > 1):
            return Relation(subject, solution, balance, count, is_named)
        return _open(balance, count)
    places = [place for place, side in enumerate(sides) if side.kind == "symbol"]
    place = 1 if len(sides) == 3 else next(iter(places), None)
    if place is None or place not in places or len(sides) > 3 or not set(signs) <= set(_MIRRORED):
        return _open(_balance(tree, point), count)
    bounds = [(_MIRRORED[signs[0]], sides[0])] if place else []
    bounds += [(signs[place], sides[-1])] if place < len(signs) else []
    region = regions.intersection([regions.where(s, evaluate(side, point)) for s, side in bounds])
    return Relation(sides[place], region, _balance(tree, point), count)


def _check_holds(sides: Sequence[Node], signs: Sequence[str], point: Point) -> None:
    """ "41 = 42" offers both."""
    numerals = [evaluate(side, point) for side in sides if side.kind == "number"]
    if set(signs) == {"="} and len({each for each in numerals if each.denominator == 1}) > 1:
        raise UndefinedError


def _open(balance: Balance | None, count: int) -> Relation:
    if balance is None:
        raise UndefinedError
    return Relation(None, None, balance, count)


def _is_a_name(tree: Node) -> bool:
    """Such as x, f(x), (x, y), AB, |AB|, sin A, ΔH or dy/dx. But xy and sin x are formulas."""
    letters = "".join(sorted(name[0] for name in variables(tree)))
    if tree.kind == "product" and tree.parts[0].kind == "symbol":
        kinds = {part.kind for part in tree.parts}
        is_applied = tree.parts[-1].kind in ("group", "sequence") and len(tree.parts) == 2
        is_one_name = is_applied or not letters.islower() or tree.parts[0].detail == "d"
        return is_one_name and kinds <= {"symbol", "group", "sequence", "inverse"}
    if tree.kind == "call" and letters.isascii() and letters.islower():
        return False
    if tree.kind in ("call", "group", "sequence"):
        return all(map(_is_a_name, tree.parts))
    return tree.kind == "symbol"


def _balance(tree: Node, point: Point) -> Balance | None:
    sign = tree.detail[0]
    if len(tree.parts) != 2 or sign not in _MIRRORED:
        return None
    difference = Node("sum", (tree.parts[0], Node("-", (tree.parts[1],))))
    with suppress(UndefinedError):
        scale = evaluate(difference, replace(point, index=POINTS[1], centre=None))
        is_turned = is_real(scale) and scale.real < 0
        scaled = multiply(evaluate(difference, point), _inverse(scale))
        return Balance(_MIRRORED[sign] if is_turned else sign, scaled)
    return None


def _inverse(number: Number) -> Number:
    if not number:
        raise UndefinedError
    return 1 / number

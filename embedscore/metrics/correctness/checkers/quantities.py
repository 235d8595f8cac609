"""Numbers with units."""

import re
from fractions import Fraction
from typing import NamedTuple

from embedscore.metrics.correctness.checkers import units
from embedscore.metrics.correctness.maths.arithmetic import Point, UndefinedError, is_real
from embedscore.metrics.correctness.maths.numerals import Numeral, TooLargeError
from embedscore.metrics.correctness.maths.rounding import Leeway, Scalar, agree
from embedscore.metrics.correctness.maths.trees import Node
from embedscore.metrics.correctness.maths.values import Relation, whole_value

_LONGEST_SYMBOL = 4  # letters; case and a final "s" matter in one
_MEASURED = Leeway(is_measured=True)


class Quantity(NamedTuple):
    tree: Node
    unit: str


def have_one_unit(a: Quantity, b: Quantity) -> bool:
    """Whether their numbers can be compared as they stand. One may leave its unit out."""
    spellings = {each.unit.lower().rstrip("s") for each in (a, b)}
    are_words = all(re.fullmatch("[A-Za-z]?[a-z ]*|[A-Z ]+", each.unit) for each in (a, b))
    is_long = max(len(a.unit), len(b.unit)) > _LONGEST_SYMBOL
    is_plural = a.unit.removesuffix("s") == b.unit.removesuffix("s") and len(min(spellings)) > 2
    is_one_word = len(spellings) == 1 and are_words and (is_long or is_plural)
    return is_one_word or a.unit == b.unit or not (a.unit and b.unit)


def are_one_amount(a: Quantity, b: Quantity, leeway: Leeway = _MEASURED) -> bool | None:
    """None if either is no real number with a known unit."""
    first, second = _amount(a.tree), _amount(b.tree)
    if not (first and second):
        return None
    try:
        as_first = units.converted(second.value, b.unit, a.unit)
        as_second = units.converted(first.value, a.unit, b.unit)
    except LookupError:
        return None
    if as_first is None or as_second is None:
        return False
    return agree(first, Scalar(as_first), leeway) or agree(Scalar(as_second), second, leeway)


def _amount(tree: Node) -> Scalar | None:
    try:
        found = whole_value(tree, Point())
        value = found.solution if isinstance(found, Relation) else found
        if not (isinstance(value, Scalar) and is_real(value.value)):
            return None
        if isinstance(value.value, Fraction):
            return value
        return Scalar(Fraction(f"{float(value.value.real):.14e}"))
    except (UndefinedError, TooLargeError, ValueError, OverflowError):
        return None


def added(larger: Quantity, smaller: Quantity) -> Quantity | None:
    """Of one amount in two units, such as 5 feet 6 inches."""
    first, second = _amount(larger.tree), _amount(smaller.tree)
    if not (first and second) or have_one_unit(larger, smaller):
        return None
    try:
        rest = units.converted(second.value, smaller.unit, larger.unit)
    except LookupError:
        return None
    if rest is None or not 0 < rest < 1 or first.value.denominator > 1:
        return None
    return Quantity(Node("number", detail=Numeral(first.value + rest)), larger.unit)

"""Numbers with units."""

from fractions import Fraction
from typing import NamedTuple

from embedscore.metrics.correctness.checkers import units
from embedscore.metrics.correctness.maths.arithmetic import LOCK, Point, UndefinedError, is_real
from embedscore.metrics.correctness.maths.numerals import Numeral, TooLargeError
from embedscore.metrics.correctness.maths.rounding import Scalar, agree
from embedscore.metrics.correctness.maths.trees import Node
from embedscore.metrics.correctness.maths.values import Relation, whole_value

_LONGEST_SYMBOL = 3  # letters; case and a final "s" matter in one


class Quantity(NamedTuple):
    tree: Node
    unit: str


def have_one_unit(a: Quantity, b: Quantity) -> bool:
    """Whether their numbers can be compared as they stand. One may leave its unit out."""
    spellings = {each.unit.lower().rstrip("s") for each in (a, b)}
    is_one_word = len(spellings) == 1 and max(len(a.unit), len(b.unit)) > _LONGEST_SYMBOL
    return is_one_word or a.unit == b.unit or not (a.unit and b.unit)


def are_one_amount(a: Quantity, b: Quantity, may_round: bool = True) -> bool | None:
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
    return agree(first, Scalar(as_first), may_round) or agree(Scalar(as_second), second, may_round)


def _amount(tree: Node) -> Scalar | None:
    try:
        with LOCK.get():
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

"""When a decimal counts as another number, rounded."""

import math
from fractions import Fraction
from typing import NamedTuple

from embedscore.metrics.correctness.maths.arithmetic import Number, add, are_equal, multiply
from embedscore.metrics.correctness.maths.numerals import Numeral
from embedscore.metrics.correctness.maths.trees import Node, walk

_MAY_BE_CUT = 10_000  # from five digits, the last may have been cut and not rounded
_SHORT_IF_WRITTEN = 3  # places, up to which a decimal is taken to be exact
_SHORT = 6  # the same, for the decimal of a fraction


class Scalar(NamedTuple):
    value: Number
    written: Numeral | None = None  # if it was written as one numeral, however scaled
    least_term: Number | None = None  # the size of the smallest, if it is a sum
    is_measured: bool = False  # as one with a power of ten is, whose last digit is in doubt


class Leeway(NamedTuple):
    """How far an answer may lie from the reference."""

    may_round: bool = True
    tolerance: Fraction = Fraction(0)  # relative to the reference
    is_ordered: bool = True  # whether order and repeats count in a list
    is_measured: bool = False  # whether the values have units


def scalar_of(tree: Node, value: Number, least_term: Number | None = None) -> Scalar:
    written = numeral_of(tree)
    is_scientific = bool(written) and any(node.kind == "power" for node in walk(tree))
    is_scaled = written and written.value * 10**written.decimals != written.mantissa
    return Scalar(value, written, least_term, is_scientific or bool(is_scaled))


def numeral_of(tree: Node) -> Numeral | None:
    match tree:
        case Node("number", _, numeral):
            return None if numeral.mantissa is None else Numeral(*numeral)
        case Node("-" | "±" | "%" | "°" | "group", [inner]):
            return numeral_of(inner)
        case Node("product", [mantissa, Node("power", [Node("number", _, Numeral(value=10)), _])]):
            return numeral_of(mantissa)
    return None


def agree(expected: Scalar, found: Scalar, leeway: Leeway) -> bool:
    if are_equal(expected.value, found.value):
        return True
    if leeway.tolerance and abs(expected.value) < math.inf:
        allowed = multiply(abs(expected.value), leeway.tolerance)
        if add(allowed, -abs(add(found.value, -expected.value))) >= 0:
            return True
    return leeway.may_round and any(
        _may_be_rounded(other, short, leeway) and _rounds(short, other)
        for short, other in ((expected, found), (found, expected))
    )


def _may_be_rounded(exact: Scalar, short: Scalar, leeway: Leeway) -> bool:
    """Only a value that has no short decimal may be, and none of its terms may vanish."""
    if not (short.written and short.written.mantissa):
        return False
    last_place = abs(short.value) / short.written.mantissa
    if exact.least_term is not None and add(exact.least_term, -last_place) < 0:
        return False
    if leeway.is_measured or (exact.is_measured and short.is_measured):
        return True
    if not isinstance(exact.value, Fraction):
        return True
    if exact.written:
        return exact.written.decimals > _SHORT_IF_WRITTEN
    return bool((exact.value * 10**_SHORT).denominator != 1)


def _rounds(short: Scalar, other: Scalar) -> bool:
    """3.14 may be 3.1416, and 0.33 or 12.3 may be a fraction. But 0.25 is not 0.251."""
    written = short.written
    if not (written and written.decimals and written.mantissa):
        return False
    if other.written:
        has_enough_digits = written.mantissa >= (100 if written.decimals > 1 else 1000)
    else:
        has_enough_digits = written.mantissa >= (10 if written.decimals > 1 else 100)
    may_be_cut = written.mantissa >= _MAY_BE_CUT and not other.written
    error = abs(add(short.value, -other.value)) * written.mantissa * (1 if may_be_cut else 2)
    return has_enough_digits and bool(add(abs(short.value), -error) >= 0)

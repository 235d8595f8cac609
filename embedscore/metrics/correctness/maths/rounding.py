"""When a decimal counts as another number, rounded."""

from typing import NamedTuple

from embedscore.metrics.correctness.maths.arithmetic import Number, add, are_equal
from embedscore.metrics.correctness.maths.numerals import Numeral
from embedscore.metrics.correctness.maths.trees import Node

_MAY_BE_CUT = 10_000  # from five digits, the last may have been cut and not rounded


class Scalar(NamedTuple):
    value: Number
    written: Numeral | None = None  # if it was written as one numeral, however scaled


def numeral_of(tree: Node) -> Numeral | None:
    match tree:
        case Node("number", _, numeral):
            return None if numeral.mantissa is None else Numeral(*numeral)
        case Node("-" | "±" | "%" | "°" | "group", [inner]):
            return numeral_of(inner)
        case Node("product", [mantissa, Node("power", [Node("number", _, Numeral(value=10)), _])]):
            return numeral_of(mantissa)
    return None


def agree(a: Scalar, b: Scalar, may_round: bool) -> bool:
    return are_equal(a.value, b.value) or (may_round and (_rounds(a, b) or _rounds(b, a)))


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

"""The number that a formula has at a point: exact where it is rational, or else by mpmath.

Two formulas count as equal if they agree at several points. No step may make a number past a
fixed size, so the work is bounded with no clock, and a score is the same on a busy machine.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce
from typing import Any
from zlib import crc32

from embedscore.errors import needs_package
from embedscore.metrics.correctness.maths.budget import spend
from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.trees import Node
from embedscore.support.forks import per_thread, process_lock

Number = Any  # a Fraction, or one of mpmath's
MOST_BITS = 30_000  # of one number: 2024! has 19,300
_MOST_WORK = 400_000  # bits of all the numbers that one formula makes at one point
_MOST_FACTORIAL = 3000
_DIGITS = 60
_NOISE = 1e-45  # relative to what a result was made from
_TRIGONOMETRY = ("sin", "cos", "tan", "cot", "sec", "csc")
FUNCTIONS = {
    **{name: name for name in (*_TRIGONOMETRY, "sinh", "cosh", "tanh", "exp", "ln")},
    **{f"{arc}{name}": f"a{name}" for name in _TRIGONOMETRY for arc in ("a", "arc")},
    **dict.fromkeys(("sqrt", "log", "lg", "abs", "floor", "ceil", "min", "max"), ""),
}
# The range of the variables at each point. At the last, each has a sign of its own.
_RANGES = ((0.1, 0.9), (1.1, 3), (3, 12), (-3, -0.2), (0.05, 0.45), (-5, 5))
POINTS = range(len(_RANGES))
_WHOLE = "nkm"  # variables that stand for whole numbers

_LOST = 1e-40  # a term so much smaller than another would vanish beside it
# Each thread has a context of its own, but mpmath's constants and its gamma function are shared.
_SHARED = process_lock()
_threads = per_thread()


class UndefinedError(Exception):
    """The formula has no number at this point."""


def mp() -> Any:
    if not hasattr(_threads, "context"):
        with _SHARED.get():
            _threads.context = _mpmath().MPContext()
        _threads.context.dps = _DIGITS
    return _threads.context


@cache
def _mpmath() -> Any:
    """With its constants computed so far that no thread has to extend them."""
    with needs_package("mpmath", "Checking a formula"):
        import mpmath
    for constant in (mpmath.libmp.pi_fixed, mpmath.libmp.ln2_fixed, mpmath.libmp.e_fixed):
        constant(2000)
    return mpmath


@dataclass
class Point:
    index: int = 0
    scales: bool = True  # whether "%" is a hundredth, a degree in radians, and "log" natural
    centre: Fraction | None = None  # what the variables lie near, in place of the index's range
    sign: int = 1  # of "±"
    is_spread: bool = False  # whether that sign is being tried both ways
    work: int = 0

    def value_of(self, name: str) -> Number:
        if name in ("π", "e", "i"):
            return {"π": +mp().pi, "e": +mp().e, "i": mp().j}[name]
        chance = crc32(f"{self.index} {name} {crc32(name.encode()) ** 2}".encode())
        if self.centre is not None:
            near = self.centre * (-1 if self.index % 3 == 2 and chance & 8 else 1)
            near += chance % 3 * (self.index % 3 == 1)
            return Fraction(round(near)) if name in _WHOLE else near
        if name in _WHOLE:
            return Fraction(2 + 3 * self.index + chance % 13)
        low, high = _RANGES[self.index]
        return Fraction(round(9973 * (low + (high - low) * (chance % 7919) / 7919)) or 1, 9973)


def evaluate(tree: Node, point: Point) -> Number:
    try:
        number = _step(tree, [evaluate(part, point) for part in tree.parts], point)
    except (ArithmeticError, ValueError, TypeError) as error:
        raise UndefinedError from error
    return _counted(number, point)


def _step(tree: Node, parts: list[Number], point: Point) -> Number:
    match tree.kind:
        case "number":
            return tree.detail.value
        case "symbol":
            return point.value_of(tree.detail)
        case "∞":
            return mp().inf
        case "group":
            return parts[0]
        case "sum":
            return reduce(lambda a, b: _counted(_whole_sum(a, b), point), parts)
        case "product":
            return reduce(lambda a, b: _counted(multiply(a, b), point), parts)
        case "ratio" if len(parts) == 2:
            return multiply(parts[0], 1 / parts[1])
        case "inverse":
            return 1 / parts[0]
        case "-" | "±" | "∓":
            return parts[0] * {"-": -1, "±": point.sign, "∓": -point.sign}[tree.kind]
        case "%":
            return parts[0] / 100 if point.scales else parts[0]
        case "°":
            return multiply(parts[0], mp().pi / 180) if point.scales else parts[0]
        case "!":
            return _factorial(parts[0])
        case "power":
            return _power(*parts)
        case "call":
            is_common = tree.detail == "log" and not point.scales
            return _call("lg" if is_common else tree.detail, parts)
    raise UndefinedError


def _counted(number: Number, point: Point) -> Number:
    bits = _bits(number)
    point.work += bits
    spend((1 if isinstance(number, Fraction) else 4) + bits // 100)
    if bits > MOST_BITS or point.work > _MOST_WORK:
        raise TooLargeError
    return number


def _bits(number: Number) -> int:
    if isinstance(number, Fraction):
        return max(number.numerator.bit_length(), number.denominator.bit_length())
    if mp().isnan(number):
        raise UndefinedError
    parts = (each for each in (number.real, number.imag) if each and not mp().isinf(each))
    return max((abs(int(mp().mag(each))) for each in parts), default=0)


def inexact(number: Number) -> Number:
    is_exact = isinstance(number, Fraction)
    return mp().mpf(number.numerator) / number.denominator if is_exact else number


def add(a: Number, b: Number) -> Number:
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return a + b
    a, b = inexact(a), inexact(b)
    return _denoised(a + b, abs(a))


def _whole_sum(a: Number, b: Number) -> Number:
    """Or e^200 + 1 would pass for e^200."""
    if not (isinstance(a, Fraction) and isinstance(b, Fraction)):
        small, large = sorted(abs(inexact(each)) for each in (a, b))
        if 0 < small < _LOST * large < math.inf:
            raise UndefinedError
    return add(a, b)


def multiply(a: Number, b: Number) -> Number:
    is_exact = isinstance(a, Fraction) and isinstance(b, Fraction)
    return a * b if is_exact else inexact(a) * inexact(b)


def are_equal(a: Number, b: Number) -> bool:
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return a == b
    return bool(inexact(a) == inexact(b) or add(a, -b) == 0)


def is_real(number: Number) -> bool:
    return bool(abs(number.imag) <= _NOISE * abs(number.real)) if number.imag else True


def _denoised(result: Number, size: Number) -> Number:
    """So that sin(π) is 0, and 1/2^99 is not."""
    return Fraction(0) if abs(result) < _NOISE * size < math.inf else result


def _power(base: Number, exponent: Number) -> Number:
    is_exact = isinstance(exponent, Fraction)
    if isinstance(base, Fraction) and is_exact and exponent.denominator == 1:
        if abs(exponent) * (_bits(base) - 1) > MOST_BITS:
            raise TooLargeError
        return base**exponent.numerator
    if abs(exponent) > MOST_BITS:
        raise TooLargeError
    if is_exact and exponent.denominator % 2 and is_real(base) and base.real < 0:  # a real root
        return (-1) ** (exponent.numerator % 2) * mp().power(-inexact(base), inexact(exponent))
    spend(12)
    return mp().power(inexact(base), inexact(exponent))


def _factorial(number: Number) -> Number:
    if abs(number) > _MOST_FACTORIAL:
        raise TooLargeError
    if isinstance(number, Fraction) and number.denominator == 1:
        return Fraction(math.factorial(number.numerator))
    spend(300)
    with _SHARED.get():
        return mp().factorial(inexact(number))


def _call(name: str, arguments: list[Number]) -> Number:
    spend(8)
    match name, arguments:
        case "sqrt", [number, *degree]:
            return _power(number, 1 / degree[0] if degree else Fraction(1, 2))
        case "binomial", [top, bottom]:
            rest = add(top, -bottom)
            return multiply(_factorial(top), 1 / multiply(_factorial(bottom), _factorial(rest)))
        case "abs", [number]:
            return abs(number)
        case "min" | "max", _:
            return {"min": min, "max": max}[name](arguments, key=inexact)
        case "floor" | "ceil", [number]:
            return _rounded(number, name)
        case "log" | "lg", [number, *base]:
            usual = [Fraction(10)] if name == "lg" else []
            return _denoised(mp().log(*map(inexact, [number, *(base or usual)])), 1)
        case _, [number] if FUNCTIONS.get(name):
            if name != "ln" and abs(number) > MOST_BITS:
                raise TooLargeError
            result = getattr(mp(), FUNCTIONS[name])(inexact(number))
            return _denoised(result, abs(inexact(number))) if name in _TRIGONOMETRY else result
    raise UndefinedError


def _rounded(number: Number, name: str) -> Fraction:
    if isinstance(number, Fraction):
        return Fraction(getattr(math, name)(number))
    nearest = mp().nint(number)
    return Fraction(int(nearest if are_equal(nearest, number) else getattr(mp(), name)(number)))

"""Converts between units, with Pint. Only names reach it, and never a text to evaluate."""

import re
from fractions import Fraction
from functools import cache
from typing import Any

from embedscore.errors import needs_package
from embedscore.metrics.correctness.maths.arithmetic import LOCK
from embedscore.text.languages.detection import ANY_LANGUAGE

_FACTOR = re.compile(
    r"(?P<over>/)? ?(?:(?P<before>square|sq\.?|cubic) )?"
    r"(?P<name>(?:°|degrees? )? ?[^\W\d]+|[$€£¥])"
    r"(?: ?\^\{?(?P<power>-?\d)\}?| (?P<after>squared|cubed))?"
)
_POWERS = {"square": 2, "sq": 2, "sq.": 2, "squared": 2, "cubic": 3, "cubed": 3}
_MONEY = ("dollar = [dollars]", "euro = [euros]", "cent = dollar / 100")


def converted(amount: Fraction, unit: str, wanted: str) -> Fraction | None:
    """None if the two measure different things. Raises LookupError if either is no unit."""
    try:
        with LOCK.get():
            given, target = _unit(unit), _unit(wanted)
            if given.dimensionality != target.dimensionality:
                return None
            return Fraction(_registry().Quantity(amount, given).to(target).magnitude)
    except (TypeError, ArithmeticError, ValueError) as error:  # as for °C with a prefix
        raise LookupError(unit) from error


def _unit(text: str) -> Any:
    powers: dict[str, int] = {}
    for found in _FACTOR.finditer(text.replace(" per ", "/")):
        power = int(found["power"] or _POWERS.get(found["before"] or found["after"], 1))
        name = _name(found["name"].strip())
        powers[name] = powers.get(name, 0) + (-power if found["over"] else power)
    return _registry().Unit(_registry().UnitsContainer(powers))


def _name(word: str) -> str:
    """Pint also reads "cats" as centi-ats, so a symbol with a plural is no unit."""
    known = (name for words, name in ANY_LANGUAGE.units.items() if re.fullmatch(words, word, re.I))
    for spelling in (*known, word, word.lower()):
        for prefix, name, _ in _registry().parse_unit_name(spelling):
            if not (prefix and spelling.endswith("s") and 3 < len(spelling) < 7):
                return str(_registry().get_name(prefix + name))
    raise LookupError(word)


@cache
def _registry() -> Any:
    with needs_package("pint", "Comparing units"):
        import pint
    registry: Any = pint.UnitRegistry(non_int_type=Fraction, on_redefinition="ignore")
    for definition in _MONEY:
        registry.define(definition)
    return registry

"""Converts between units, with Pint. Only names reach it, and never a text to evaluate."""

import re
from fractions import Fraction
from functools import cache
from typing import Any

from embedscore.errors import needs_package
from embedscore.support.forks import process_lock
from embedscore.text.languages.detection import ANY_LANGUAGE

_FACTOR = re.compile(
    r"(?P<over>/)? ?(?:(?P<before>square|sq\.?|cubic) )?"
    r"(?P<name>(?:°|degrees? )? ?[^\W\d]+|[$€£¥])"
    r"(?: ?\^\{?(?P<power>-?\d)\}?| (?P<after>squared|cubed))?"
)
_POWERS = {"square": 2, "sq": 2, "sq.": 2, "squared": 2, "cubic": 3, "cubed": 3}
_OURS = (
    *("dollar = [dollars]", "euro = [euros]", "cent = dollar / 100"),
    *("common_month = 365 / 12 * day", "international_acre = 43560 * foot ** 2"),
)
# Pint's year has 365.25 days, and its acre is the surveyors'.
_MEANT = {"year": "common_year", "month": "common_month", "acre": "international_acre"}
_MEANT |= {"millimeter_Hg": "torr"}
# Pint would read these as a count of yarn, as milliseconds and as barns.
_SPELT_OUT = {
    r"\b([kM]?N)([ms])\b": r"\1*\2",
    r"\b([ck]?m)(s|h) ?(?=\^\{?-)": r"\1*\2",
    r"\b([kKMGT]i?)([bB])(?:ps\b)": r"\1\2/s",
    r"\bK(?=[bB]\b)": "k",
    r"\b([kMGT]i?)b\b": r"\1bit",
}
_DEGREES = {"C": "°C", "F": "°F"}
_PINT = process_lock()  # its registry changes as it meets units


def converted(amount: Fraction, unit: str, wanted: str) -> Fraction | None:
    """None if the two measure different things. Raises LookupError if either is no unit."""
    try:
        with _PINT.get():
            given, target = _units(unit, wanted)
            if given.dimensionality != target.dimensionality:
                return None
            return Fraction(_registry().Quantity(amount, given).to(target).magnitude)
    except (TypeError, ArithmeticError, ValueError) as error:  # as for °C with a prefix
        raise LookupError(unit) from error


def _units(*texts: str) -> list[Any]:
    """A bare C is Celsius beside a temperature, and a hertz is a whole turn beside an angle."""
    units = list(map(_unit, texts))
    if set(texts) == set(_DEGREES) or any("[temperature]" in e.dimensionality for e in units):
        units = [_unit(_DEGREES.get(text, text)) for text in texts]
    roots = (_registry().Quantity(1, each).to_root_units().unit_items() for each in units)
    if any("radian" in dict(each) for each in roots):
        units = [each * _registry().turn if "hertz" in str(each) else each for each in units]
    return units


def _unit(text: str) -> Any:
    for short, spelt_out in _SPELT_OUT.items():
        text = re.sub(short, spelt_out, text)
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
                found = str(_registry().get_name(prefix + name))
                return _MEANT.get(found, found)
    raise LookupError(word)


@cache
def _registry() -> Any:
    with needs_package("pint", "Comparing units"):
        import pint
    registry: Any = pint.UnitRegistry(non_int_type=Fraction, on_redefinition="ignore")
    for definition in _OURS:
        registry.define(definition)
    return registry

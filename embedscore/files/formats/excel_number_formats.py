"""A cell's value as a spreadsheet shows it, under its number format (ECMA-376, 18.8.31)."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|E[+-]|.', re.IGNORECASE | re.DOTALL)
_PADDING = {"0": "0", "#": "", "?": " "}  # each digit placeholder, where it has no digit
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)

Section = tuple[str, ...]


def show_text(text: str, code: str) -> str:
    *_, last = sections = _sections(code)
    if "@" not in last and len(sections) < 4:
        return text
    return "".join(text if token == "@" else _literal(token) for token in last)


def show_number(value: float, code: str) -> str | None:
    """None under a format with a condition, a fraction or an unusual exponent."""
    number = Decimal(f"{value:.15g}")  # a spreadsheet keeps 15 digits
    sections = [section for section in _sections(code)[:3] if "@" not in section] or [("General",)]
    if any(re.match(r"\[[<>=]", token) for section in sections for token in section):
        return None
    index = 1 if number < 0 else 2 if number == 0 else 0
    has_own_section = index < len(sections)
    shown = _unsigned(abs(number), sections[index if has_own_section else 0])
    if shown and number < 0 and not has_own_section and re.search("[1-9]", shown):
        return f"-{shown}"
    return shown


@lru_cache(maxsize=256)
def _sections(code: str) -> list[Section]:
    """For positive numbers, negative ones, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return list(map(tuple, sections))


def _literal(token: str) -> str:
    if len(token) == 1:
        return token
    if token[0] == "[":  # a currency, or else a colour or a locale
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return {'"': token[1:-1], "\\": token[1], "_": " "}.get(token[0], "")


def _unsigned(number: Decimal, tokens: Section) -> str | None:
    places = [index for index, token in enumerate(tokens) if token in _PADDING]
    if not places:
        return "".join(_general(number) if t.title() == "General" else _literal(t) for t in tokens)
    if "/" in tokens[places[0] : places[-1] + 2]:
        return None
    for index, token in enumerate(tokens):
        if token.upper() in ("E+", "E-"):
            return _scientific(number, tokens[:index], token, tokens[index + 1 :])
    # A comma between digits groups thousands. One after the last digit divides by a thousand.
    is_grouped = "," in tokens[places[0] : places[-1]]
    number = number.scaleb(2 * tokens.count("%") - 3 * tokens[places[-1] :].count(","))
    return _fixed(number, tuple(token for token in tokens if token != ","), is_grouped)


def _general(number: Decimal) -> str:
    is_plain = not number or -9 <= number.adjusted() <= 20
    return format(number.normalize(), "f" if is_plain else "E")


def _scientific(number: Decimal, mantissa: Section, mark: str, exponent: Section) -> str | None:
    whole, fraction = _at_point(mantissa)
    if _digit_count(whole) != 1:
        return None
    rounded = Context(prec=1 + _digit_count(fraction), rounding=ROUND_HALF_UP).plus(number)
    power = rounded.adjusted() if rounded else 0
    sign = "-" if power < 0 else mark[1].replace("-", "")
    digits = _fixed(rounded.scaleb(-power), mantissa)
    return f"{digits}{mark[0]}{sign}{_fixed(Decimal(abs(power)), exponent)}"


def _fixed(number: Decimal, tokens: Section, is_grouped: bool = False) -> str:
    whole, fraction = _at_point(tokens)
    rounded = _ROUNDING.quantize(number, Decimal(1).scaleb(-_digit_count(fraction)))
    before, _, after = f"{rounded:f}".partition(".")
    shown = _fill_leftward(whole, before.lstrip("0"))
    if is_grouped:
        shown = re.sub(r"\d+", lambda run: _grouped(run[0]), shown, count=1)
    if "." not in tokens:
        return shown
    digits = iter(after.rstrip("0"))
    parts = (next(digits, _PADDING[t]) if t in _PADDING else _literal(t) for t in fraction)
    return f"{shown}.{''.join(parts)}"


def _fill_leftward(tokens: Section, digits: str) -> str:
    """The first placeholder takes all the digits that are left over."""
    parts = []
    left = _digit_count(tokens)
    for token in reversed(tokens):
        if token not in _PADDING:
            parts.append(_literal(token))
            continue
        left -= 1
        cut = len(digits) - 1 if left else 0
        parts.append(digits[cut:] or _PADDING[token])
        digits = digits[:cut]
    return "".join(reversed(parts)) + digits


def _grouped(digits: str) -> str:
    return re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits)


def _at_point(tokens: Section) -> tuple[Section, Section]:
    point = tokens.index(".") if "." in tokens else len(tokens)
    return tokens[:point], tokens[point + 1 :]


def _digit_count(tokens: Section) -> int:
    return sum(token in _PADDING for token in tokens)

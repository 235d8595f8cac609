"""Cuts a plain text into tokens, and tells the formulas in it from its words."""

import re
from collections.abc import Iterator, Set
from functools import cache
from typing import NamedTuple

from embedscore.metrics.correctness.maths.arithmetic import FUNCTIONS
from embedscore.metrics.correctness.maths.numerals import Numeral, Style, in_digits, in_words
from embedscore.text.languages.language import LETTER, Language, whole

NUMBER, SYMBOL, FUNCTION, WORD, UNIT = "number", "symbol", "function", "word", "unit"
OPENING = ("(", "[", "{", "\\{", "⌊", "⌈", "begin")
CLOSING = (")", "]", "}", "\\}", "⌋", "⌉", "end")
_PIECE = re.compile(
    r"(?P<digits>[0-9]|(?<![\w.])\.[0-9])|\\(?P<edge>begin|end)\{\w+\}(?:\{[lcr]+\})?"
    r"|\\(?P<command>[a-zA-Z]+)|(?P<letters>[A-Za-zÀ-ÖØ-öø-ÿœ]+(?:'[a-z]+)?)|\\?\S"
)
_SIGNS = {*"+-*/^_=<>≤≥≠≈±∓∪∩∖∈!%°:;,|&∞∅ℝ…", "\\\\", *OPENING, *CLOSING}
_NAMES = {"pi": "π", "inf": "∞", "infinity": "∞", "oo": "∞", "U": "∪"}
_GREEK = {
    **{"alpha": "α", "beta": "β", "gamma": "γ", "delta": "δ", "epsilon": "ε", "theta": "θ"},
    **{"lambda": "λ", "mu": "μ", "rho": "ρ", "sigma": "σ", "tau": "τ", "omega": "ω"},
    **{"phi": "φ", "varphi": "φ", "varepsilon": "ε", "vartheta": "θ", "eta": "η", "kappa": "κ"},
    **{"nu": "ν", "xi": "ξ", "chi": "χ", "psi": "ψ", "zeta": "ζ", "hbar": "ħ", "ell": "ℓ"},
    **{"Gamma": "Γ", "Delta": "Δ", "Theta": "Θ", "Lambda": "Λ", "Phi": "Φ", "Psi": "Ψ"},
    **{"Sigma": "Σ", "partial": "∂", "nabla": "∇"},
}
_UNIT_LETTERS = "mgshlLNJVWKAΩÅ"
_UNIT_PART = r"(?:°? ?(?:[一-鿿]+|[^\W\d_π一-鿿]+)(?: ?\^\{?-?\d\}?)?)"
_UNIT = re.compile(
    rf" ?((?:(?:square|sq\.?|cubic|degrees?) )?{_UNIT_PART}"
    rf"(?:(?: ?[/*] ?| per | (?=\w+ ?\^)|(?<=N) (?=[ms]\b)){_UNIT_PART}){{0,4}}"
    r"(?: squared| cubed| [CF]\b)?)"
)
_LABEL = re.compile(r"\{ ?([A-Za-z]{2,12}) ?\}")
_PRIMES = re.compile("'{1,3}(?![a-z])")
_TIMES = re.compile(r" [xX] [$€£]?\d")
_MORE_MATHS = re.compile(r" ?(?:[+*/^_\\π]|-\s?[\d(\\]|- )|[(\d]")


class Token(NamedTuple):
    kind: str  # a sign is its own kind
    text: str
    start: int
    end: int
    numeral: Numeral | None = None


class Context(NamedTuple):
    language: Language
    style: Style = Style()
    symbols: Set[str] = frozenset()  # letters that are known to be variables


def tokenize(text: str, context: Context) -> list[Token]:
    tokens: list[Token] = []
    place = depth = 0
    while found := _PIECE.search(text, place):
        last = tokens[-1] if tokens else Token(WORD, "", 0, 0)
        is_listed = depth > 0 and not re.match(r"[\d,]+ [a-z]{2}", text[found.start() :][:30])
        style = context.style._replace(comma_separates=True) if is_listed else context.style
        read = _phrase(text, found, last, context) or list(_plain(text, found, context, style))
        tokens += read
        place = read[-1].end
        depth += (read[0].kind in ("(", "[", "\\{")) - (read[0].kind in (")", "]", "\\}"))
        depth = 0 if read[0].kind == WORD else max(depth, 0)
    return tokens


def _phrase(text: str, found: re.Match[str], last: Token, context: Context) -> list[Token]:
    """One that a language's record knows, or a unit."""
    start = found.start()
    if last.kind in (NUMBER, UNIT, ")", "%") and _TIMES.match(text, last.end):
        return [Token("*", found[0], start, found.end())]
    if last.kind == "_" and (label := _LABEL.match(text, start)):  # as in v_{max}
        return [Token(SYMBOL, label[1], start, label.end())]
    if last.kind == SYMBOL and (primes := _PRIMES.match(text, last.end)):
        return [Token("_", "", start, start), Token(SYMBOL, primes[0], start, primes.end())]
    is_chinese = "\u4e00" <= found[0] <= "\u9fff"
    if found["letters"] or is_chinese:
        if spelt := in_words(text, start, context.language):
            return [Token(NUMBER, "", start, spelt[1], spelt[0])]
        for kind, pattern in _joining_words(context.language):
            if word := pattern.match(text, start):
                return [Token(kind, word[0], start, word.end())]
    if last.kind in (NUMBER, "}", ")") or last.text == "π":
        unit = _UNIT.match(text, last.end)
        if unit and _is_unit(unit, context):
            return [Token(UNIT, unit[1].strip(), unit.start(1), unit.end())]
    return []


@cache
def _joining_words(language: Language) -> list[tuple[str, re.Pattern[str]]]:
    words = {
        "∅": language.empty_set,
        "or": language.or_,
        "and": language.and_,
        "-": language.minus,
        "%": language.percent,
        "°": "degrees?(?! [CcFf])",
    }
    return [(kind, whole(each)) for kind, each in words.items()]


def _is_unit(unit: re.Match[str], context: Context) -> bool:
    name = re.split(r"[ /*^]", unit[1].strip())[0]
    language = context.language
    if name in ("min", "sec", "in"):
        return not re.match(r" ?[\w({\\]", unit.string[unit.end() :])
    if name in FUNCTIONS or name in _NAMES or set(name) <= context.symbols:
        return False
    if unit[1].split()[-1].partition("^")[0] in context.symbols:
        return False
    if name != "A" and whole(f"{language.small_words}|{language.qualifiers}|not").fullmatch(name):
        return False
    if name.startswith("°"):
        return unit[1].lstrip("° ") in ("C", "F")
    if _MORE_MATHS.match(unit.string, unit.end()) and len(name) < 4 and name.isascii():
        return False
    if len(name) == 1:
        return name in _UNIT_LETTERS or "\u4e00" <= name <= "\u9fff" or "/" in unit[1]
    return unit[0].startswith(" ") or not set(name) <= set("abcxyz")


def _plain(text: str, found: re.Match[str], context: Context, style: Style) -> Iterator[Token]:
    start, end = found.span()
    name = found["command"] or found["letters"] or found[0]
    name = _NAMES.get(name, name) if name != "U" or text[end : end + 2].strip() in "([" else name
    if found["digits"]:
        numeral, end = in_digits(text, start, style, context.language)
        yield Token(NUMBER, text[start:end], start, end, numeral)
    elif found["edge"]:
        yield Token(found["edge"], found[0], start, end)
    elif name in FUNCTIONS or (found["command"] and name in ("frac", "binom")):
        yield Token(FUNCTION, name, start, end)
    elif name in _SIGNS and not (found["letters"] and name in ("begin", "end")):
        yield Token(name, name, start, end)
    elif found["command"] and name not in _GREEK:
        yield Token("unknown", name, start, end)
    elif found["command"] or "α" <= name <= "ω" or name in (*_GREEK.values(), "Ω"):
        yield Token(SYMBOL, _GREEK.get(name, name), start, end)
    elif found["letters"] and not _is_word(text, found, context):
        yield from (Token(SYMBOL, text[at], at, at + 1) for at in range(start, end))
    else:
        yield Token("money" if name in "$€£¥" else WORD, name, start, end)


def _is_word(text: str, found: re.Match[str], context: Context) -> bool:
    """And not a variable, or a product of several."""
    letters = found[0]
    before, after = text[: found.start()][-2:], text[found.end() :][:3]
    is_small_word = whole(context.language.small_words).fullmatch(letters)
    if len(letters) == 1 and letters.isascii():
        return letters not in context.symbols - {"a", "A"} and bool(
            is_small_word and re.match(f"(?i) (?:[{LETTER}]{{2}}|a |\\d)", after)
        )
    if len(letters) > 4 or not (letters.isascii() and letters.isalpha()):
        return True
    if re.search(r"[\d{^/*+]$", before) or re.match(r"[\^_}/*+]| ?=", after):
        return len(letters) == 4 and not set(letters) <= context.symbols | set("abcdxyz")
    if is_small_word:
        return True
    is_by_a_sign = re.search(r"[-+*/=] ?$", before) or re.match(" ?[+*/]| -", after)
    return not (set(letters) <= context.symbols or (is_by_a_sign and len(letters) == 2))

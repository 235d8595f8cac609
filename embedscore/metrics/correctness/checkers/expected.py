"""A reference that is one formula."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from embedscore.metrics.correctness.checkers.arrangement import (
    asked_side,
    in_asked_order,
    is_ordered,
    scale_asked_for,
)
from embedscore.metrics.correctness.checkers.base import Problem
from embedscore.metrics.correctness.maths.formulas import Formula, find_formulas
from embedscore.metrics.correctness.maths.numerals import Numeral, Style, TooLargeError
from embedscore.metrics.correctness.maths.rounding import Leeway, numeral_of
from embedscore.metrics.correctness.maths.tokens import Context
from embedscore.metrics.correctness.maths.trees import Node, variables, walk
from embedscore.text.languages.language import Language, whole

# A range, a score, a decade, a code or a season.
_NO_FORMULA = re.compile(r"\d+(?: ?- ?\d+)+|\d+0'?s|0\d{3,}|\d+(?:/\d+){2,}|(?:19|20)\d\d/\d\d")
_IN_TWO_UNITS = re.compile(r"\d+ ?[a-z]+ \d+ ?[a-z]+")
_MATHS = re.compile(r"[\d\\^_+=<>≤≥π∞∅ℝ(|]|\b[a-z] ?[-/] ?[a-z]\b")
_LONE_LETTER = re.compile(r"(?<![\w\\'/])(?<![\d°π}] )(?<!°)[A-Za-z](?![A-Za-z'])")
_FEW_LETTERS = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{1,3}(?![A-Za-z])")
_FINAL_UNIT = re.compile(r"(?<=[\d}π] )[A-Za-z]+(?:/\w+)?(?: ?\^\{?-?\d\}?)?$")
_SCALES = "thousand|[mb]illion|trillion"
_OF_A_NUMBER = {"number", "-", "%", "°", "group"}
_OF_A_LIST = {"list", "or", "set", "sequence", "sets", "±", "∓"}


class Expected(NamedTuple):
    tree: Node
    unit: str
    style: Style  # in which a candidate is read
    is_list: bool  # or anything else that may have commas or an "or"
    problem: Problem
    units: tuple[str, ...] = ()  # of a list's items

    @property
    def leeway(self) -> Leeway:
        return _leeway(self.tree, self.problem, bool(self.unit or self.units))

    @property
    def kind(self) -> str:
        others = sorted(node.kind for node in walk(self.tree) if node.kind not in _OF_A_NUMBER)
        if self.unit and not variables(self.tree):
            return "quantity"
        is_number = others in ([], ["inverse", "product"], ["inverse", "product", "sum"])
        return "number" if is_number else "expression"

    def context(self, language: Language, text: str) -> Context:
        symbols = {name[0] for name in variables(self.tree)}
        return Context(language, self.style, symbols and symbols | {*_LONE_LETTER.findall(text)})


def readings_of(problem: Problem) -> list[Expected]:
    """The likeliest first. "3,5" may be a decimal or a list."""
    is_a_name = _NO_FORMULA.fullmatch(problem.reference) or _IN_TWO_UNITS.fullmatch(
        problem.reference
    )
    if is_a_name and not problem.is_forced:
        return []
    styles = [Style()]
    styles += [Style(comma_is_decimal=True)] if problem.language.has_decimal_comma else []
    styles += [Style(comma_separates=True)] if re.search(r"\d,\d", problem.reference) else []
    readings = [each for style in styles if (each := _read(problem, style))]
    if readings and not readings[0].is_list:  # then a candidate's "5,3" is another decimal
        readings = [e._replace(style=e.style._replace(comma_separates=False)) for e in readings]
    return [*readings, *_as_asked(readings[0])] if readings else []


def _as_asked(expected: Expected) -> Iterator[Expected]:
    """What the question makes it mean as well."""
    problem = expected.problem
    context = expected.context(problem.language, problem.question[-2000:])
    if side := asked_side(expected.tree, problem.question, context):
        yield expected._replace(tree=side)
    scale = scale_asked_for(problem)
    if scale > 1 and numeral_of(expected.tree) and not whole(_SCALES).search(problem.reference):
        factor = Node("number", detail=Numeral(Fraction(scale)))
        yield expected._replace(tree=Node("product", (expected.tree, factor)))


@lru_cache(256)
def _leeway(tree: Node, problem: Problem, is_measured: bool) -> Leeway:
    is_decimal = any(e.kind == "number" and e.detail.decimals for e in walk(tree))
    is_rounded = is_decimal and whole(problem.language.asks_for_rounding).search(problem.question)
    is_in_order = tree.kind == "number" or is_ordered(tree, problem)
    return Leeway(not is_rounded, problem.tolerance, is_in_order, is_measured)


def _read(problem: Problem, style: Style) -> Expected | None:
    text = problem.reference
    try:
        found = find_formulas(
            text, Context(problem.language, style, _symbols(problem)), keeps_lists=True
        )
    except TooLargeError:
        return None
    if len(found) != 1 or not (tree := found[0].tree) or not _is_all_of(problem, found[0]):
        return None
    tree = in_asked_order(tree, problem.question, keeps_its_own=True)
    signs = {sign for node in walk(tree) if node.kind == "relation" for sign in node.detail}
    if signs - {"=", "≈"} or any(node.kind in _OF_A_LIST for node in walk(tree)):
        style = style._replace(comma_separates="," in text or tree.kind in _OF_A_LIST)
        return Expected(tree, "", style, True, problem, found[0].units)
    return Expected(tree, found[0].unit, style, False, problem)


def _symbols(problem: Problem) -> set[str]:
    """The letters that are variables, and so no units."""
    if not re.search("[A-Za-z]", problem.reference):
        return set()
    symbols = set(_LONE_LETTER.findall(problem.question[-2000:]))
    if re.search(r"[\\^=+*]", problem.reference):
        symbols.update(*_FEW_LETTERS.findall(_FINAL_UNIT.sub("", problem.reference)))
    return symbols


def _is_all_of(problem: Problem, formula: Formula) -> bool:
    text = problem.reference
    before, after = text[: formula.start], text[formula.end_of_unit :].strip(" ,(")
    if before.strip(" $€£¥≈=") or (after and not whole(problem.language.qualifiers).match(after)):
        return False
    if problem.is_forced:
        return True
    if formula.is_in_words:
        return not formula.unit[:1].isupper()  # a title, such as "One Direction"
    return bool(_MATHS.search(text)) and (not formula.is_a_name or text == "π")

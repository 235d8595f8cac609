"""Numbers, quantities and expressions, which one parser reads."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise

from embedscore.metrics.correctness.checkers.arrangement import in_asked_order
from embedscore.metrics.correctness.checkers.base import Checker, Mention, Problem
from embedscore.metrics.correctness.checkers.expected import Expected, readings_of
from embedscore.metrics.correctness.checkers.quantities import (
    Quantity,
    added,
    are_one_amount,
    have_one_unit,
)
from embedscore.metrics.correctness.checkers.restating import restates
from embedscore.metrics.correctness.maths.equality import are_same
from embedscore.metrics.correctness.maths.formulas import Formula, find_formulas
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.metrics.correctness.maths.numerals import Numeral, Style, TooLargeError, in_words
from embedscore.metrics.correctness.maths.tokens import Context
from embedscore.metrics.correctness.maths.trees import Node, variables
from embedscore.text.languages.detection import LANGUAGES
from embedscore.text.languages.language import Language, whole

_ONE = Node("number", detail=Numeral(Fraction(1)))
_MOST_FORMULAS = 24  # in one answer
_ONLY_WORDS = re.compile(r"[一-鿿]|[^\W\d_](?:[^\W\d_]|[ -]){1,58}")


def pick(problem: Problem) -> Checker | None:
    readings = readings_of(problem)
    if not readings:
        return None
    return Checker(readings[0].kind, partial(_mentions, readings), readings[0].is_list)


def result_of(sentence: str, question: str, language: Language) -> str | None:
    """The one value in a solution's last sentence that the question does not give."""
    text = plain(sentence)
    try:
        found = find_formulas(text, Context(language), keeps_lists=False)
    except TooLargeError:
        return None
    written = [text[e.start : e.end] for e in found if not (e.is_a_name or e.is_in_words)]
    new = [each for each in written if not _is_in(question, each)] or written
    results = {each.rpartition("=")[2].strip() for each in new}
    return results.pop() if len(results) == 1 else None


def _mentions(readings: Sequence[Expected], text: str, language: Language) -> list[Mention]:
    """Under the way to read commas and points that fits best."""
    if language.has_decimal_comma and not readings[0].problem.language.has_decimal_comma:
        readings = [*readings, readings[0]._replace(style=Style(comma_is_decimal=True))]
    found = [_under(expected, text, _spelling(text) or language) for expected in readings]
    return max(found, key=lambda its: sum(bool(each.matches) for each in its) / (len(its) or 1))


def _spelling(text: str) -> Language | None:
    """The language in which the whole text is a number."""
    for language in LANGUAGES if _ONLY_WORDS.fullmatch(text) else ():
        if not text.lower().startswith((*language.numbers, "half")):
            continue  # which spares compiling that language's patterns
        spelt = in_words(text, 0, language)
        if spelt and spelt[1] == len(text):
            return language
    return None


def _under(expected: Expected, text: str, language: Language) -> list[Mention]:
    try:
        formulas = find_formulas(text, expected.context(language, text), expected.is_list)
    except TooLargeError:
        return [Mention(0, len(text), False, objection="It is too large to check.")]
    if len(formulas) > _MOST_FORMULAS:
        return [Mention(0, len(text), False, objection="It has too many values to be one answer.")]
    if not variables(expected.tree):
        formulas = [e for e in formulas if not e.is_a_name or (e.tree and not variables(e.tree))]
    if expected.is_list and (joined := _as_one_list(formulas)):
        together = _mention(expected, joined, text, is_alone=True)
        if together.matches:
            return [together]
    if expected.unit and len(formulas) == 2:
        formulas = _in_one_unit(formulas[0], formulas[1], text, language) or formulas
    mentions = [_mention(expected, each, text, len(formulas) == 1) for each in formulas]
    for place, pair in enumerate(pairwise(formulas)):
        first, second = mentions[place : place + 2]
        if first.matches != second.matches and _is_a_conversion(*pair, text, language):
            mentions[place : place + 2] = (e._replace(matches=True) for e in (first, second))
    return mentions


def _as_one_list(formulas: Sequence[Formula]) -> Formula | None:
    """The items of a list may have words between them."""
    trees = tuple(each.tree for each in formulas if each.tree and not each.is_a_name)
    if len(trees) < 2:
        return None
    items = tuple(
        item for each in trees for item in (each.parts if each.kind == "list" else [each])
    )
    units = tuple(unit for each in formulas for unit in each.units)
    return Formula(formulas[0].start, formulas[-1].end, Node("list", items), units=units)


def _in_one_unit(first: Formula, second: Formula, text: str, language: Language) -> list[Formula]:
    gap = text[first.end_of_unit : second.start].strip()
    if not (first.tree and second.tree) or (gap and not whole(language.and_).fullmatch(gap)):
        return []
    total = added(Quantity(first.tree, first.unit), Quantity(second.tree, second.unit))
    return [Formula(first.start, second.end, *total, second.end_of_unit)] if total else []


def _is_a_conversion(first: Formula, second: Formula, text: str, language: Language) -> bool:
    """As in "90 minutes, or 1.5 hours"."""
    gap = text[first.end_of_unit : second.start].strip(" ,(")
    if not (first.tree and second.tree) or (gap and not whole(language.or_).fullmatch(gap)):
        return False
    a, b = Quantity(first.tree, first.unit), Quantity(second.tree, second.unit)
    return not have_one_unit(a, b) and bool(are_one_amount(a, b))


def _mention(expected: Expected, formula: Formula, text: str, is_alone: bool) -> Mention:
    end = max(formula.end, formula.end_of_unit) if expected.unit or expected.units else formula.end
    mention = Mention(formula.start, end, _matches(expected, formula))
    is_given = _is_in(expected.problem.question, text[formula.start : end])
    if mention.matches and _only_repeats(expected, formula, is_given):
        return mention._replace(matches=False, objection="It repeats the question's expression.")
    is_weak = (is_given and not is_alone) or formula.is_in_words or formula.is_a_name
    return mention._replace(is_weak=is_weak)


def _only_repeats(expected: Expected, formula: Formula, is_given: bool) -> bool:
    assert formula.tree is not None
    quantities = Quantity(expected.tree, expected.unit), Quantity(formula.tree, formula.unit)
    if is_given and not have_one_unit(*quantities) and not are_same(expected.tree, formula.tree):
        return True
    context = expected.context(expected.problem.language, "")
    return restates(formula.tree, expected.tree, expected.problem.question, context)


def _is_in(question: str, written: str) -> bool:
    if written.replace(" ", "") not in question.replace(" ", ""):
        return False
    question, written = (re.sub(r" (?!\d)|(?<!\d) ", "", each) for each in (question, written))
    start = question.find(written)
    while start >= 0:
        before, after = question[:start][-2:], question[start + len(written) :][:2]
        if not (re.search(r"\d[.,]?$", before) or re.match(r"[.,]?\d", after)):
            return True
        start = question.find(written, start + 1)
    return False


def _matches(expected: Expected, formula: Formula) -> bool | None:
    """None only where words may settle it. The model takes formulas that look alike for one."""
    if formula.tree is None:
        return False
    tree = in_asked_order(formula.tree, expected.problem.question)
    is_same = bool(are_same(expected.tree, tree, expected.leeway))
    if is_same and expected.units and formula.units:
        return _have_the_same_units(expected.units, formula.units)
    quantities = Quantity(expected.tree, expected.unit), Quantity(tree, formula.unit)
    if have_one_unit(*quantities):
        return is_same
    is_one_amount = are_one_amount(*quantities, expected.leeway)
    if is_one_amount is None:  # they count things, which only the model can compare
        return None if is_same and expected.unit.lower() != formula.unit.lower() else False
    return is_one_amount


def _have_the_same_units(expected: Sequence[str], found: Sequence[str]) -> bool:
    """One at the end of a list stands for all."""
    count = max(len(expected), len(found))
    sides = [list(each) * count if len(each) == 1 else each for each in (expected, found)]
    pairs = [(Quantity(_ONE, a), Quantity(_ONE, b)) for a, b in zip(*sides, strict=False)]
    return len(pairs) == count and all(have_one_unit(*p) or are_one_amount(*p) for p in pairs)

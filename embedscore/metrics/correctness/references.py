"""Reads a reference: its final answer, and the checker that this picks."""

import re
from collections.abc import Sequence
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

from embedscore.errors import printable
from embedscore.metrics.correctness.checkers import (
    dates,
    formulas,
    numbered_options,
    options,
    strings,
    versions,
    yes_no,
)
from embedscore.metrics.correctness.checkers.base import Checker, Problem
from embedscore.metrics.correctness.finding.final_answer import final_answer
from embedscore.metrics.correctness.finding.reply import reply_in
from embedscore.metrics.correctness.maths.notation import has_parts, plain
from embedscore.metrics.correctness.passages import LONGEST_ANSWER
from embedscore.metrics.correctness.strictness import AUTO, USUAL, Strictness
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import Language, whole
from embedscore.text.rows import UnusableRowError

_ARITHMETIC = re.compile(
    r"[\d)] ?(?:[-+*/×x]|\\times|\\cdot) ?[$(]?\d[^=\n]{0,40}= ?[$<\\-]{0,3}\d"
)
_LABEL = re.compile(
    r"((?:[^\W\d]{3,20}|[A-Z]{2}|of|in)(?: [^\W\d]{1,20}){0,5}) ?(?::|=| is) ?(?=\S)"
)
_OPTIONS = (options, numbered_options)
_VALUES = (yes_no, versions, dates, formulas)  # the first that takes a reference is used
_BY_NAME = {
    **dict.fromkeys(("number", "quantity", "expression"), (formulas,)),
    **dict.fromkeys(("date", "time"), (dates,)),
    **{"option": _OPTIONS, "yes or no": (yes_no,), "version": (versions,)},
}


class Reference(NamedTuple):
    answer: str
    checker: Checker | None = None
    string: strings.ExactString | None = None


@lru_cache(256)  # a trainer's rollouts share their reference
def read_reference(reference: str, question: str, strictness: Strictness = USUAL) -> Reference:
    text = reply_in(reference) or reference
    language = language_of(text, question)
    if strictness.checker == "exact":
        return Reference(reference, string=strings.as_a_string(reference))
    if found := _read(text, question, language, strictness):
        return found
    answer = _answer_in(text, question, language)
    found = None if answer == text else _read(answer, question, language, strictness)
    if strictness.checker in _BY_NAME and not found:
        raise UnusableRowError(
            f"The checker {strictness.checker!r} cannot read the reference "
            f"{printable(reference, 60)!r}. Mend the reference, or give its row the checker 'auto'."
        )
    return found or Reference(answer)


def _read(text: str, question: str, language: Language, rule: Strictness) -> Reference | None:
    def first_of(modules: Sequence[ModuleType], answer: str = text) -> Reference | None:
        checker = _pick(modules, answer, question, language, rule)
        return checker and Reference(answer, checker)

    def as_a_string() -> Reference:
        return Reference(text, string=strings.as_a_string(text))

    if rule.checker != AUTO:
        return first_of(_BY_NAME.get(rule.checker, ()))
    if found := first_of(_OPTIONS):
        return found
    if strings.is_plainly_a_string(text, question, language):
        return as_a_string()
    for answer in dict.fromkeys([_without_label(text, question, language), text]):
        if found := first_of(_VALUES, answer):
            return found
    return as_a_string() if strings.is_no_language(text, question) else None


def pick_checker(answer: str, language: Language, rule: Strictness) -> Checker | None:
    """For the text of an option."""
    return _pick((options, *_VALUES), answer, "", language, rule._replace(checker=AUTO))


def _pick(
    modules: Sequence[ModuleType], answer: str, question: str, language: Language, rule: Strictness
) -> Checker | None:
    if len(answer) > LONGEST_ANSWER:
        return None
    is_forced = rule.checker != AUTO
    text = plain(answer).rstrip(" .,;")
    problem = Problem(text, question, language, rule.tolerance, is_forced, has_parts(answer))
    return next(filter(None, (module.pick(problem) for module in modules)), None)


def _without_label(text: str, question: str, language: Language) -> str:
    """As "Total: 42" has. A sentence states more than its value, unless the question gave it."""
    label = _LABEL.match(text)
    if not label or re.search("[:=]", text[label.end() :]):
        return text
    words = whole(language.harmless).sub("", label[1]).lower().split()
    is_asked = all(word in question.lower() for word in words)
    is_a_heading = not label[0].rstrip().endswith(" is") and len(words) <= 2
    is_a_formula = "=" in label[0] and any(len(word) < 4 for word in words)
    return text[label.end() :] if (is_asked or is_a_heading) and not is_a_formula else text


def _answer_in(text: str, question: str, language: Language) -> str:
    """Prose is its own answer, even if it has the words "the answer is"."""
    found = final_answer(text, language)
    first = found.readings[0]
    if found.boxes:
        are_joined = whole(language.and_).search(text[: text.rfind("\\boxed")][-30:])
        parts = dict.fromkeys([*reversed(first.offers), first.text])
        return (" and " if are_joined else ", ").join(parts)
    is_announced = (
        len(re.findall(r"\w\w+", found.lead)) <= 2 and len(found.prose) <= len(first.text) + 40
    )
    if first.is_marked and (is_announced or found.has_calculations):
        return first.text
    if _ARITHMETIC.search(text) and len(text) > len(found.prose):
        return formulas.result_of(first.text, question, language) or text
    return text

"""Reads a reference: its final answer, and the checker that this picks."""

import re
from functools import lru_cache
from typing import NamedTuple

from embedscore.metrics.correctness.checkers import dates, formulas, options, versions, yes_no
from embedscore.metrics.correctness.checkers.base import Checker, Problem
from embedscore.metrics.correctness.finding.final_answer import final_answer
from embedscore.metrics.correctness.finding.reply import reply_in
from embedscore.metrics.correctness.judgement import LONGEST_ANSWER
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import Language

_ARITHMETIC = re.compile(
    r"[\d)] ?(?:[-+*/×x]|\\times|\\cdot) ?[$(]?\d[^=\n]{0,40}= ?[$<\\-]{0,3}\d"
)
_CHECKERS = (options, yes_no, versions, dates, formulas)  # the first that takes it is used


class Reference(NamedTuple):
    answer: str
    checker: Checker | None


@lru_cache(256)  # a trainer's rollouts share their reference
def read_reference(reference: str, question: str) -> Reference:
    text = reply_in(reference) or reference
    language = language_of(text, question)
    if checker := pick_checker(text, question, language):
        return Reference(text, checker)
    answer = _answer_in(text, question, language)
    return Reference(answer, None if answer == text else pick_checker(answer, question, language))


def pick_checker(answer: str, question: str, language: Language) -> Checker | None:
    if len(answer) > LONGEST_ANSWER:
        return None
    problem = Problem(plain(answer).rstrip(" .,;"), question, language)
    return next(filter(None, (module.pick(problem) for module in _CHECKERS)), None)


def _answer_in(text: str, question: str, language: Language) -> str:
    """Prose is its own answer, even if it has the words "the answer is"."""
    found = final_answer(text, language)
    first = found.readings[0]
    if found.boxes:
        return ", ".join(dict.fromkeys([*reversed(first.offers), first.text]))
    is_announced = (
        len(re.findall(r"\w\w+", found.lead)) <= 2 and len(found.prose) <= len(first.text) + 40
    )
    if first.is_marked and (is_announced or found.has_calculations):
        return first.text
    if _ARITHMETIC.search(text) and len(text) > len(found.prose):
        return formulas.result_of(first.text, question, language) or text
    return text

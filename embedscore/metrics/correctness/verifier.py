"""Decides what exact checkers can, and says what is left for the model."""

import re
from operator import itemgetter

from embedscore.errors import printable
from embedscore.metrics.correctness.checkers.base import Checker
from embedscore.metrics.correctness.closing import (
    ANSWER,
    MOST_SENTENCES,
    Closing,
    doubts_in,
    is_marked_as_doubtful,
    without_remarks,
)
from embedscore.metrics.correctness.exact_answers import EXACT, judge_exactly
from embedscore.metrics.correctness.finding.final_answer import FinalAnswer, Reading, final_answer
from embedscore.metrics.correctness.finding.reply import reply_in
from embedscore.metrics.correctness.judgement import MODEL, NO_ANSWER, Judgement, Verdict, several
from embedscore.metrics.correctness.longer_names import longer_name
from embedscore.metrics.correctness.maths.budget import OverBudgetError, one_budget
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.metrics.correctness.passages import LONGEST_ANSWER
from embedscore.metrics.correctness.references import Reference, pick_checker, read_reference
from embedscore.metrics.correctness.short_answers import is_short, without_heading
from embedscore.metrics.correctness.strictness import CHECKERS, USUAL, Strictness
from embedscore.metrics.correctness.symbols import is_a_symbol, is_another_symbol
from embedscore.metrics.correctness.tricks import is_repetitive
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import Language, whole
from embedscore.text.rows import Row, UnusableRowError

_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2}|[^\W\d_a-zA-Zα-ωℝ]|[^\0-\u2bff]")
_LONGEST_SENTENCE = 400  # characters; against a longer reference, a candidate is read whole


def deciding_verdicts(row: Row, strictness: Strictness = USUAL) -> dict[int, Verdict]:
    """By the reference's number: one that is right, else those left to the model, else a wrong one.

    A blank row has none.
    """
    if row.checker:
        if row.checker not in CHECKERS:
            raise UnusableRowError(
                f"A row's checker is {printable(row.checker, 40)!r}, for the reference "
                f"{printable(' '.join(row.references), 40)!r}. Choose from: {', '.join(CHECKERS)}."
            )
        strictness = strictness._replace(checker=row.checker)
    numbers = {text: number for number, text in reversed(list(enumerate(row.references))) if text}
    verdicts = {}
    for reference, number in sorted(numbers.items(), key=itemgetter(1)) if row.candidate else ():
        verdicts[number] = verify(row.candidate, reference, row.question, strictness)
        if verdicts[number].is_right:
            return {number: verdicts[number]}
    undecided = {number: each for number, each in verdicts.items() if each.is_right is None}
    return undecided or dict(list(verdicts.items())[:1])


def verify(candidate: str, reference: str, question: str, rule: Strictness = USUAL) -> Verdict:
    expected = read_reference(reference, question, rule)
    name = expected.checker.name if expected.checker else EXACT if expected.string else "text"
    is_read = name != "text" or expected.answer != reference
    if candidate == reference and is_read and not rule.require_marked:
        return Verdict(True, name, expected.answer, "It is the reference.", expected.answer)
    try:
        with one_budget():
            verdict = _verify(reply_in(candidate), expected, question, rule)
    except OverBudgetError:
        verdict = Verdict(False, name, "", "It is too large to check.")
    return verdict._replace(reference=verdict.reference or expected.answer)


def _verify(text: str, expected: Reference, question: str, rule: Strictness) -> Verdict:
    if not text:
        return Verdict(False, NO_ANSWER, "", "Nothing follows its reasoning.")
    language = language_of(text, question)
    found = final_answer(text, language, rule.require_marked)
    if found.is_cut_off:
        return Verdict(False, NO_ANSWER, "", "Its box is never closed.")
    if not found.readings:
        return Verdict(False, NO_ANSWER, "", "It has no box and no answer tags.")
    if expected.string:
        verdict = judge_exactly(text, found, expected.string, question)
    elif expected.checker:
        verdict = _checked(expected.checker, found, question, language, rule)
    else:
        verdict = _as_text(
            found.prose if rule.require_marked else text, found, expected.answer, question, language
        )
    if rule.require_marked and not (expected.string or (expected.checker and verdict.is_right)):
        marked = found.readings[0]
        verdict = verdict._replace(closing=Closing(f"{marked.before} {ANSWER} {marked.after}"))
    if rule.checker == MODEL:
        return Verdict(None, MODEL, verdict.answer, "The model was asked for.", verdict.reference)
    if verdict.is_right is None and rule.checker != USUAL.checker:
        name = rule.checker if expected.checker else "text"
        return verdict._replace(is_right=False, decided_by=name)
    is_read_in_part = expected.checker or is_short(expected.answer) or verdict.answer != text
    if verdict.is_right is not False and is_read_in_part and is_repetitive(text, expected.answer):
        return Verdict(False, "repetition", verdict.answer, "It says the same over and over.")
    if verdict.is_right is not False:
        verdict = _accounted_for(verdict, question, language)
    if verdict.is_right is not None:
        return verdict
    sides = verdict.answer, verdict.reference or expected.answer
    if any(map(_has_words, sides)):
        return verdict._replace(answer=without_heading(verdict.answer, question))
    # The model takes any two formulas that look alike for the same.
    is_same = len({re.sub(r"[\s{}]", "", plain(each)).rstrip(".") for each in sides}) == 1
    reason = "It is the reference." if is_same else "It is not written as the reference is."
    return Verdict(is_same, "text", verdict.answer, reason)


def _accounted_for(verdict: Verdict, question: str, language: Language) -> Verdict:
    """A right value gets credit only if nothing around it takes it back."""
    if is_marked_as_doubtful(verdict.closing, question, language):
        return verdict._replace(is_right=False, reason="It does not stand by its answer.")
    doubts = doubts_in(verdict.closing, question, language)
    if len(doubts) > MOST_SENTENCES:
        return verdict._replace(is_right=False, reason="Too much follows its answer to be checked.")
    return verdict._replace(doubts=doubts)


def _has_words(text: str) -> bool:
    return len(text) > LONGEST_ANSWER or bool(_WORD.search(text))


def _checked(
    checker: Checker, found: FinalAnswer, question: str, language: Language, rule: Strictness
) -> Verdict:
    judgement = Judgement(checker, language, question)
    if checker.takes_lists and len(found.boxes) > 1:
        together = judgement.of(
            Reading(", ".join(found.boxes), True, after=found.readings[0].after)
        )
        if together and together.is_right:
            return together
    for reading in found.readings:
        if not reading.is_marked and len(reading.text.split()) > 2 and reading.text in question:
            return Verdict(False, NO_ANSWER, reading.text, "It repeats the question.")
        if verdict := judgement.of(reading):
            return verdict._replace(answer=found.prose) if verdict.is_right is None else verdict
    if checker.spelt_out and (own := pick_checker(checker.spelt_out, language, rule)):
        return _checked(own, found, question, language, rule)._replace(reference=checker.spelt_out)
    text = found.readings[0].text
    needs_digits = checker.name in ("number", "quantity") and found.has_calculations
    if needs_digits or not re.search(r"[^\W\d]", plain(text[:LONGEST_ANSWER])):
        return Verdict(False, NO_ANSWER, text, f"It gives no {checker.name}.")
    return Verdict(None, MODEL, found.prose, f"It gives no {checker.name}.", checker.spelt_out)


def _as_text(
    text: str, found: FinalAnswer, reference: str, question: str, language: Language
) -> Verdict:
    first = found.readings[0]
    is_far_longer = len(text) > 2 * len(reference) + 40 and not found.is_plain_prose
    is_announced = first.is_marked and not found.lead.strip()
    has_a_final_answer = len(reference) < _LONGEST_SENTENCE and (is_far_longer or is_announced)
    answer = found.prose if is_short(reference) or has_a_final_answer or found.boxes else text
    closing = Closing()
    if is_short(reference):
        stated, remarks = without_remarks(answer, reference)
        closing = Closing(f"{ANSWER}\n{remarks}")
        # A word that is not known to be harmless may be a rival, which the model must see.
        answer = answer if doubts_in(closing, question, language) else stated
        key = _key(reference, language)
        offers = [_key(each, language) for each in (first.text, *first.offers)]
        if len(set(offers)) > 1 and not all(key in each for each in offers):
            return several(" | ".join([*reversed(first.offers), first.text]))
        if _key(answer, language) == key:
            closing = Closing(f"{first.before} {closing.text}")
            return Verdict(True, "text", first.text, "It is the reference.", closing=closing)
        if name := longer_name(answer, reference, question, language):
            return Verdict(False, "text", name, "It is a longer name, and so another thing's.")
        if is_another_symbol(answer, reference):
            return Verdict(
                False, "text", answer, "It differs from the reference in case or a digit."
            )
    reason = "No checker reads such a reference."
    return Verdict(None, MODEL, _readable(answer), reason, _readable(reference), closing)


def _readable(text: str) -> str:
    """The model was not trained on LaTeX."""
    return plain(text) if "\\text" in text and len(text) <= LONGEST_ANSWER else text


def _key(answer: str, language: Language) -> str:
    """Case counts in a symbol, such as "Co"."""
    key = plain(answer[:LONGEST_ANSWER]).strip(" .!\"'“”*")
    article = whole(language.articles).match(key)
    key = key[article.end() :].strip() if article and " " in key else key
    return key if is_a_symbol(key) else key.casefold()

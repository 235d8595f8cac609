"""Accounts for every word around a right answer, and says what is left to ask the model."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from embedscore.metrics.correctness.finding.sentences import opens_with, sentences_of
from embedscore.text.languages.identification import are_english
from embedscore.text.languages.language import Language, ending_in, whole
from embedscore.text.languages.others import HARMLESS_ELSEWHERE

# They stand for values, which the model cannot compare, in a closing text.
ANSWER, RIVAL, REJECTED = "\ue000", "\ue001", "\ue002"
OWN, WITH_A_RIVAL, REJECTION = "own", "with a rival", "rejection"
REMARK, REASONS = "remark", "reasons"
MOST_SENTENCES = 200  # with words that are not accounted for
_STEM = 5  # letters, by which a word of the question is known in another form
_QUESTION = 4000  # characters at its end
_WORD = re.compile(r"[\u4e00-\u9fff]|(?<!\\)\b[^\W\d_\u4e00-\u9fff]{2,}(?:['’]\w+)?")
_NO_WORDS = re.compile(r"\\(?:begin|end)\{\w+\*?\}|</?\w+>|\\[a-zA-Z]+|[_^]\{[^{}]{0,20}\}")
_SIGN_OF_DOUBT = re.compile(
    rf"(?:[≠¬]|!=) ?\$?{ANSWER}|{ANSWER}(?: ?[?？]|\+(?! ?[\w(\\{ANSWER}{RIVAL}])| ?±|-?ish\b)"
    rf"|(?:^|[^\W\d]{{2}}:? )[<>≤≥] ?{ANSWER}|[❌✗✘🚫]"
)
_NAME_OR_NUMBER = re.compile(r"\d| (?!I\b)[A-Z]")
_FEWEST_WORDS, _MOST_WORDS = 2, 12  # of a remark
_REPEATS = re.compile(rf"{ANSWER}(?:[\W_]{{0,6}}{ANSWER})+")


class Closing(NamedTuple):
    """The sentence that holds the answer, and all that follows it."""

    text: str = ANSWER
    is_a_count: bool = False  # whether the answer is a small whole number, which needs no rounding
    yes_or_no: str = ""  # if that is the answer


class Doubt(NamedTuple):
    """A sentence of a closing text that the rules do not understand."""

    sentence: str
    kind: str


def is_marked_as_doubtful(closing: Closing, question: str, language: Language) -> bool:
    """By a sign, or by a word beside the answer, which the model would overlook."""
    text = closing.text
    if closing.is_a_count and not whole(language.asks_for_an_estimate).search(question):
        roughly = rf"(?:[~∼]|\\sim|\b(?:{language.estimates})) ?\$?{ANSWER}"
        if re.search(roughly, text.partition("\n")[0], re.IGNORECASE):
            return True
    an_or = re.search(
        rf"{ANSWER}(?:,? [^\W\d]+)?[ ,(]{{0,3}}{whole(language.or_).pattern}", text, re.I
    )
    is_another_form = an_or and re.match(rf"\W*(?:\w+,? ){{0,2}}\W*{ANSWER}", text[an_or.end() :])
    return bool(_SIGN_OF_DOUBT.search(text) or (an_or and not is_another_form))


def doubts_in(closing: Closing, question: str, language: Language) -> list[Doubt]:
    if closing.text.strip() == ANSWER:
        return []
    text = _REPEATS.sub(ANSWER, _NO_WORDS.sub(" ", closing.text))
    doubts = dict.fromkeys(_doubts(text, question[-_QUESTION:], language))
    if not closing.yes_or_no:
        return list(doubts)
    leads = [each.sentence.partition(ANSWER)[0] for each in doubts if each.kind == OWN]
    unknown = [each for each in leads if _WORD.search(_harmless(language).sub(" ", each))]
    in_words = [_in_words(each, closing.yes_or_no, language) for each in doubts]
    return [*(Doubt(f"{each}{ANSWER}.", OWN) for each in unknown if _is_a_lead(each)), *in_words]


def _is_a_lead(text: str) -> bool:
    """And no statement of its own, as in "They cannot fly, so no"."""
    return not re.search(r"[,;:]", text)


def _in_words(doubt: Doubt, yes_or_no: str, language: Language) -> Doubt:
    """A number cannot stand for yes or no. The reasons for a no are denials, and harmless."""
    if RIVAL in doubt.sentence or opens_with(language.corrections, doubt.sentence):
        return doubt
    is_a_reason = doubt.kind == OWN or whole(language.no).fullmatch(yes_or_no)
    return Doubt(doubt.sentence.replace(ANSWER, yes_or_no), REASONS if is_a_reason else doubt.kind)


def _doubts(text: str, question: str, language: Language) -> Iterator[Doubt]:
    marks = f"(?=[{ANSWER}{RIVAL}{REJECTED}])"
    marked = re.sub(marks, "0", text)  # or a sentence of only a mark would be dropped
    sentences = [re.sub(f"0{marks}", "", each) for each in sentences_of(marked)]
    first = next((at for at, each in enumerate(sentences) if ANSWER in each), 0)
    last = max((at for at, each in enumerate(sentences) if ANSWER in each), default=0)
    for place, whole_sentence in enumerate(sentences[first:], first):
        sentence = " ".join(whole(language.rankings).sub("", whole_sentence).split())
        unknown = _WORD.findall(_harmless(language).sub(" ", sentence))
        is_an_operand = ending_in(language.takes_an_operand).search(sentence.partition(ANSWER)[0])
        if unknown and ANSWER in sentence:
            asked = _asked(question, language)
            quoted = {run[1] for run in _runs(sentence) & _runs(question)}
            unknown = [
                w for w in unknown if w.lower()[:_STEM] not in asked and w.lower() not in quoted
            ]
        if place > last and RIVAL in sentence:
            yield Doubt(sentence, WITH_A_RIVAL)
        elif REJECTED in sentence and ANSWER not in sentence:
            yield Doubt(sentence, REJECTION)
        elif ANSWER in sentence and (
            unknown or is_an_operand or (place > first and RIVAL in sentence)
        ):
            yield Doubt(sentence, OWN)
        elif unknown and not whole(language.offers_of_help).fullmatch(sentence.strip(" .!?")):
            yield Doubt(sentence, REASONS if RIVAL in sentence else REMARK)


@lru_cache(256)
def _runs(text: str) -> frozenset[tuple[str, ...]]:
    """Of three words. Even "not" is the question's, between the same two words."""
    words = re.findall(rf"\w+|{ANSWER}", text.lower())
    return frozenset(zip(words, words[1:], words[2:], strict=False))


@cache
def _harmless(language: Language) -> re.Pattern[str]:
    marks = f"{language.answer_phrases}|{language.answer_labels}"
    words = f"{marks}|{language.harmless}|{HARMLESS_ELSEWHERE}"
    return re.compile(
        rf"(?<![^\W\d\u4e00-\u9fff])(?:{words})(?![^\W\d\u4e00-\u9fff]|['’]t)", re.IGNORECASE
    )


@lru_cache(256)
def _asked(question: str, language: Language) -> frozenset[str]:
    """Its words, but for any that deny or hedge. Those are known only in some languages."""
    if language.code == "en" and not are_english([question]):
        return frozenset()
    doubting = (language.hedges, language.denials, language.negations, language.retractions)
    limiting = (language.bounds, language.conditions, "more|less|fewer|but|doubts?|un[a-z]+")
    text = whole("|".join((*doubting, *limiting))).sub(" ", question)
    stems = {word.lower()[:_STEM] for word in _WORD.findall(text)}
    endings = ("", "s", "es", "ed", "d", "ing")
    return frozenset(f"{s.removesuffix('s')}{e}"[:_STEM] for s in stems for e in endings) | stems


def without_remarks(answer: str, reference: str) -> tuple[str, str]:
    """An answer in words, and the short sentences after it that state no further fact."""
    remarks: list[str] = []
    for sentence in reversed(sentences_of(answer[-_QUESTION:])[1:]):
        has_a_fact = _NAME_OR_NUMBER.search(sentence) or reference.lower() in sentence.lower()
        if has_a_fact or not _FEWEST_WORDS <= len(sentence.split()) <= _MOST_WORDS:
            break
        remarks.insert(0, sentence)
        answer = answer.rpartition(sentence)[0].rstrip() or answer
    return answer, "\n".join(remarks)

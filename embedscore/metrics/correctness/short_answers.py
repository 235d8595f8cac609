"""How plainly a text gives a reference that is only a name or a phrase."""

import re
import unicodedata
from typing import NamedTuple

from embedscore.metrics.correctness.finding.sentences import sentences_of
from embedscore.metrics.correctness.languages.detection import language_of
from embedscore.metrics.correctness.languages.language import Language, whole

_FEW_WORDS = 3
_FEW_CHARACTERS = 40
_WORDS_OF_A_PHRASE = 8
_MOST_CHARACTERS = 3000  # of an answer; in a longer one, a name may stand anywhere
_STEM = 4  # letters, by which a word of the question is known in another form
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\d\u4e00-\u9fff]+[+#]*|\d+(?:[.,]\d+)*")
_HEADING = re.compile(r"([^.\n]{9,120}): (?=\w)")


class Statement(NamedTuple):
    """The sentence of an answer that gives the reference best."""

    topic: float = 0.0  # the share of the question's words that it has
    names_reference: bool = False


def is_short(answer: str) -> bool:
    """Whether it is a word, a number or a name, and not a sentence."""
    return len(answer) <= _FEW_CHARACTERS and _is_a_phrase(answer, _FEW_WORDS)


def _is_a_phrase(answer: str, most: int) -> bool:
    words = len(answer.split())
    is_sentence = answer.endswith(tuple("。！？")) or (words > 1 and answer.endswith(tuple(".!?")))
    return words <= most and not is_sentence


def without_heading(answer: str, question: str) -> str:
    """One that only repeats the question, which the model would take for the answer."""
    heading = _HEADING.match(answer)
    if not (heading and question):
        return answer
    language = language_of(question)
    own, asked = _stems(heading[1], language), _stems(question[-500:], language)
    return answer[heading.end() :] if len(own) > 1 and len(own & asked) > 0.7 * len(own) else answer


def statement_of(answer: str, reference: str, question: str) -> Statement:
    """None counts if the answer doubts the reference, or says the same of something else."""
    if not (question and len(reference) < 100 and _is_a_phrase(reference, _WORDS_OF_A_PHRASE)):
        return Statement()
    if len(answer) > _MOST_CHARACTERS:
        return Statement()
    question = question[-500:]
    language = language_of(answer, question)
    asked = _stems(question, language)
    wanted = _words(reference, language)
    is_new = bool(set(wanted) - set(_words(question, language)))
    sentences = sentences_of(answer)
    naming = [each for each in sentences if _has_in_order(_words(each, language), wanted)]
    others = [_stems(each, language) for each in sentences if each not in naming]
    for sentence in naming:
        rest = _stems(sentence, language) - _stems(reference, language)
        has_a_twin = rest & asked and any(rest < each and len(each - rest) < 4 for each in others)
        if has_a_twin or not _is_plain(sentence, language):
            return Statement()
    found = [Statement()]
    for sentence in filter(lambda each: _is_plain(each, language), sentences):
        topic = len(asked & _stems(sentence, language)) / max(len(asked), 1)
        found.append(Statement(topic, is_new and sentence in naming))
    return max(found, key=lambda each: (each.names_reference and each.topic > 0, each.topic))


def _is_plain(sentence: str, language: Language) -> bool:
    """Whether it asserts something, and does not ask, deny or hedge."""
    doubts = whole(f"{language.hedges}|{language.negations}|{language.conditions}")
    return not (sentence.endswith(("?", "？")) or doubts.search(sentence))


def _has_in_order(words: list[str], wanted: list[str]) -> bool:
    return f" {' '.join(wanted)} " in f" {' '.join(words)} "


def _words(text: str, language: Language) -> list[str]:
    """Without case, accents or articles."""
    text = whole(language.articles).sub(" ", text.casefold()) if " " in text else text.casefold()
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return _WORD.findall("".join(letters))


def _stems(text: str, language: Language) -> set[str]:
    empty = whole(f"{language.small_words}|{language.question_words}")
    return {word[:_STEM] for word in _words(text, language) if not empty.fullmatch(word)}

"""How plainly a text gives a reference that is only a name or a phrase."""

import re
import unicodedata
from typing import NamedTuple

from embedscore.metrics.correctness.finding.sentences import opens_with, sentences_of
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import Language, whole

_FEW_WORDS = 3
_FEW_CHARACTERS = 40
_WORDS_OF_A_PHRASE = 8
_MOST_CHARACTERS = 3000  # of an answer; in a longer one, a name may stand anywhere
_STEM = 4  # letters, by which a word of the question is known in another form
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\d\u4e00-\u9fff]+[+#]*|\d+(?:[.,]\d+)*")
_CLAUSE_END = re.compile(r"[;，]|, (?!or\b)")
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
    is_a_phrase = len(reference) < 100 and _is_a_phrase(reference, _WORDS_OF_A_PHRASE)
    if not (question and is_a_phrase) or len(answer) > _MOST_CHARACTERS:
        return Statement()
    language = language_of(answer, question)
    asked = _stems(question[-500:], language)
    name = _name_pattern(reference, language)

    def names_it(text: str) -> bool:
        return bool(name.search(" ".join(_words(text, language))))

    sentences = sentences_of(answer)
    first = next(filter(names_it, sentences), "")
    rest = _stems(first, language) - _stems(reference, language)
    others = (_stems(each, language) for each in sentences if not names_it(each))
    if rest & asked and any(rest < each and len(each - rest) <= _FEW_WORDS for each in others):
        return Statement()
    clause = next(filter(names_it, _CLAUSE_END.split(first)), first)
    if first and (first.endswith(("?", "？")) or not _is_plain(clause, language)):
        return Statement()

    def topic(place: int) -> float:
        goes_on = place > 0 and opens_with(language.pronouns, sentences[place])
        own = _stems(" ".join(sentences[place - goes_on : place + 1]), language)
        is_bare = len(sentences) == 1 and bool(first) and not rest
        return 1.0 if is_bare else len(asked & own) / max(len(asked), 1)

    naming = [place for place, each in enumerate(sentences) if names_it(each)]
    plain = [place for place, each in enumerate(sentences) if _is_plain(each, language)]
    best = max(map(topic, naming or plain), default=0.0)
    return Statement(best, bool(naming) and not names_it(question[-500:]))


def _name_pattern(reference: str, language: Language) -> re.Pattern[str]:
    """Its words in order, with a word or two between any. Middle names may be left out."""
    words = _words(reference, language)
    if reference.istitle() and len(words) > 2 and not re.search(r"[\d,&]", reference):
        words = [words[0], words[-1]]
    gap = r"(?: \S+){0,2} "
    return re.compile(rf"(?<!\S){gap.join(map(re.escape, words)) or '(?!)'}(?!\S)")


def _is_plain(text: str, language: Language) -> bool:
    """Whether it asserts something, and does not ask, deny or hedge."""
    doubts = whole(f"{language.hedges}|{language.negations}|{language.conditions}")
    return not (text.endswith(("?", "？")) or doubts.search(text))


def _words(text: str, language: Language) -> list[str]:
    """Without case, accents, articles or a final "s"."""
    text = whole(language.articles).sub(" ", text.casefold()) if " " in text else text.casefold()
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [w.removesuffix("s") if len(w) > _STEM else w for w in _WORD.findall("".join(letters))]


def _stems(text: str, language: Language) -> set[str]:
    empty = whole(f"{language.small_words}|{language.question_words}")
    return {word[:_STEM] for word in _words(text, language) if not empty.fullmatch(word)}

"""How plainly a text gives a reference that is only a name or a phrase."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from embedscore.metrics.correctness.finding.sentences import opens_with, sentences_of
from embedscore.metrics.entailment.anaphora import empty_words
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import Language, whole

_FEW_WORDS = 3
_FEW_CHARACTERS = 40
_WORDS_OF_A_PHRASE = 8
_MOST_CHARACTERS = 3000  # of an answer; in a longer one, a name may stand anywhere
_STEM = 4  # letters, by which a word of the question is known in another form
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\d\u4e00-\u9fff]+[+#]*|\d+(?:[.,]\d+)*")
_CLAUSE_END = re.compile(r"[;，]|, (?!or\b)")
_MOST_REFERENCES = 50
_QUOTED = re.compile(r"[“\"][A-Z][^”\"]{3,80}[”\"]")
_HEADING = re.compile(r"([^.\n]{9,120}): (?=\w)")


class Naming(NamedTuple):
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


def naming_of(answer: str, reference: str, question: str) -> Naming:
    """None counts if the answer doubts the reference, or says the same of something else."""
    if not (question and _may_be_named(reference)) or len(answer) > _MOST_CHARACTERS:
        return Naming()
    language = language_of(answer, question)
    asked = _stems(question[-500:], language)
    names_it = finder_of(reference, language)
    sentences = sentences_of(answer)
    first = next(filter(names_it, sentences), "")
    rest = _stems(first, language) - _stems(reference, language)
    others = (_stems(each, language) for each in sentences if not names_it(each))
    if rest & asked and any(rest < each and len(each - rest) <= _FEW_WORDS for each in others):
        return Naming()
    clause = next(filter(names_it, _CLAUSE_END.split(first)), first)
    if first and (first.endswith(("?", "？")) or not _is_plain(clause, question, language)):
        return Naming()

    def topic(place: int) -> float:
        goes_on = place > 0 and opens_with(language.pronouns, sentences[place])
        own = _stems(" ".join(sentences[place - goes_on : place + 1]), language)
        is_bare = len(sentences) == 1 and bool(first) and not rest
        return 1.0 if is_bare else len(asked & own) / max(len(asked), 1)

    naming = [place for place, each in enumerate(sentences) if names_it(each)]
    plain = [place for place, each in enumerate(sentences) if _is_plain(each, question, language)]
    best = max(map(topic, naming or plain), default=0.0)
    return Naming(best, bool(naming) and not names_it(question[-500:]))


def references_named(answer: str, references: Sequence[str]) -> int:
    """How many that have no word in common. A question with several answers may list them all."""
    language = language_of(answer)
    taken: set[str] = set()
    count = 0
    for reference in references[:_MOST_REFERENCES] if len(answer) <= _MOST_CHARACTERS else ():
        words = set(_words(reference, language))
        if not words & taken and finder_of(reference, language)(answer):
            taken |= words
            count += 1
    return count


def finder_of(reference: str, language: Language) -> Callable[[str], bool]:
    """It finds the words in order, with a word or two between any. Middle names may be left out."""
    if not _may_be_named(reference):
        return lambda _: False
    words = _words(reference, language)
    if reference.istitle() and len(words) > 2 and not re.search(r"[\d,&]", reference):
        words = [words[0], words[-1]]
    gap = r"(?: \S+){0,2} "
    name = re.compile(rf"(?<!\S){gap.join(map(re.escape, words)) or '(?!)'}(?!\S)")
    return lambda text: bool(name.search(" ".join(_words(text, language))))


def _may_be_named(reference: str) -> bool:
    return len(reference) < 100 and _is_a_phrase(reference, _WORDS_OF_A_PHRASE)


def _is_plain(text: str, question: str, language: Language) -> bool:
    """Whether it does not ask, deny or hedge, but in a title that it quotes from the question."""
    doubts = whole(f"{language.hedges}|{language.negations}|{language.conditions}")
    asked = _stems(question[-500:], language)
    own = _QUOTED.sub(lambda title: "" if _stems(title[0], language) <= asked else title[0], text)
    return not (text.endswith(("?", "？")) or doubts.search(own))


def _words(text: str, language: Language) -> list[str]:
    """Without case, accents, articles or a final "s"."""
    text = whole(language.articles).sub(" ", text.casefold()) if " " in text else text.casefold()
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [w.removesuffix("s") if len(w) > _STEM else w for w in _WORD.findall("".join(letters))]


def _stems(text: str, language: Language) -> set[str]:
    empty = empty_words(language)
    return {word[:_STEM] for word in _words(text, language) if not empty.fullmatch(word)}

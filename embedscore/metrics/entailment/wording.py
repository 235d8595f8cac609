"""The words of a text that carry its content, in a form that ignores their endings."""

import re
from collections.abc import Iterator

from embedscore.metrics.entailment.anaphora import empty_words
from embedscore.text.languages.language import Language

_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,:]\d+)*|[^\W\d_\u3040-\u9fff]+(?:['’]t)?")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|ly|[sey])$")
_STEM = 5


def content_words(text: str, language: Language) -> Iterator[tuple[re.Match[str], str]]:
    """Each with its stem. A number's is its digits."""
    empty = empty_words(language)
    for word in _WORD.finditer(text):
        plain = word[0].casefold()
        if plain[0].isdigit():
            yield word, re.sub(r"[.:]0+$|(?<=\.\d)0$|,(?=\d{3})", "", plain)
        elif plain == "no" or not empty.fullmatch(plain):
            yield word, str(language.numbers.get(plain, _ENDING.sub("", plain)[:_STEM]))


def stems_of(text: str, language: Language) -> list[str]:
    return [stem for _, stem in content_words(text, language)]

"""Whether a model that knows only English can read some texts."""

import re
from collections.abc import Iterable
from functools import lru_cache

_SAMPLE = 600  # characters at each end of a text
_NO_PROSE = re.compile(r"\\[a-zA-Z]+|`[^`]*`|\S*[_=/@\\]\S*")
_WORD = re.compile(r"[^\W\d_]{2,}|[.!?:\n]")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\0-\u02ff\u1e00-\u1eff]")
# Common in English, and words of no other widely written language.
_ENGLISH = re.compile(
    r"\b(?:the|and|with|that|this|are|were|what|which|who|from|have|not|your?|they|she|his|its|"
    r"there|been|would|does|how|when|where|each|many|only|if|then|any|into|about|these|could|"
    r"should|both|our|their)\b"
)
_MOST_WORDS_BETWEEN = 12  # of those, in English
_FEW_WORDS = 4  # in fewer, a rare English word looks like any language
_ODDS = 12.0  # by which, as a logarithm, another language must be likelier


def are_english(texts: Iterable[str]) -> bool:
    """Names, formulas and code are in no language. Short texts are judged together."""
    worded = [_words_of(text[:_SAMPLE] + "\n" + text[_SAMPLE:][-_SAMPLE:]) for text in texts]
    short = tuple(word for words in worded if len(words) < _FEW_WORDS for word in words)
    long = [words for words in worded if len(words) >= _FEW_WORDS]
    if any(_is_in_another_script(words) for words in worded):
        return False
    together = (*short, *(word for words in long for word in words)) if short else ()
    return all(map(_is_english, (*long, together)))


def _words_of(text: str) -> tuple[str, ...]:
    """Without names. A sentence's first word is none, if one in lower case follows it."""
    found = _WORD.findall(_NO_PROSE.sub(" ", text))
    text_has_case = not text.isupper()
    return tuple(
        word.lower()
        for before, word, after in zip([".", *found], found, [*found[1:], "."], strict=False)
        if word.isalpha()
        and (
            not (word[0].isupper() and text_has_case)
            or _OTHER_SCRIPT.match(word)
            or (not before.isalpha() and after.isalpha() and not (after.istitle() and word[3:]))
        )
    )


def _is_in_another_script(words: tuple[str, ...]) -> bool:
    """Chinese has a word in a character or two, so its runs count by their letters."""
    letters = "".join(words)
    return not letters.isascii() and 4 * len(_OTHER_SCRIPT.findall(letters)) > len(letters)


@lru_cache(1024)
def _is_english(words: tuple[str, ...]) -> bool:
    text = " ".join(words)
    if len(words) < (_FEW_WORDS if text.isascii() else 1):
        return True
    if _MOST_WORDS_BETWEEN * len(_ENGLISH.findall(text)) >= len(words):
        return True
    from py3langid import rank  # it takes most of a second to load

    ranked = rank(text)
    return bool(ranked[0][1] - dict(ranked)["en"] < _ODDS)

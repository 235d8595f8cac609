"""Which records apply to a text. English always does, since models mix it into any language."""

import re
from dataclasses import fields
from functools import cache
from typing import Any

from embedscore.text.languages.chinese import CHINESE
from embedscore.text.languages.english import ENGLISH
from embedscore.text.languages.french import FRENCH
from embedscore.text.languages.german import GERMAN
from embedscore.text.languages.language import LETTER, Language
from embedscore.text.languages.spanish import SPANISH

_SPACED = (SPANISH, GERMAN, FRENCH)
LANGUAGES = (ENGLISH, CHINESE, *_SPACED)
_SIGNS = re.compile(
    f" [¿(*]{{0,2}}(?:{'|'.join(f'({each.signs})' for each in _SPACED)})(?![{LETTER}])"
)
_ENDING = 200  # characters that are looked at


def language_of(*texts: str) -> Language:
    """One record, with the words of all the languages that the texts are in."""
    sample = " " + " ".join(" ".join([text[-_ENDING:] for text in texts]).lower().split())
    found = {match.lastindex for match in _SIGNS.finditer(sample)}
    spaced = [language for group, language in enumerate(_SPACED, 1) if group in found]
    is_chinese = not sample.isascii() and re.search(CHINESE.signs, sample)
    return _merged((ENGLISH, *([CHINESE] if is_chinese else []), *spaced))


@cache
def _merged(languages: tuple[Language, ...]) -> Language:
    return Language(
        **{
            field.name: _union([getattr(each, field.name) for each in languages])
            for field in fields(Language)
        }
    )


def _union(parts: list[Any]) -> Any:
    match parts[0]:
        case str():
            return "|".join(filter(None, parts))
        case tuple():
            return tuple(map("|".join, zip(*filter(None, parts), strict=True)))
        case dict():
            return {word: value for part in parts for word, value in part.items()}
    return any(parts)


ANY_LANGUAGE = _merged(LANGUAGES)  # for an answer too short to show its language

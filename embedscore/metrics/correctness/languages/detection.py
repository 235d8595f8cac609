"""Which records apply to a text. English always does, since models mix it into any language."""

import re
from dataclasses import fields
from functools import cache
from typing import Any

from embedscore.metrics.correctness.languages.chinese import CHINESE
from embedscore.metrics.correctness.languages.english import ENGLISH
from embedscore.metrics.correctness.languages.french import FRENCH
from embedscore.metrics.correctness.languages.german import GERMAN
from embedscore.metrics.correctness.languages.language import Language, whole
from embedscore.metrics.correctness.languages.spanish import SPANISH

LANGUAGES = (ENGLISH, CHINESE, SPANISH, GERMAN, FRENCH)
_ENDING = 300  # characters that are looked at


def language_of(*texts: str) -> Language:
    """One record, with the words of all the languages that the texts are in."""
    sample = "\n".join(text[-_ENDING:] for text in texts)
    return _merged(tuple(each for each in LANGUAGES if each is ENGLISH or _is_in(each, sample)))


def _is_in(language: Language, text: str) -> bool:
    return bool((re.compile if language is CHINESE else whole)(language.signs).search(text))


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

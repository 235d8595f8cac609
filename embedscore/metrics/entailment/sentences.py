"""Cuts a text into sentences that fit a window."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from embedscore.text.languages.detection import language_of
from embedscore.text.languages.german import GERMAN
from embedscore.text.languages.language import Language, ending_in, whole
from embedscore.text.normal_form import with_plain_spaces
from embedscore.text.reader import Tokens

_QUOTES = "\"'`‘’“”«»"
_OPENING_MARKS = f"{_QUOTES}*_"
# The library never splits inside quotation marks, and takes a stray apostrophe for one. Nor does
# it find an end before emphasis or a citation.
_IN_THE_WAY = re.compile(
    rf"(?<!\w)[{_QUOTES}]|[{_QUOTES}](?!\w)|\*+|(?<=[.!?])_+|(?<=[.!?\]]) ?\[\^?\d[\d, -]{{0,20}}\]"
)
_WORDS_OF_AN_ENDING = 24
_GERMAN_MONTH = whole("|".join(GERMAN.months))
_LIST_NUMBER = re.compile(r"\d{1,3}[.)]")
_BEFORE_AN_ITEM = re.compile(
    r"\n(?=[ \t]{0,20}(?:[-*+•]|\d{1,3}[.)]|#{1,6}) )|^#{1,6} .{1,200}\n", re.M
)
# The splitter's further languages, whose rules apply too if a text shows these signs.
_BY_SIGNS = {
    "de": "[äöüß]| (?:der|und|wurde|vom|zum) ",
    "es": "ñ| (?:el|del|fue) ",
    "fr": "[êç]| (?:le|des|dans) ",
    "ru": "[а-я]",
    "it": " (?:che|della|è) ",
    "pt": "ção|ão ",
    "nl": " (?:het|een) ",
    "pl": "[ąęł]",
}


class Sentence(NamedTuple):
    text: str
    start: int
    end: int
    tokens: Tokens
    goes_on: bool = False  # whether it is a later part of a long one


def split_sentences(text: str, read: Callable[[str], Tokens], most: int) -> Iterator[Sentence]:
    """Those with a letter or a digit. One of over `most` tokens comes in parts."""
    for start, end in sentence_spans(text):
        for index, part in enumerate(_fitted(text, start, end, read, most)):
            yield part._replace(goes_on=index > 0)


def with_overlap(sentences: Sequence[Sentence]) -> list[str]:
    """Each later part of a long one repeats the end of the last, where a fact may be cut."""
    return [
        f"{ending(before.text)} {each.text}" if each.goes_on else each.text
        for before, each in pairwise([*sentences[:1], *sentences])
    ]


def ending(text: str) -> str:
    return " ".join(text.split()[-_WORDS_OF_AN_ENDING:])[-8 * _WORDS_OF_AN_ENDING :]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """A wrong cut lets a false sentence pass in halves, so a doubtful one is not made."""
    language = language_of(text[:200], text)
    codes = language.code.split("|")
    codes += [code for code, signs in _BY_SIGNS.items() if re.search(signs, text[:2000])]
    masked = _IN_THE_WAY.sub(lambda found: " " * len(found[0]), with_plain_spaces(text))
    agreed = set.intersection(*(set(_ends(masked, code)) for code in set(codes)))
    in_lower_case = [masked[at : at + 1].islower() for at in (0, *agreed)]
    has_capitals = sum(in_lower_case) <= len(in_lower_case) / 2
    ends = {end for end in agreed if not _goes_on(masked, end, language, has_capitals)}
    start = 0
    for end in sorted(ends | {found.end() for found in _BEFORE_AN_ITEM.finditer(text)}):
        cut = start + len(text[start:end].rstrip(_OPENING_MARKS))
        if text[cut - 1 : cut].isspace():  # these marks open the next sentence
            end = cut
        if not _LIST_NUMBER.fullmatch(text[start:end].strip()):
            yield start, end
            start = end
    yield start, len(text)


def _ends(text: str, code: str) -> Iterator[int]:
    """Where each sentence but the first starts. The library drops some spaces, so it is sought."""
    place = 0
    for before, piece in pairwise(filter(None, map(str.strip, _segments(text, code)))):
        found = text.find(before, place)
        place = max(place, found + len(before) if found >= 0 else 0)
        if found >= 0 and (start := text.find(piece, place)) >= 0:
            yield start


def _segments(text: str, code: str) -> list[str]:
    from sentencex import segment

    try:
        return list(segment(code, text))
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
            raise
        return [text]


def _goes_on(text: str, end: int, language: Language, has_capitals: bool) -> bool:
    before = text[max(0, end - 30) : end]
    if "\n" in before[len(before.rstrip()) :] or not before.rstrip().endswith("."):
        return False
    if re.search(r"\b\d{1,2}\. $", before) and _GERMAN_MONTH.match(text, end):  # as in "3. Mai"
        return True
    word = ending_in(language.abbreviations).search(before.rstrip()[:-1])
    return (has_capitals and text[end].islower()) or bool(word and not text[end].isupper())


def _fitted(
    text: str, start: int, end: int, read: Callable[[str], Tokens], most: int
) -> Iterator[Sentence]:
    piece = text[start:end].strip()
    if not any(map(str.isalnum, piece)):
        return
    start = text.index(piece[0], start)
    end = start + len(piece)
    tokens = read(piece)
    if tokens.full_length <= most or len(piece) == 1:
        yield Sentence(piece, start, end, tokens)
        return
    size = -(-len(piece) // (tokens.full_length // most + 1))
    while start < end:
        stop = min(start + size, end)
        space = text.rfind(" ", start + size // 2 + 1, stop + 1)
        stop = space if stop < end and space > 0 else stop
        yield from _fitted(text, start, stop, read, most)
        start = stop

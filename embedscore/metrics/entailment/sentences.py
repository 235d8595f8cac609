"""Cuts a text into sentences that fit a window."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from embedscore.text.reader import Tokens

_QUOTES = "\"'`‘’“”«»"
# The library never splits inside quotation marks, and takes a stray apostrophe for one.
_QUOTE = re.compile(rf"(?<!\w)[{_QUOTES}]|[{_QUOTES}](?!\w)")
_LIST_NUMBER = re.compile(r"\d{1,3}[.)]")


class Sentence(NamedTuple):
    text: str
    start: int
    end: int
    tokens: Tokens


def split_sentences(text: str, read: Callable[[str], Tokens], most: int) -> Iterator[Sentence]:
    """Those with a letter or a digit. One of over `most` tokens comes in parts."""
    for start, end in _spans(text):
        yield from _fitted(text, start, end, read, most)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    from sentencex import segment

    start = 0
    for end in accumulate(map(len, segment("en", _QUOTE.sub(" ", text)))):
        if end >= len(text):
            break
        cut = start + len(text[start:end].rstrip(_QUOTES))
        if text[cut - 1 : cut].isspace():  # these marks open the next sentence
            end = cut
        if not _LIST_NUMBER.fullmatch(text[start:end].strip()):
            yield start, end
            start = end
    yield start, len(text)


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

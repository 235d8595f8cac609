"""Tokenises a text word by word, and each word only the first time that it is met.

That is several times as fast as any tokenizer's own batches, and needs no pool of threads.
"""

import re
from array import array
from collections.abc import Callable, Collection

Tokenize = Callable[[str], list[int]]

# A space that follows a word, and does not end the text. Any other stays with the next word.
_BETWEEN = re.compile(r" (?<=\S )(?=.)", re.DOTALL)
_MOST_WORDS = 1 << 16
_LONGEST = 32  # characters of a word that is remembered


class _SpecialError(Exception):
    """The word holds a token that may change its neighbours."""


class _Memo(dict[str, bytes]):
    def __init__(self, tokenize: Tokenize, before: str, special: Collection[int | None]) -> None:
        self._tokenize = tokenize
        self._before = before
        self._special = frozenset(special)

    def __missing__(self, word: str) -> bytes:
        ids = self._tokenize(self._before + word)
        if not self._special.isdisjoint(ids):
            raise _SpecialError
        found = as_bytes(ids)
        if len(word) <= _LONGEST:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = found
        return found


class ByWords:
    """For a tokenizer that never joins a word to the space after it.

    `space` is what stands for that space when the next word is tokenised alone.
    """

    def __init__(self, tokenize: Tokenize, space: str, special: Collection[int | None]) -> None:
        first = _Memo(tokenize, "", special)
        self._first = first.__getitem__
        self._later = (_Memo(tokenize, space, special) if space else first).__getitem__

    def read(self, text: str) -> bytes | None:
        """The text's ids, or None if one of them is `special`."""
        words = iter(_BETWEEN.split(text))
        try:
            return self._first(next(words)) + b"".join(map(self._later, words))
        except _SpecialError:
            return None


def as_bytes(ids: list[int]) -> bytes:
    """Four bytes an id, as in `Ids`."""
    return array("i", ids).tobytes()

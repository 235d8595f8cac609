"""BERT's word splitting, as transformers' Python tokenizer does it.

`tokenizer.json` differs: it does not compose accents, keeps unassigned characters, and knows an
older Unicode. Any of these changes the tokens, and with them the score.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Collection

_CHINESE = (
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2CEAF),
    (0x2F800, 0x2FA1F),
)
LONGEST_WORD = 100  # characters; WordPiece takes any longer one for unknown
_KEPT = 4 * LONGEST_WORD  # composing accents or Hangul leaves at least a third of these
_LETTER = f"[^\\W_{''.join(f'{chr(first)}-{chr(last)}' for first, last in _CHINESE)}]"
# The look behind keeps the search from starting again at each letter of a word.
_RUN = re.compile(f"(?<!{_LETTER})({_LETTER}{{{_KEPT}}}){_LETTER}++|([ \t\n\r])[ \t\n\r]++")


class _Rule(dict[int, str]):
    """A `str.translate` table that fills itself in as characters turn up."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        result = self._rule(chr(code))
        if len(self) < 1 << 16:
            self[code] = result
        return result


def _clean(char: str) -> str:
    if char in "\t\n\r":
        return " "
    return "" if char == "\ufffd" or unicodedata.category(char)[0] == "C" else char


def _clean_and_split_chinese(char: str) -> str:
    char = _clean(char)
    is_chinese = char and any(first <= ord(char) <= last for first, last in _CHINESE)
    return f" {char} " if is_chinese else char


def _split_punctuation(char: str) -> str:
    is_mark = char in string.punctuation or unicodedata.category(char)[0] == "P"
    return f" {char} " if is_mark else char


_CLEAN = _Rule(_clean)
_CLEAN_CHINESE = _Rule(_clean_and_split_chinese)
_PUNCTUATION = _Rule(_split_punctuation)
_NO_ACCENTS = _Rule(lambda char: "" if unicodedata.category(char) == "Mn" else char)
LOWER_EACH = _Rule(str.lower)  # unlike str.lower, blind to context: a final sigma stays medial


def split_words(
    text: str, *, lowercase: bool, strip_accents: bool, split_chinese: bool, whole: Collection[str]
) -> list[str]:
    """The words that WordPiece then divides. Those in `whole` are left as they are."""
    text = unicodedata.normalize("NFC", text.translate(_CLEAN_CHINESE if split_chinese else _CLEAN))
    words = []
    for word in text.split():
        if word not in whole:
            if lowercase:
                word = word.lower()
            if strip_accents and not word.isascii():
                word = unicodedata.normalize("NFD", word).translate(_NO_ACCENTS)
        if word in whole or word.isalnum():
            words.append(word)
        else:
            words += word.translate(_PUNCTUATION).split()
    return words


def shorten_runs(text: str) -> str:
    """The text with the same tokens, but no endless word or stretch of spaces."""
    return _RUN.sub(r"\1\2", text) if len(text) > 10 * _KEPT else text

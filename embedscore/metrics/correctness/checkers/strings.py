"""Which references are strings and no language: a program's output, a grid, a cipher, a code."""

import ast
import json
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from embedscore.text.languages.language import Language, whole

MOST_CHARACTERS = 10_000  # of a literal
_QUESTION = 4000  # characters at its end
_CODE = re.compile(r"^ *(?:def \w+\(|assert |>>> )|\bprintf?\(|console\.log\(|```\w", re.M)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?")
_CELL = re.compile(r"-?\d+(?:\.\d+)?|[#_.@?]?[A-Z][#_.@?]?|[#_.@?*ox]")
_MATHS = re.compile(r"[\\^=+*/(<>]")
_WORD = re.compile(r"[^\W_]+")
_UNSPEAKABLE = re.compile(r"([a-z])\1\1|^[^aeiouy]{6,}$|[^aeiouy\W]{7}|q[^uai]", re.IGNORECASE)
_MIXED = re.compile(r"(?=.{6})(?:[a-zA-Z]*\d+[a-zA-Z]+){2,}\d*|0x[\da-fA-F]+|0b[01]+")
_FORMULA = re.compile(r"(?:[A-Z][a-z]?\d*)+")  # a chemist's, which has other spellings
_MATRIX = re.compile(r"\\(?:begin|end)\{\w+\}(?:\{[lcr|]+\})?|&|\\[ ,;]")
_ESCAPE = re.compile(r"""\\(?:([\n\\'"abfnrtvxuUN0-7])|.)""")  # Python warns of any other
_NO_LITERAL = object()


class ExactString(NamedTuple):
    text: str  # as a program would print it
    value: object = _NO_LITERAL  # if the reference is a literal of Python or JSON
    has_cells: bool = False  # then any white space parts them

    def equals(self, answer: str) -> bool:
        """But for the quotes around it."""
        if answer == self.text:
            return True
        value = literal(answer)
        if self.value is not _NO_LITERAL and not isinstance(self.value, str):
            has_its_keys = answer.count(":") == self.text.count(":")  # Python drops a repeated one
            return has_its_keys and type(value) is not int and _are_same(self.value, value)
        if self.has_cells:
            return _have_the_same_cells(self.text, value if isinstance(value, str) else answer)
        is_quoted = answer[:1] + answer[-1:] in ("''", '""', "“”", "‘’")
        return value == self.text or (
            is_quoted and answer[1:-1] == self.text and value is _NO_LITERAL
        )


def as_a_string(reference: str) -> ExactString:
    value = literal(reference)
    text = value if isinstance(value, str) else reference
    return ExactString(text, value, value is _NO_LITERAL and _is_a_grid(reference))


def literal(text: str) -> object:
    if len(text) <= MOST_CHARACTERS:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(_ESCAPE.sub(lambda e: e[0] if e[1] else f"\\{e[0]}", text))
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return _NO_LITERAL


def is_plainly_a_string(reference: str, question: str, language: Language) -> bool:
    """Though a checker of values might read it too."""
    question = question[-_QUESTION:]
    if _is_a_grid(reference):
        return True
    value = literal(reference) if reference[:1] in "'\"[({b" else _NO_LITERAL
    if _holds_a_string(value):
        return reference[0] != '"' or not question or bool(_CODE.search(question))  # or a title
    if _CODE.search(question) and len(reference.split()) <= 2 * len(_MATHS.findall(reference)) + 3:
        return not _NUMBER.fullmatch(reference) or "assert " in question
    if _CODE.search(question) and literal(reference) is not _NO_LITERAL:
        return True
    is_yes_or_no = whole(f"{language.yes}|{language.no}").fullmatch(reference)
    if is_yes_or_no or _MATHS.search(reference) or _NUMBER.fullmatch(reference):
        return False
    is_a_code = _MIXED.fullmatch(reference) and not _FORMULA.fullmatch(reference)
    return bool(is_a_code or whole(language.asks_for_a_string).search(question))


def is_no_language(reference: str, question: str) -> bool:
    """For one that no checker of values reads."""
    words = _WORD.findall(reference)
    if reference.isascii() and len(words) == 1 and len(reference) > 4 and words[0].isalpha():
        is_a_numeral = re.fullmatch("[IVXLCDM]+", reference)
        if _UNSPEAKABLE.search(reference) and not (is_a_numeral or reference.istitle()):
            return True
    return _is_made_from(words, _WORD.findall(question[-_QUESTION:]))


def _is_made_from(words: list[str], given: list[str]) -> bool:
    """By moving the letters or the words of a stretch of the question, or by a cipher."""
    own = "".join(words)
    if not 5 <= len(own) <= 500 or not own.isascii():
        return False
    lengths, letters = sorted(map(len, words)), Counter(own)
    for start in range(len(given) - len(words) + 1):
        stretch = given[start : start + len(words)]
        other = "".join(stretch)
        if len(other) != len(own) or other.lower() == own.lower():
            continue
        is_substituted = len({*zip(own, other, strict=True)}) == len(letters) == len({*other})
        if sorted(map(len, stretch)) == lengths and (
            Counter(other) == letters or (is_substituted and len(own) - len(letters) > 4)
        ):
            return True
    return False


def _is_a_grid(text: str) -> bool:
    cells = text.split()
    if len(cells) < 2 or _THOUSANDS.fullmatch(text):
        return False
    if "\n" in text and len({*map(len, cells)}) == 1 and len(cells) == len(text.splitlines()):
        return all(cell.isdigit() or not cell.isalnum() for cell in cells)
    has_enough = len(cells) > 2 or all(map(_NUMBER.fullmatch, cells))
    return has_enough and all(map(_CELL.fullmatch, cells)) and not {"*", "x"} & {cells[1]}


def _have_the_same_cells(expected: str, answer: str) -> bool:
    answer = _MATRIX.sub(" ", answer.replace("\\\\", "\n"))
    shapes = [
        [len(e.split()) for e in text.splitlines() if e.strip()] for text in (expected, answer)
    ]
    return expected.split() == answer.split() and (shapes[0] == shapes[1] or 1 in map(len, shapes))


def _holds_a_string(value: object) -> bool:
    """Or anything else that no formula has."""
    if isinstance(value, list | tuple | set):
        return any(map(_holds_a_string, value))
    return value is None or isinstance(value, str | bytes | bool | dict)


def _are_same(a: object, b: object) -> bool:
    """1, 1.0 and True differ, as they do in print."""
    if type(a) is not type(b) or a != b:
        return False
    if isinstance(a, dict) and isinstance(b, dict):
        return all(_are_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return all(map(_are_same, a, b))
    return True

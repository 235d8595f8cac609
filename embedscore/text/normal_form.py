"""One spelling for texts that look the same, for the metrics whose formulas are ours."""

import re
import unicodedata

from embedscore.text.rows import Row

_OTHER_SPACES = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")


def with_plain_spaces(text: str) -> str:
    return text if text.isascii() else _OTHER_SPACES.sub(" ", text)


def normalised(text: str) -> str:
    """With composed accents, and an ordinary space for any other, such as a no-break one."""
    return unicodedata.normalize("NFC", with_plain_spaces(text))


def normalised_row(row: Row) -> Row:
    if all(map(str.isascii, row.texts)):
        return row
    return row._replace(
        candidate=normalised(row.candidate),
        references=tuple(map(normalised, row.references)),
        question=normalised(row.question),
        sources=tuple(map(normalised, row.sources)),
    )


def places_in(text: str) -> range | list[int]:
    """For each place in the normalised text, the place in this one."""
    if unicodedata.is_normalized("NFC", text):
        return range(len(text) + 1)
    places: list[int] = []
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or _starts_anew(text[max(start, end - 4) : end], text[end]):
            places += [start] * len(unicodedata.normalize("NFC", text[start:end]))
            start = end
    return [*places, len(text)]


def _starts_anew(before: str, char: str) -> bool:
    """Hangul composes too, though its parts are no combining marks."""
    if unicodedata.combining(char):
        return False
    apart, together = (len(unicodedata.normalize("NFC", each)) for each in (before, before + char))
    return together > apart

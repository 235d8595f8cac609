"""Checks the texts that a caller hands in."""

from collections.abc import Collection, Iterable, Mapping, Set, Sized
from typing import NamedTuple

from embedscore.errors import EmbedScoreError, describe


class Row(NamedTuple):
    """Stripped texts."""

    candidate: str
    references: tuple[str, ...]


def read_rows(candidates: object, references: object) -> list[Row]:
    candidates = list(ordered(candidates, "candidates"))
    references = list(ordered(references, "references"))
    if len(candidates) != len(references):
        raise EmbedScoreError(unequal_counts(candidates, references))
    return [
        Row(clean_text(candidate, f"candidates[{i}]"), clean_texts(group, f"references[{i}]"))
        for i, (candidate, group) in enumerate(zip(candidates, references, strict=True))
    ]


def unequal_counts(candidates: Sized, references: Collection[object]) -> str:
    counts = f"There are {len(candidates)} candidates and {len(references)} references."
    sizes = {
        len(group) if is_list(group) and isinstance(group, Sized) else -1 for group in references
    }
    if sizes == {len(candidates)}:
        return (
            f"{counts} The references look transposed, with a list for each set. Give a list for "
            "each candidate instead: list(zip(*references))."
        )
    return f"{counts} Give one entry in references for each candidate: a text, or a list of texts."


def is_list(value: object) -> bool:
    """Whether iterating gives the value's items in order, not characters, keys or column names."""
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | bytearray | Mapping | Set)
        and not hasattr(type(value), "columns")
        and getattr(value, "ndim", 1) > 0
    )


def ordered(value: object, name: str) -> Iterable[object]:
    if isinstance(value, str):
        raise EmbedScoreError(
            f"{name} is one string, and must be a list of texts. For one text, pass [text]."
        )
    if not (is_list(value) and isinstance(value, Iterable)):
        raise EmbedScoreError(f"{name} must be a list of texts, not {describe(value)}.")
    return value


def clean_texts(value: object, place: str) -> tuple[str, ...]:
    """One text or a list of them."""
    if not is_list(value):
        return (clean_text(value, place),)
    texts = tuple(clean_text(text, f"{place}[{i}]") for i, text in enumerate(ordered(value, place)))
    if not texts:
        raise EmbedScoreError(
            f'{place} is an empty list. Give at least one text, or "" for a blank.'
        )
    return texts


def clean_text(value: object, place: str) -> str:
    if not isinstance(value, str):
        raise EmbedScoreError(
            f'{place} is {describe(value)}, not a text. Give a string, or "" for a blank.'
        )
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise EmbedScoreError(
                f"{place} holds half of a surrogate pair, U+{ord(value[error.start]):04X}, at "
                f"character {error.start + 1}. Remove it, or decode the text again from its source."
            ) from None
    return str.strip(value)

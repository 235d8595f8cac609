"""Pairs from line-aligned text files and from JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from embedscore.errors import EmbedScoreError
from embedscore.files.lines import name_of, read_lines
from embedscore.metrics.pairs import clean_text, clean_texts


class Record(NamedTuple):
    line: int
    candidate: str
    references: Sequence[str]


def read_aligned(candidates: str, references: Sequence[str]) -> Iterator[Record]:
    """Line N of each file belongs to pair N."""
    files = [candidates, *references]
    readers = [read_lines(file) for file in files]
    for line, texts in enumerate(zip_longest(*readers), 1):
        if None in texts:
            counts = (
                f"{name_of(file)} has {line - (text is None) + sum(1 for _ in reader)}"
                for file, text, reader in zip(files, texts, readers, strict=True)
            )
            raise EmbedScoreError(
                f"The files differ in their number of lines: {', '.join(counts)}. Give each pair "
                "one line in every file. Blank lines count, at the end too. For texts with line "
                "breaks, use JSON Lines."
            )
        yield Record(line, texts[0], texts[1:])


def read_jsonl(file: str) -> Iterator[Record]:
    """An object a line, with `candidate` and `reference`. Blank lines are passed over."""
    for line, text in enumerate(read_lines(file), 1):
        if not text.strip():
            continue
        place = f"{name_of(file)}, line {line}"
        fields = _parse(text, place)
        candidate, reference = (_field(fields, name, place) for name in ("candidate", "reference"))
        yield Record(
            line,
            clean_text(candidate, f"{place}: candidate"),
            clean_texts(reference, f"{place}: reference"),
        )


def _parse(text: str, place: str) -> dict[str, Any]:
    shape = (
        'Each line must be an object such as {"candidate": "...", "reference": "..."}. '
        "For plain text files, use -c and -r."
    )

    def without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
        for name in ("candidate", "reference"):
            if sum(key == name for key, _ in items) > 1:
                raise EmbedScoreError(
                    f"{place} has the field {name!r} twice. Give it once, and put several "
                    "references in a list."
                )
        return dict(items)

    try:
        fields = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise EmbedScoreError(
            f"{place}, column {error.colno}, is not valid JSON ({error.msg}). {shape}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise EmbedScoreError(
            f"{place} is nested too deeply or has too long a number. {shape}"
        ) from error
    if not isinstance(fields, dict):
        raise EmbedScoreError(f"{place} is not a JSON object. {shape}")
    return fields


def _field(fields: dict[str, Any], name: str, place: str) -> Any:
    if name not in fields:
        raise EmbedScoreError(
            f"{place} has no field {name!r}, only: {', '.join(map(repr, fields)) or 'none'}. "
            "Name the fields 'candidate' and 'reference'."
        )
    return fields[name]

"""The benchmark's pairs: seeded news-like sentences of our own, or a file."""

import json
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from tests.support.texts import Pair, own_pairs


def read_rows(path: Path, count: int | None = None) -> list[dict[str, Any]]:
    """The rows of a JSON Lines file, or `count` of them, evenly spread."""
    with path.open(encoding="utf-8") as stream:
        rows = [json.loads(line) for line in stream if line.strip()]
    count = min(count or len(rows), len(rows))
    return [rows[index * len(rows) // count] for index in range(count)]


def unrepeated_pairs(path: Path | None, count: int | None = None) -> list[Pair]:
    """A file's pairs, over and over if need be. Each text ends in a number of its own."""
    if path is None:
        return own_pairs(count or 6000)

    def as_one(references: str | list[str]) -> str:
        return references if isinstance(references, str) else references[0]

    rows = read_rows(path)
    numbered = enumerate(islice(cycle(rows), count or len(rows)))
    return [
        (f"{row['candidate']} {2 * index}", f"{as_one(row['reference'])} {2 * index + 1}")
        for index, row in numbered
    ]

"""Finds each row's earlier score."""

from collections import Counter
from collections.abc import Sequence

from embedscore.errors import EmbedScoreError
from embedscore.files.columns.roles import Role
from embedscore.files.reading.metadata import SYSTEM, labels, place_of
from embedscore.files.reading.records import Record


def in_the_same_order(
    new: Sequence[Record], old: Sequence[Record], files: tuple[str, str], id_: Role
) -> list[Record]:
    """The old rows: by id, and if ids repeat also by system; or else by their lines."""
    sides = list(zip((new, old), files, strict=True))
    ours, theirs = (labels(records, id_, file) for records, file in sides)
    if not (ours and theirs):
        if len(new) != len(old):
            raise EmbedScoreError(
                f"{files[0]} has {len(new):,} rows and {files[1]} has {len(old):,}, and no id "
                "matches them. Score the same rows, or name an id with --id-field."
            )
        ours, theirs = (_lines(records) for records in (new, old))
    elif len(set(ours)) < len(ours):
        ours, theirs = (
            _with_system(ids, *side) for ids, side in zip((ours, theirs), sides, strict=True)
        )
    for keys, file in zip((ours, theirs), files, strict=True):
        [(key, count)] = Counter(keys).most_common(1)
        if count > 1:
            raise EmbedScoreError(f"{file} repeats the id {key!r}. Name another with --id-field.")
    for key in sorted(set(ours) ^ set(theirs))[:1]:
        raise EmbedScoreError(
            f"Only {files[key not in ours]} has the row {key!r}. Score the same rows in both."
        )
    by_key = dict(zip(theirs, old, strict=True))
    matched = [by_key[key] for key in ours]
    for record, earlier in zip(new, matched, strict=True):
        references = sorted(record.row.references), sorted(earlier.row.references)
        if all(references) and references[0] != references[1]:
            raise EmbedScoreError(
                f"The references differ in {place_of(record, files[0])} and "
                f"{place_of(earlier, files[1])}. Score the same rows in both."
            )
    return matched


def _lines(records: Sequence[Record]) -> list[str]:
    """From the first, as one input may have a header. A run that skipped a row has a gap."""
    lines = [int(float(record.others["line"])) for record in records]
    first = min(lines)
    return [f"number {line - first + 1}" for line in lines]


def _with_system(ids: Sequence[str], records: Sequence[Record], file: str) -> list[str]:
    systems = labels(records, SYSTEM, file)
    return list(map("/".join, zip(systems, ids, strict=True))) if systems else list(ids)

"""Finds each row's earlier score."""

from collections import Counter
from collections.abc import Sequence

from embedscore.errors import EmbedScoreError
from embedscore.files.columns.roles import Role
from embedscore.files.reading.metadata import POSITION, SYSTEM, labels, place_of, question_of
from embedscore.files.reading.records import Record
from embedscore.files.saved_scores import check_unshifted, positions

Sides = Sequence[tuple[Sequence[Record], str]]  # the new rows and the old, each with their file


def earlier_rows(
    new: Sequence[Record], old: Sequence[Record], files: tuple[str, str], id_: Role
) -> list[int | None]:
    """Each new row's index among the old, or None for one that was added. None may be gone."""
    ours, theirs = _keys(list(zip((new, old), files, strict=True)), id_)
    for keys, file in zip((ours, theirs), files, strict=True):
        [(key, count)] = Counter(keys).most_common(1)
        if count > 1:
            raise EmbedScoreError(f"{file} repeats the id {key!r}. Name another with --id-field.")
    for key in sorted(set(theirs) - set(ours))[:1]:
        raise EmbedScoreError(
            f"Only {files[1]} has the row {key[:80]!r}. Score it again, or take it out of both."
        )
    places = {key: index for index, key in enumerate(theirs)}
    matched = list(map(places.get, ours))
    for record, earlier in ((new[i], old[at]) for i, at in enumerate(matched) if at is not None):
        references = sorted(record.row.references), sorted(earlier.row.references)
        if all(references) and references[0] != references[1]:
            raise EmbedScoreError(
                f"The references differ in {place_of(record, files[0])} and "
                f"{place_of(earlier, files[1])}. Score the same rows in both."
            )
    return matched


def _keys(sides: Sides, id_: Role) -> Sequence[Sequence[str]]:
    """Ids, with the system if they repeat; or else the cases' own texts; or else positions."""
    ids = [labels(records, id_, file) or [] for records, file in sides]
    if all(ids):
        is_repeated = len(set(ids[0])) < len(ids[0])
        return (
            [_with_system(*each) for each in zip(ids, sides, strict=True)] if is_repeated else ids
        )
    (new, new_file), (old, old_file) = sides
    has_references = all(record.row.references for record in (*new, *old))
    cases = [[_case(record, has_references) for record in records] for records, _ in sides]
    if all(all(its) and len(set(its)) == len(its) for its in cases) and {*cases[1]} <= {*cases[0]}:
        return cases
    if len(new) != len(old) and not any(POSITION in its[0].others for its in (new, old)):
        raise EmbedScoreError(
            f"{new_file} has {len(new):,} rows and {old_file} has {len(old):,}, and nothing tells "
            "which was added. Name an id with --id-field, or score both with --keep-texts."
        )
    check_unshifted({new_file: new, old_file: old})
    keys = [[f"number {place}" for place in positions(*side)] for side in sides]
    return [_with_system(*each) for each in zip(keys, sides, strict=True)]


def _case(record: Record, has_references: bool) -> str:
    references = sorted(record.row.references) if has_references else []
    return " ".join([question_of(record), *references]).strip()


def _with_system(ids: Sequence[str], side: tuple[Sequence[Record], str]) -> Sequence[str]:
    systems = labels(side[0], SYSTEM, side[1]) if len(set(ids)) < len(ids) else None
    return list(map("/".join, zip(systems, ids, strict=True))) if systems else ids

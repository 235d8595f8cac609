"""Several systems' answers, lined up on the same rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from embedscore.errors import EmbedScoreError
from embedscore.files.columns.roles import Role
from embedscore.files.reading.inputs import Skips
from embedscore.files.reading.metadata import POSITION, labels, place_of, question_of
from embedscore.files.reading.records import Record
from embedscore.files.saved_scores import check_unshifted, positions
from embedscore.text.rows import QUESTION, REFERENCE, Column


class System(NamedTuple):
    file: str
    rows: dict[str, Record]  # by id, or else by position


def line_up(
    files: Mapping[str, Sequence[Record]],
    system: Role,
    id_: Role,
    skips: Skips | None = None,
    is_saved: bool = False,
) -> dict[str, System]:
    """Each system's rows, in the order of the first system's. A file's one system has its name.

    With `skips`, a row is left out for all systems if one of them lacks it or its text.
    Only files of saved scores may come without their texts.
    """
    stems = [Path(file.removesuffix(".gz")).stem for file in files]
    systems: dict[str, System] = {}
    has_ids = True
    # Line 0 is a reference with no answer.
    answered = {file: [record for record in its if record.line] for file, its in files.items()}
    in_column = {file: labels(records, system, file) or [] for file, records in answered.items()}
    counts = Counter(name for names in in_column.values() for name in set(names))
    for (file, records), stem in zip(answered.items(), stems, strict=True):
        own_name = stem if stems.count(stem) == 1 else file
        names = in_column[file]
        ids = labels(records, id_, file)
        is_shared = any(counts[name] > 1 for name in names)
        # A file that has each row once is one system, whichever model wrote the row.
        has_each_once = not system.given and (ids is None or len(set(ids)) == len(ids))
        if not names or (len(files) > 1 and len(set(names)) == 1) or (is_shared and has_each_once):
            names = [own_name] * len(records)
        elif is_shared:
            names = [f"{own_name}/{name}" for name in names]
        has_ids = has_ids and ids is not None
        for index, (name, record) in enumerate(zip(names, records, strict=True)):
            found = systems.setdefault(name, System(file, {}))
            key = ids[index] if ids else str(len(found.rows) + 1)
            if found.file != file:
                raise EmbedScoreError(
                    f"{found.file} and {file} both have a system {name}. Rename one."
                )
            if key in found.rows:
                raise EmbedScoreError(
                    f"{place_of(record, file)} repeats the id {key!r} for {name}. Give each row "
                    "its own id, or name other columns with --id-field and --system-field."
                )
            found.rows[key] = record
    if is_saved and not has_ids:
        systems, has_ids = _by_position(systems, id_)
    if skips:
        _count_unanswered(files.values(), skips)
        systems = _without_gaps(systems, skips, has_ids)
    (first_name, first), *_ = systems.items()
    for name, other in systems.items():
        _check_same(first_name, first, name, other, is_saved)
        if not has_ids:
            _check_order(first, other)
    return {n: System(s.file, {key: s.rows[key] for key in first.rows}) for n, s in systems.items()}


def _by_position(systems: dict[str, System], id_: Role) -> tuple[dict[str, System], bool]:
    """Saved rows under their positions in the input, and whether any file notes those."""
    runs = {name: list(system.rows.values()) for name, system in systems.items()}
    unnamed = [name for name, its in runs.items() if not labels(its, id_, systems[name].file)]
    if len({systems[name].file for name in unnamed}) == len(unnamed):  # or they lie among others
        check_unshifted({name: runs[name] for name in unnamed})
    for name in unnamed:
        placed = sorted(
            zip(positions(runs[name], name), runs[name], strict=True), key=itemgetter(0)
        )
        systems[name] = systems[name]._replace(rows={str(place): row for place, row in placed})
    return systems, any(POSITION in its[0].others for its in runs.values())


def _check_order(first: System, other: System) -> None:
    """Systems may have prompts of their own, but not each other's in another order."""
    ours, theirs = ({k: question_of(r) for k, r in each.rows.items()} for each in (first, other))
    asked = set(theirs.values()) - {""}
    for key in (key for key, text in ours.items() if text != theirs[key] and text in asked):
        raise EmbedScoreError(
            f"The questions differ in {place_of(first.rows[key], first.file)} and "
            f"{place_of(other.rows[key], other.file)}, and the rows have no id. Sort both files "
            "alike, or name an id with --id-field."
        )


def _count_unanswered(files: Iterable[Sequence[Record]], skips: Skips) -> None:
    """The references that no file has a candidate for."""
    first, *others = ({r.others["id"]: r.lack for r in rows if not r.line} for rows in files)
    for key, lack in first.items():
        if all(key in other for other in others):
            skips.add(lack)


def _without_gaps(systems: dict[str, System], skips: Skips, has_ids: bool) -> dict[str, System]:
    """Without ids, nothing says which of a shorter system's rows is absent."""
    gaps = set()
    keys = dict.fromkeys(key for system in systems.values() for key in system.rows)
    for key in keys:
        for name, system in systems.items():
            absent = f"{name} lacks the id {key!r}." if has_ids else ""
            lack = system.rows[key].lack if key in system.rows else absent
            if lack:
                skips.add(lack)
                skips.uneven += any(
                    key in e.rows and not e.rows[key].lack for e in systems.values()
                )
                gaps.add(key)
                break
    skips.report(has_rows_left=len(gaps) < len(keys))
    return {
        name: System(system.file, {k: row for k, row in system.rows.items() if k not in gaps})
        for name, system in systems.items()
    }


def _check_same(first_name: str, first: System, name: str, other: System, is_saved: bool) -> None:
    fix = "A paired test needs the same rows from every system."
    odd = [key for key in first.rows | other.rows if (key in first.rows) != (key in other.rows)]
    if odd:
        raise EmbedScoreError(
            f"The systems have different rows: {first_name} has {len(first.rows)} and {name} has "
            f"{len(other.rows)}, and only one of them has row {odd[0]!r}. {fix}"
        )
    for key, record in first.rows.items():
        for column in (REFERENCE, QUESTION):  # but each system may have found its own sources
            ours, theirs = (_in_any_order(column, each) for each in (record, other.rows[key]))
            is_unknown = is_saved and not (ours and theirs)
            if ours != theirs and not is_unknown:
                raise EmbedScoreError(
                    f"The systems have different rows: the {column.plural} differ in "
                    f"{place_of(record, first.file)} and {place_of(other.rows[key], other.file)}. "
                    f"{fix}"
                )


def _in_any_order(column: Column, record: Record) -> list[str]:
    value = column.of(record.row)
    return [value] if isinstance(value, str) else sorted(value)

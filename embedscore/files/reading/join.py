"""Candidates from one file and their references from others, matched by id."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.roles import Role, listed, plain
from embedscore.files.reading.metadata import ID, SYSTEM, id_label, place_of, question_of
from embedscore.files.reading.records import Record
from embedscore.files.streams import name_of

_LIKE_AN_ID = re.compile(r"(.*_)?(q?id|uu?id|idx|index)")
_KEY = Role("id", "", "--join-on")
_MOST_NAMED = 5


class Side(NamedTuple):
    file: str
    records: Iterator[Record]


class JoinOptions(NamedTuple):
    on: str | None = None  # a column of both sides, or CANDIDATES=REFERENCES
    system: str | None = None  # a column under which an id may come again
    may_skip: bool = False  # whether a row with no partner is only marked

    @property
    def columns(self) -> list[str]:
        return self.on.split("=", 1) if self.on else []


def joined(candidates: Side, references: Side, joining: JoinOptions) -> Iterator[Record]:
    """In the order of the candidates. No side is empty. The references are held in memory.

    Under `may_skip`, a reference with no candidate comes last, as a record on line 0.
    """
    held = list(references.records)
    first = next(candidates.records)
    candidates = candidates._replace(records=chain([first], candidates.records))
    keys = _keys(candidates.file, first, references.file, held[0], joining)
    if keys is None:
        yield from _by_position(candidates, references.file, held)
        return
    by_id = _by_id(references.file, held, keys[1])
    apart = [joining.system] if joining.system else [*SYSTEM.matches(first.others), "filter"]
    has_usual_id = bool(ID.matches(first.others))  # by which `compare` pairs the systems' rows
    seen = set()
    doubled = []
    strays = []
    for record in candidates.records:
        key = _key(record, keys[0], candidates.file)
        if not has_usual_id:
            record = record._replace(others={**record.others, ID.name: key})
        whose = tuple(str(record.others.get(name)) for name in apart)
        if (key, whose) in seen:
            doubled.append(key)
        seen.add((key, whose))
        if key in by_id:
            yield _merged(record, by_id[key])
        elif joining.may_skip:
            yield record._replace(lack=f"{name_of(references.file)} lacks the id {key!r}.")
        else:
            strays.append(key)
    _check_single(candidates.file, doubled)
    answered = {key for key, _ in seen}
    unanswered = [key for key in by_id if key not in answered]
    if not joining.may_skip:
        _check_complete({references.file: strays, candidates.file: unanswered})
    for key in unanswered:
        lack = f"{name_of(candidates.file)} lacks the id {key!r}."
        yield by_id[key]._replace(line=0, others={ID.name: key}, lack=lack)


def _keys(
    file: str, first: Record, other_file: str, other: Record, joining: JoinOptions
) -> tuple[str, str] | None:
    """The id's column on each side, or None where there is none."""
    if joining.on:
        wanted = joining.columns
        return _named_key(wanted[0], first, file), _named_key(wanted[-1], other, other_file)
    ids = [_like_ids(first), _like_ids(other)]
    shared = [(a, b) for a in ids[0] for b in ids[1] if plain(a) == plain(b)]
    # OpenAI's `custom_id` is also our `id`.
    usual = [pair for name in ("custom_id", "id") for pair in shared if plain(pair[0]) == name]
    if usual or len(shared) == 1:
        return (usual or shared)[0]
    if all(ids):
        example = shared[0][0] if shared else f"{ids[0][0]}={ids[1][0]}"
        raise EmbedScoreError(
            f"{name_of(file)} has {listed(ids[0])} and {name_of(other_file)} has "
            f"{listed(ids[1])}. Say which match their rows, as in --join-on {example}"
        )
    return None


def _like_ids(record: Record) -> list[str]:
    return [name for name in record.others if _LIKE_AN_ID.fullmatch(plain(name))]


def _named_key(name: str, record: Record, file: str) -> str:
    found = _KEY.named(name).matches(record.others)
    if not found:
        raise EmbedScoreError(
            f"{place_of(record, file)} has no field {name!r} to join on, only: "
            f"{listed(record.others)}. Where the files' names for it differ, give both, "
            "as in --join-on id=qid."
        )
    return found[0]


def _key(record: Record, column: str, file: str) -> str:
    return id_label(record.others.get(column), f"{place_of(record, file)}: {column}")


def _by_id(file: str, records: Iterable[Record], column: str) -> dict[str, Record]:
    by_id: dict[str, Record] = {}
    doubled = []
    for record in records:
        key = _key(record, column, file)
        if by_id.setdefault(key, record) is not record:
            doubled.append(key)
    _check_single(file, doubled)
    return by_id


def _by_position(candidates: Side, file: str, references: Sequence[Record]) -> Iterator[Record]:
    names = name_of(candidates.file), name_of(file)
    count = 0
    for count, record in enumerate(candidates.records, 1):
        if count <= len(references):
            _check_questions(record, candidates.file, references[count - 1], file)
            yield _merged(record, references[count - 1])
    if count != len(references):
        raise EmbedScoreError(
            f"The files differ in their number of rows: {names[0]} has {count:,} and {names[1]} "
            f"has {len(references):,}. Give both an id column, and name it with --join-on."
        )
    warn(
        f"{names[0]} and {names[1]} share no id, so their rows are matched by position. If they "
        "have one, name it with --join-on."
    )


def _check_questions(record: Record, file: str, other: Record, other_file: str) -> None:
    """One side may have the question inside a longer prompt."""
    shorter, longer = sorted((question_of(each).casefold() for each in (record, other)), key=len)
    if shorter not in ("", longer) and not re.search(rf"(?<!\w){re.escape(shorter)}(?!\w)", longer):
        raise EmbedScoreError(
            f"The questions differ in {place_of(record, file)} and {place_of(other, other_file)}, "
            "so the rows cannot be matched by position. Name a column that matches them, as in "
            "--join-on question"
        )


def _merged(record: Record, other: Record) -> Record:
    row = record.row._replace(
        references=[*record.row.references, *other.row.references],
        question=record.row.question or other.row.question,
        history=record.row.history or other.row.history,
        checker=record.row.checker or other.row.checker,
        sources=record.row.sources or other.row.sources,
    )
    others = dict(record.others)
    for name, value in other.others.items():
        if name == "reference" and name in others:  # a kept text, from a further file
            others[name] = list(row.references)
        else:
            others.setdefault(name, value)
    return record._replace(row=row, others=others, lack=record.lack or other.lack)


def _check_single(file: str, doubled: Sequence[str]) -> None:
    if doubled:
        raise EmbedScoreError(
            f"{name_of(file)} has {_some(list(dict.fromkeys(doubled)))} more than once. Keep one "
            "row for each id. Several references go in a list, and several answers to one id "
            "need a system column."
        )


def _check_complete(lacking: dict[str, list[str]]) -> None:
    found = [f"{name_of(file)} lacks {_some(ids)}" for file, ids in lacking.items() if ids]
    if found:
        raise EmbedScoreError(
            f"{', and '.join(found)}. Add the rows, or leave them out with --skip-missing."
        )


def _some(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    return f"the {'id' if len(ids) == 1 else 'ids'} {listed(ids[:_MOST_NAMED])}{more}"

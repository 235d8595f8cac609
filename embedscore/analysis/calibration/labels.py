"""People's yes-or-no labels in a file."""

from collections.abc import Sequence

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.cell_text import is_missing
from embedscore.files.columns.roles import Role
from embedscore.files.reading.metadata import other_names, place_of
from embedscore.files.reading.records import Record

_YES = ("1", "1.0", "1,0", "true", "yes", "y", "correct", "right", "pass", "good")
_NO = ("0", "0.0", "0,0", "false", "no", "n", "incorrect", "wrong", "fail", "bad")
_NOT_GIVEN = ("", "na", "n/a", "nan", "none", "null", "-", "#n/a")


def labelled(records: Sequence[Record], human: str, file: str) -> tuple[list[Record], list[bool]]:
    [name] = Role("label", "", "--human").named(human).choose(other_names(records), file)
    kept, labels = [], []
    for record in records:
        cell = record.others.get(name)
        text = "" if is_missing(cell) else str(cell).strip().lower()
        if text in _NOT_GIVEN:
            continue
        if text not in (*_YES, *_NO):
            raise EmbedScoreError(
                f"{place_of(record, file)}: {name} is {text[:40]!r}, which is neither yes nor no. "
                "Write 1 or 0. For graded ratings, use `embedscore correlate`."
            )
        kept.append(record)
        labels.append(text in _YES)
    if len(kept) < len(records):
        warn(f"{len(records) - len(kept)} of {len(records)} rows have no {name}, and are left out.")
    return kept, labels

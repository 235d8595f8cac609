"""Scores that `embedscore score` wrote, read again."""

import json
import shlex
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.cell_text import others_of
from embedscore.files.columns.replies import as_list
from embedscore.files.columns.roles import Cells, Role
from embedscore.files.formats.tables import ReadOptions, read_table
from embedscore.files.reading.metadata import numbers, place_of
from embedscore.files.reading.records import Record
from embedscore.files.streams import name_of
from embedscore.files.writing.summary import RunMetric
from embedscore.metrics.base.metric import find_metric
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.signatures import comparable, formula_in, metric_in
from embedscore.support.migrations import completed
from embedscore.text.rows import Row

_LINE = Role("line", "line", "")
Files = Mapping[str, Sequence[Record]]


class SavedScores(NamedTuple):
    files: dict[str, list[Record]]
    parts: list[dict[str, RunMetric]]  # for each metric to use, its part in each file
    every_part: list[RunMetric]  # of the first file, used or not


def find_saved(
    files: Sequence[str],
    reading: ReadOptions,
    wanted: Sequence[str] | None = None,
    new_setting: str | None = None,
    tell: Callable[[str], object] = lambda _: None,
) -> SavedScores | None:
    """None where the texts are to be scored. By default, the metrics are those of every file.

    `new_setting` names one that the user has given, and that saved scores cannot follow.
    """
    found = {file: {p.metric.name: p for p in saved_parts(file, reading)} for file in files}
    if not any(found.values()):
        return None
    records = {file: read_saved(file, reading) for file in files if found[file]}
    first = next(filter(None, found.values()))
    shared = [name for name in first if all(name in parts for parts in found.values())]
    problem = _obstacle(found, wanted or shared or list(first), new_setting)
    bare = [file for file, rows in records.items() if "candidate" not in rows[0].others]
    outdated = _outdated(found, wanted or shared)
    if outdated and wanted and not bare and not outdated.metric.is_remote:
        problem = problem or f"The saved {outdated.metric.name} is by an older formula"
    if problem and bare:
        raise EmbedScoreError(
            f"{problem}, and {bare[0]} holds saved scores with no texts to score again. Give the "
            "files of texts, or score them all with the same settings."
        )
    if problem:
        tell(f"{problem}, so the texts are scored again.")
        return None
    parts = [{file: found[file][name] for file in found} for name in wanted or shared]
    for by_file in parts:
        check_signatures(records, by_file)
    if outdated:
        warn(
            f"The saved {outdated.metric.name} is by an older formula, whose faults the changelog "
            "lists. Score the texts again for today's."
        )
    tell(f"Using the saved scores of {', '.join(wanted or shared)}.")
    return SavedScores(records, parts, list(first.values()))


def require_saved(files: Sequence[str], reading: ReadOptions) -> SavedScores:
    saved = find_saved(files, reading)
    if not saved:
        next(read_table(files[0], [], reading), None)  # refuses a file that is missing or broken
        raise EmbedScoreError(
            f"{name_of(files[0])} holds no saved scores. Write them to a file first: embedscore "
            f"score {shlex.quote(files[0])} -o scores.jsonl"
        )
    return saved


def _outdated(found: dict[str, dict[str, RunMetric]], names: Sequence[str]) -> RunMetric | None:
    used = (parts[name] for parts in found.values() for name in names if name in parts)
    return next((part for part in used if formula_in(part.signature) < part.metric.formula), None)


def _obstacle(
    found: dict[str, dict[str, RunMetric]], wanted: Sequence[str], new_setting: str | None
) -> str | None:
    for file, parts in found.items():
        for name in wanted:
            if name not in parts:
                others = f", only a signature of {', '.join(parts)}" if parts else ""
                return f"{file} has no saved {name}{others}"
    return f"{new_setting} asks for new scores" if new_setting else None


def saved_parts(file: str, reading: ReadOptions) -> list[RunMetric]:
    """The metrics in a file that `score` wrote. None for another file, or for a pipe."""
    cells: Cells = {}
    if Path(file).is_file():
        with warnings.catch_warnings(action="ignore"), suppress(EmbedScoreError, StopIteration):
            cells = next(read_table(file, [_LINE], reading)).fields
    if _is_summary(cells):
        raise EmbedScoreError(
            f"{file} holds only the means of a run. Score again with -o FILE.jsonl, which saves a "
            "row for each pair."
        )
    if _LINE.name not in cells:
        return []
    parts = []
    for name, signature in cells.items():
        metric = metric_in(signature) if isinstance(signature, str) else ""
        if metric and name in ("signature", f"{metric}_signature"):
            parts.append(RunMetric(find_metric(metric), signature, is_alone=name == "signature"))
    return [part for part in parts if part.main in cells]


def _is_summary(cells: Cells) -> bool:
    match cells:
        case {"count": int(), "mean": dict(), "signature": str()}:
            return True
        case {"count": int(), "metrics": dict(), **others}:
            return others.keys() <= {"groups", "skipped"}
    return False


def read_saved(file: str, reading: ReadOptions) -> list[Record]:
    """Every column is among a record's others. Its row has any texts that were kept."""
    records = []
    for entry in read_table(file, [_LINE], reading):
        cells = others_of(entry.fields, ())
        row = Row("".join(_texts(cells, "candidate")), _texts(cells, "reference"))
        records.append(Record(entry.number, row, cells, entry.unit))
    return records


def as_it_was_scored(record: Record) -> Record:
    """With its line in the input, and any question that was kept."""
    row = record.row._replace(question="".join(_texts(record.others, "question")))
    return record._replace(line=int(float(record.others["line"])), row=row, unit="line")


def records_of(scores: Scores) -> list[Record]:
    """As if they had been saved."""
    columns = scores.to_dict()
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return [Record(line, Row(""), {"line": line, **row}, "row") for line, row in enumerate(rows, 1)]


def _texts(cells: Cells, column: str) -> list[str]:
    found = []
    for name, value in cells.items():
        if name.rstrip("0123456789") in (column, f"{column}_"):
            texts = value if column == "candidate" else as_list(value)  # a cell holds it as JSON
            found += texts if isinstance(texts, list) else [texts]
    return [str(text).strip() for text in found if text not in (None, "")]


def check_signatures(files: Files, parts: Mapping[str, RunMetric]) -> None:
    """`parts` has one metric's in each file. Releases give the same scores, and may differ."""
    (first_file, first), *_ = parts.items()
    for file, records in files.items():
        column = parts[file].column("signature")
        for signature, record in {str(r.others.get(column)): r for r in records[::-1]}.items():
            if comparable(signature) != comparable(first.signature):
                fix = "Score them all with the same settings."
                if _own(signature, first.signature).startswith("calibration:"):
                    fix = (
                        "They come from two int8 exports, which round differently. Keep one "
                        "bundle, from `embedscore export --dtype int8`, and score all with it."
                    )
                raise EmbedScoreError(
                    f"The signatures differ, so the scores cannot be compared: "
                    f"{place_of(record, file)} has {_own(signature, first.signature)}, and "
                    f"{name_of(first_file)} starts with {_own(first.signature, signature)}. {fix}"
                )


def _own(signature: str, other: str) -> str:
    """The settings that only it has."""
    theirs = comparable(other).split("|")
    return " ".join(s for s in comparable(signature).split("|") if s not in theirs) or "none"


def saved_values(records: Sequence[Record], column: str, file: str) -> NDArray[np.float64]:
    return np.array(numbers(records, column, file))


def saved_flags(records: Sequence[Record], column: str) -> NDArray[np.bool_]:
    return np.array([str(record.others.get(column)).lower() == "true" for record in records])


def saved_details(records: Sequence[Record], part: RunMetric, file: str) -> list[list[Any]]:
    """Each row's records, such as claims. Empty if the file has none."""
    details = part.metric.details
    if not details or part.column(details.name) not in records[0].others:
        return []
    found = []
    for record in records:
        cell = record.others.get(part.column(details.name)) or []
        try:
            listed = json.loads(cell) if isinstance(cell, str) else cell
            found.append([details.kind(**completed(details.kind, each)) for each in listed])
        except (ValueError, TypeError, KeyError) as error:
            warn(f"{place_of(record, file)} has {details.name} that cannot be read ({error}).")
            found.append([])
    return found


def saved_result(records: Sequence[Record], part: RunMetric, file: str) -> Scores:
    metric = part.metric
    saved = [name for name in metric.field_names if part.column(name) in records[0].others]
    needed = metric.field_names if formula_in(part.signature) == metric.formula else saved
    columns: dict[str, Any] = {
        **{name: saved_values(records, part.column(name), file) for name in needed},
        **{name: saved_flags(records, part.column(name)) for name in metric.flag_names},
    }
    for name in filter(lambda name: part.column(name) in records[0].others, metric.counts):
        columns[name] = saved_values(records, part.column(name), file)
    for name in metric.texts:
        column = f"{metric.name}_{name}"  # beside an input's column of that name
        cells = (each.others.get(column, each.others.get(part.column(name))) for each in records)
        columns[name] = ["" if cell is None else str(cell) for cell in cells]
    if metric.details:
        columns[metric.details.name] = saved_details(records, part, file) or [[]] * len(records)
    return metric.result_from(completed(metric.result, columns), part.signature)

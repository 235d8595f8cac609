"""Scores that `embedscore score` wrote, read again."""

import json
import re
import shlex
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.cell_text import others_of
from embedscore.files.columns.replies import as_list
from embedscore.files.columns.roles import Cells, Role, plain
from embedscore.files.formats.tables import ReadOptions, read_table
from embedscore.files.reading.metadata import POSITION, numbers, place_of
from embedscore.files.reading.records import Record
from embedscore.files.streams import name_of
from embedscore.files.writing.summary import RunMetric
from embedscore.metrics.base.metric import all_metrics, find_metric
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.signatures import (
    SAFE_DEFAULTS,
    comparable,
    formula_in,
    metric_in,
    release_in,
    without_safe_defaults,
    without_settings,
)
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
        with warnings.catch_warnings(action="ignore"), suppress(EmbedScoreError):
            top = [_in_our_case(e.fields) for e in islice(read_table(file, [_LINE], reading), 9)]
            cells = next(filter(_is_a_result, top), top[0] if top else {})
    if _is_summary(cells):
        raise EmbedScoreError(
            f"{file} holds only the means of a run. Score again with -o FILE.jsonl, which saves a "
            "row for each pair."
        )
    return parts_in(cells) if _LINE.name in cells else []


def parts_in(cells: Cells) -> list[RunMetric]:
    """The metrics of one row."""
    parts = []
    for name, signature in cells.items():
        metric = metric_in(signature) if isinstance(signature, str) else ""
        if metric and name in ("signature", f"{metric}_signature"):
            parts.append(RunMetric(find_metric(metric), signature, is_alone=name == "signature"))
    return [part for part in parts if part.main in cells]


def _in_our_case(cells: Cells) -> Cells:
    """In a spreadsheet, people put a header in capitals."""
    return dict(zip(_our_names(tuple(cells)), cells.values(), strict=True))


@lru_cache(maxsize=16)
def _our_names(names: tuple[str, ...]) -> list[str]:
    ours = {"line", "signature", "candidate", "reference", "question", POSITION}
    for metric in all_metrics():
        outputs = [*metric.output_names, "signature"]
        ours |= {*outputs, *(f"{metric.name}_{name}" for name in outputs)}
    spellings = {plain(name): name for name in ours - set(names)}
    return [spellings.get(plain(name), name) for name in names]


def _is_a_result(cells: Cells) -> bool:
    """A row of units or of totals has neither a signature nor a line."""
    is_signed = any(isinstance(cell, str) and cell.startswith("metric:") for cell in cells.values())
    return is_signed or _line_in(cells) is not None


def _line_in(cells: Cells) -> int | None:
    found = re.fullmatch(r"(\d{1,15})(?:[.,]0+)?", str(cells.get(_LINE.name)).strip())
    return int(found[1]) if found else None


def line_of(record: Record) -> int:
    """In the input; or if that cell was cleared, in the file of scores."""
    return _line_in(record.others) or record.line


def positions(records: Sequence[Record], file: str) -> list[int]:
    """Where each of one system's rows was in its input, from 1. They may have been sorted since."""
    if POSITION in records[0].others:
        found = saved_values(records, POSITION, file)
        if not np.isnan(found).any():
            return list(map(int, found))
    lines = [_line_in(record.others) for record in records]
    order = np.argsort(np.arange(len(lines)) if None in lines else np.array(lines), kind="stable")
    return [int(place) + 1 for place in np.argsort(order)]


def check_unshifted(runs: Mapping[str, Sequence[Record]]) -> None:
    """For rows with no id. A file with no positions may hide a skipped row."""
    lines = [[_line_in(record.others) for record in its] for its in runs.values()]
    if any(None in its for its in lines) or all(map(_notes_skips, runs.values())):
        return
    if len({np.diff(np.sort(np.array(its))).tobytes() for its in lines}) > 1:
        raise EmbedScoreError(
            f"The rows of {' and '.join(runs)} have no id, and come from different lines of their "
            "inputs, as if some were skipped. Score them again, or name an id with --id-field."
        )


def _notes_skips(records: Sequence[Record]) -> bool:
    parts = parts_in(records[0].others)
    return bool(parts) and release_in(parts[0].signature) >= SAFE_DEFAULTS


def _is_summary(cells: Cells) -> bool:
    match cells:
        case {"count": int(), "mean": dict(), "signature": str()}:
            return True
        case {"count": int(), "metrics": dict(), **others}:
            return others.keys() <= {"groups", "skipped"}
    return False


def read_saved(file: str, reading: ReadOptions) -> list[Record]:
    """Every column is among a record's others. Its row has any texts that were kept."""
    entries = read_table(file, [_LINE], reading)
    records = [as_record(each.number, each.fields, each.unit) for each in entries]
    for other in [each for each in records if not _is_a_result(each.others)][:1]:
        warn(f"{place_of(other, file)} has no line and no signature, and is passed over.")
    return [each for each in records if _is_a_result(each.others)]


def as_record(number: int, fields: Cells, unit: str) -> Record:
    cells = _in_our_case(others_of(fields, ()))
    row = Row("".join(_texts(cells, "candidate")), _texts(cells, "reference"))
    return Record(number, row, cells, unit)


def as_it_was_scored(record: Record) -> Record:
    """With its line in the input, and any question that was kept."""
    row = record.row._replace(question="".join(_texts(record.others, "question")))
    return record._replace(line=line_of(record), row=row, unit="line")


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


def check_signatures(
    files: Files, parts: Mapping[str, RunMetric], free: Sequence[str] = ()
) -> None:
    """`parts` has one metric's in each file. The release, and the `free` settings, may differ."""
    (first_file, first), *_ = parts.items()
    is_cut = (
        saved_flags(its, parts[file].column("truncated")).any() for file, its in files.items()
    )
    free = free if any(is_cut) else [*free, "overflow"]  # a text that fits scores alike under any
    for file, records in files.items():
        column = parts[file].column("signature")
        for signature, record in {str(r.others.get(column)): r for r in records[::-1]}.items():
            own, other = _settings((signature, first.signature), free)
            if own != other:
                fix = "Score them all with the same settings."
                if _only_in(own, other).startswith("calibration:"):
                    fix = (
                        "They come from two int8 exports, which round differently. Keep one "
                        "bundle, from `embedscore export --dtype int8`, and score all with it."
                    )
                raise EmbedScoreError(
                    f"The signatures differ, so the scores cannot be compared: "
                    f"{place_of(record, file)} has {_only_in(own, other)}, and "
                    f"{name_of(first_file)} starts with {_only_in(other, own)}. {fix}"
                )


def _settings(signatures: Sequence[str], free: Sequence[str]) -> list[list[str]]:
    if min(map(release_in, signatures)) < SAFE_DEFAULTS:
        signatures = list(map(without_safe_defaults, signatures))
    return [without_settings(comparable(each), free).split("|") for each in signatures]


def _only_in(own: Sequence[str], other: Sequence[str]) -> str:
    return " ".join(setting for setting in own if setting not in other) or "none"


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

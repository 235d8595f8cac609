"""Scores a table that is in memory."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from embedscore.errors import EmbedScoreError, describe
from embedscore.files.columns.nested_paths import is_path, with_paths
from embedscore.files.columns.other_tools import reshaped
from embedscore.files.columns.roles import ROLES, Cells, Entry
from embedscore.files.reading.inputs import Input, Skips
from embedscore.files.reading.records import KeepOptions, Record, RowReader
from embedscore.files.writing.row_writer import renamed
from embedscore.jobs.scoring import score_records
from embedscore.metrics.base.metric import (
    DEFAULT_METRIC,
    Metric,
    columns_of,
    find_metric,
    metric_of,
)
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.rows import CANDIDATE, CHECKER, QUESTION, REFERENCE, SOURCE, Column, is_list

_PLACE = "The table"
_Named = Mapping[Column, str | Sequence[str] | None]


def score_table(
    table: Any,
    metrics: str | Scorer | Iterable[str | Scorer] = DEFAULT_METRIC,
    *,
    candidate_field: str | None = None,
    reference_field: str | Sequence[str] | None = None,
    question_field: str | None = None,
    source_field: str | Sequence[str] | None = None,
    skip_missing: bool = False,
    **settings: Any,
) -> Any:
    """Score each row of a table by one or more metrics.

    Args:
        table: A pandas DataFrame, a `datasets.Dataset` or a list of dicts.
        metrics: Names of metrics, or scorers. A name's model is loaded for this call.
        candidate_field, reference_field, question_field, source_field: A column, or a path such
            as "answers.text". By default they are found as in a file.
        skip_missing: Give a row that lacks a text no scores, and do not refuse it.
        settings: Such as `dtype`. Each goes to those of the named metrics that take it.

    Returns:
        A new table of the same kind, with a column METRIC_FIELD for each part of each result.
    """
    chosen = _chosen(metrics)
    described = [each if isinstance(each, Metric) else metric_of(each) for each in chosen]
    _check(chosen, described, settings)
    rows = _rows(table)
    named = {
        CANDIDATE: candidate_field,
        REFERENCE: reference_field,
        QUESTION: question_field,
        SOURCE: source_field,
        CHECKER: None,
    }
    records = _records(rows, described, named, skip_missing)
    source = Input(_PLACE.lower())
    sound = [(source, record) for record in records if not record.lack]
    added: dict[str, list[Any]] = {}
    for each, metric in zip(chosen, described, strict=True):
        own = {name: value for name, value in settings.items() if name in metric.keywords}
        scorer = each.open(**own) if isinstance(each, Metric) else each
        for name, values in score_records(scorer, sound).to_dict().items():
            waiting = iter(values)
            added[f"{metric.name}_{name}"] = [None if r.lack else next(waiting) for r in records]
    return _with_columns(table, rows, added)


def _chosen(metrics: object) -> list[Metric | Scorer]:
    if isinstance(metrics, str):
        metrics = [name.strip() for name in metrics.split(",")]
    listed = metrics if is_list(metrics) else [metrics]
    return [each if isinstance(each, Scorer) else find_metric(each) for each in listed]


def _check(
    chosen: Sequence[Metric | Scorer], described: Sequence[Metric], settings: Mapping[str, Any]
) -> None:
    if not chosen or len(set(described)) < len(described):
        raise EmbedScoreError("Give one or more metrics, and each only once.")
    taken = {name for each in chosen if isinstance(each, Metric) for name in each.keywords}
    for name in settings.keys() - taken:
        raise EmbedScoreError(
            f"No metric that is given by name has the setting {name!r}. Drop it, or check its "
            "spelling."
        )


def _is_frame(table: object) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")


def _is_dataset(table: object) -> bool:
    return hasattr(table, "add_column") and hasattr(table, "with_format")


def _rows(table: Any) -> list[Any]:
    if _is_frame(table):
        return list(table.astype(object).where(table.notna(), None).to_dict("records"))
    if _is_dataset(table):
        return list(table.with_format(None))
    rows = list(table) if is_list(table) else [None]
    if not all(isinstance(row, Mapping) for row in rows):
        raise EmbedScoreError(
            f"The table is {describe(table)}. Give a DataFrame, one split of a Dataset, or a list "
            "of dicts."
        )
    return rows


def _plain(value: Any) -> Any:
    """pandas holds a list from Parquet as an array."""
    if isinstance(value, Mapping):
        return {str(name): _plain(inner) for name, inner in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _records(
    rows: Sequence[Cells], metrics: Sequence[Metric], named: _Named, may_skip: bool
) -> list[Record]:
    roles = {c: replace(ROLES[c], flag=f"{c.name}_field").named(named[c]) for c in ROLES}
    needed, optional = ({c: roles[c] for c in columns} for columns in columns_of(metrics))
    paths = [name for role in roles.values() for name in role.given if is_path(name)]
    entries = (
        Entry("row", index, with_paths(_plain(row), paths), is_json=True)
        for index, row in enumerate(rows)
    )
    reader = RowReader(_PLACE, needed, optional, KeepOptions())
    records = list(reader.records(reshaped(_PLACE, entries, needed | optional)))
    skips = Skips()
    for record in records:
        if record.lack and not may_skip:
            raise EmbedScoreError(f"{record.lack} skip_missing=True passes over such rows.")
        if record.lack:
            skips.add(record.lack)
    skips.report(has_rows_left=skips.count < len(records))
    return records


def _with_columns(table: Any, rows: Sequence[Cells], added: dict[str, list[Any]]) -> Any:
    """A column of the table's with one of our names gets input_ before it."""
    columns = dict.fromkeys(name for row in rows for name in row)
    moved = {old: new for old, new in renamed(columns, list(added)).items() if old != new}
    if moved:
        warnings.warn(f"The table's {min(moved)} is now {moved[min(moved)]}.", stacklevel=3)
    if _is_frame(table):
        return table.rename(columns=moved).assign(**added)
    if _is_dataset(table):
        table = table.rename_columns(moved) if moved else table
        for name, values in added.items():
            table = table.add_column(name, values)
        return table
    return [
        {moved.get(name, name): value for name, value in row.items()}
        | {name: values[index] for name, values in added.items()}
        for index, row in enumerate(rows)
    ]

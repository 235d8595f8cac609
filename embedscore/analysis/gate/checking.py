"""Holds saved scores to the rules of a gate."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from embedscore.analysis.gate.matching import earlier_rows
from embedscore.analysis.gate.report import CheckReport, Offender, RuleResult
from embedscore.analysis.gate.rules import NEED_EARLIER_SCORES, RULES, Outcome
from embedscore.analysis.samples import Floats
from embedscore.errors import EmbedScoreError, describe, warn
from embedscore.files.columns.roles import Role
from embedscore.files.formats.tables import ReadOptions
from embedscore.files.reading import metadata
from embedscore.files.reading.records import Record
from embedscore.files.saved_scores import (
    as_record,
    check_signatures,
    line_of,
    parts_in,
    records_of,
    require_saved,
    saved_values,
)
from embedscore.files.writing.summary import RunMetric
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.signatures import setting_in

Saved = Any  # a file, a scorer's result or a DataFrame
Limit = float | Mapping[str, float] | None
Share = tuple[float, float]


class Rule(NamedTuple):
    kind: str
    target: str  # a metric, a field or both; or "" for every metric's main field
    limit: Any


class Run(NamedTuple):
    name: str
    records: list[Record]
    parts: dict[str, RunMetric]
    order: Sequence[int | None] = ()  # of earlier scores: the index for each new row


def check(
    scores: Saved,
    *,
    min_mean: Limit = None,
    max_under: Share | Mapping[str, Share] | None = None,
    against: Saved | None = None,
    max_mean_drop: Limit = None,
    max_row_drop: Limit = None,
) -> CheckReport:
    """Do what `embedscore check` does. In a test, assert the result.

    A limit holds for every metric's main field. Or give a dict, whose keys name a metric, a field,
    or both, as "bertscore.recall" does.

    Args:
        scores: A file of saved scores, a scorer's result, or a DataFrame from `to_pandas` or
            `score_table`.
        min_mean: The least mean.
        max_under: A threshold, and the largest share of rows that may be under it.
        against: Earlier scores. A row that was added since has no drop.
        max_mean_drop, max_row_drop: The most by which the mean, or any row, may fall from those.
    """
    given = dict(zip(RULES, (min_mean, max_under, max_mean_drop, max_row_drop), strict=True))
    rules = [
        Rule(kind, target, limit)
        for kind, limits in given.items()
        if limits is not None
        for target, limit in (limits.items() if isinstance(limits, Mapping) else [("", limits)])
    ]
    return check_rules(scores, against, rules, ReadOptions(), metadata.ID)


def check_rules(
    scores: Saved, against: Saved | None, rules: Sequence[Rule], reading: ReadOptions, id_: Role
) -> CheckReport:
    _check_sense(rules, against is not None)
    new = _read(scores, "the new scores", reading)
    old = None if against is None else _read(against, "the earlier scores", reading)
    if old:
        old = old._replace(order=earlier_rows(new.records, old.records, (new.name, old.name), id_))
    ids = metadata.labels(new.records, id_, new.name)
    return CheckReport(
        [
            _result(rule, part, field, new, old if rule.kind in NEED_EARLIER_SCORES else None, ids)
            for rule in rules
            for part, field in _targets(rule.target, new)
        ]
    )


def _check_sense(rules: Sequence[Rule], has_earlier: bool) -> None:
    if not rules:
        raise EmbedScoreError("There is no rule to check. Give one, such as --min-mean 0.8.")
    if has_earlier != any(rule.kind in NEED_EARLIER_SCORES for rule in rules):
        raise EmbedScoreError("--against goes with --max-mean-drop or --max-row-drop. Give both.")
    for kind, _, limit in rules:
        is_share = kind == "max_under"
        numbers = list(limit) if is_share and isinstance(limit, tuple | list) else [limit]
        is_sound = all(isinstance(each, Real) and math.isfinite(each) for each in numbers)
        if is_share and not (is_sound and len(numbers) == 2 and 0 <= numbers[1] < 1):
            raise EmbedScoreError(
                f"{kind} is {describe(limit)}. Give a threshold and a share under 1, such as 0.5 "
                "and 0.1."
            )
        if not is_sound or (kind in NEED_EARLIER_SCORES and limit < 0):
            raise EmbedScoreError(f"{kind} is {describe(limit)}. Give a number, such as 0.1.")


def _read(scores: Saved, name: str, reading: ReadOptions) -> Run:
    if isinstance(scores, Scores):
        metric = metric_of(scores)
        if scores.empty.ndim != 1 or not len(scores.empty):
            raise EmbedScoreError(f"There are no rows in {name}. Score at least one.")
        return Run(name, records_of(scores), {metric.name: RunMetric(metric, scores.signature)})
    if hasattr(scores, "iloc") and hasattr(scores, "columns"):
        return _read_frame(scores, name)
    if not isinstance(scores, str | os.PathLike):
        raise EmbedScoreError(
            f"Give a file, a scorer's result or a DataFrame for {name}, not {describe(scores)}."
        )
    file = str(scores)
    saved = require_saved([file], reading)
    return Run(file, saved.files[file], {part.metric.name: part for part in saved.every_part})


def _read_frame(frame: Any, name: str) -> Run:
    """Its index is its id, unless it has one or the index only counts the rows."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    is_labelled = frame.index.is_unique and list(frame.index) != list(range(len(rows)))
    if (is_labelled or frame.index.name) and not metadata.ID.matches(list(map(str, frame.columns))):
        rows = [{"id": str(key), **row} for key, row in zip(frame.index, rows, strict=True)]
    named = ({str(column): cell for column, cell in row.items()} for row in rows)
    records = [as_record(number, row, "row") for number, row in enumerate(named, 1)]
    parts = next(filter(None, (parts_in(each.others) for each in records)), None)
    if not parts:
        raise EmbedScoreError(
            f"There is no row with a signature in {name}. Give what to_pandas or score_table made."
        )
    return Run(name, records, {part.metric.name: part for part in parts})


def _targets(target: str, run: Run) -> Iterator[tuple[RunMetric, str]]:
    choices: dict[str, list[tuple[RunMetric, str]]] = {}
    for name, part in run.parts.items():
        main = part.metric.main_in(part.signature)
        for field in part.metric.field_names:
            spellings = {
                field,
                f"{name}.{field}",
                f"{name}_{field}",
                *(["", name] * (field == main)),
            }
            for spelling in spellings:
                choices.setdefault(spelling, []).append((part, field))
    if target not in choices:
        known = ", ".join(sorted(name for name in choices if "." in name))
        raise EmbedScoreError(f"{run.name} has no score {target!r}. Choose from: {known}.")
    return iter(choices[target])


def _result(
    rule: Rule, part: RunMetric, field: str, new: Run, old: Run | None, ids: list[str] | None
) -> RuleResult:
    values = saved_values(new.records, part.column(field), new.name)
    before = _earlier(part, field, new, old) if old else values
    lacking = np.flatnonzero(np.isnan(values))
    if lacking.size:  # or a gate would pass on rows that nobody scored
        outcome = Outcome(False, math.nan, f"{lacking.size:,} rows have no score", lacking)
    else:
        outcome = _outcome(rule, values, before)
    offenders = [
        Offender(
            line=line_of(new.records[row]),
            id=ids[row] if ids else None,
            score=_known(values[row]),
            before=_known(before[row]) if old else None,
            candidate=new.records[row].row.candidate,
        )
        for row in (() if outcome.passed else outcome.offenders)
    ]
    return RuleResult(
        rule=rule.kind,
        metric=part.metric.name,
        field=field,
        passed=outcome.passed,
        value=_known(outcome.value),
        finding=outcome.finding,
        rows=offenders,
    )


def _outcome(rule: Rule, values: Floats, before: Floats) -> Outcome:
    """A row with no earlier score has no drop. If most have none, the gate has shown nothing."""
    known = np.flatnonzero(~np.isnan(before))
    left_out = f"{len(values) - len(known):,} of {len(values):,} rows have no earlier score"
    if 2 * len(known) < len(values):
        return Outcome(False, math.nan, left_out, np.flatnonzero(np.isnan(before)))
    found = RULES[rule.kind](rule.limit, values[known], before[known])
    finding = f"{found.finding}; {left_out}" if len(known) < len(values) else found.finding
    return found._replace(finding=finding, offenders=known[found.offenders])


def _earlier(part: RunMetric, field: str, new: Run, old: Run) -> Floats:
    its = old.parts.get(part.metric.name)
    if not its:
        raise EmbedScoreError(
            f"{old.name} has no saved {part.metric.name}. Score it by that too, or name a metric "
            "in the rule, as in bertscore=0.1."
        )
    files = {new.name: new.records, old.name: old.records}
    check_signatures(files, {new.name: part, old.name: its}, free=["calibration"])
    if len({setting_in(each.signature, "calibration") for each in (part, its)}) > 1:
        warn("The scores come from two int8 exports, so they differ by about int8's own error.")
    values = saved_values(old.records, its.column(field), old.name)
    return np.array([math.nan if index is None else values[index] for index in old.order])


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)

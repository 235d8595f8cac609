"""Compares the systems in some files, by their saved scores or by scoring their texts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from embedscore.analysis.comparison.groups import questions_of
from embedscore.analysis.comparison.metric_report import SystemScores
from embedscore.analysis.comparison.report import ComparisonReport
from embedscore.analysis.comparison.significance import Comparison, check_systems, compare_shares
from embedscore.analysis.comparison.systems import System, line_up
from embedscore.engine.progress import SILENT, Reporter
from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.roles import Role
from embedscore.files.columns.slices import slice_column
from embedscore.files.formats.tables import ReadOptions
from embedscore.files.reading.inputs import Input, Skips
from embedscore.files.reading.metadata import ID, SYSTEM, other_names
from embedscore.files.reading.records import KeepOptions, Record
from embedscore.files.saved_scores import (
    SavedScores,
    find_saved,
    saved_details,
    saved_flags,
    saved_values,
)
from embedscore.jobs.scoring import score_records
from embedscore.metrics.base.metric import Metric, columns_of, metric_of
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.rows import is_list

File = str | os.PathLike[str]
# Gets what gives the references, for any setting that is fitted to them.
OpenScorers = Callable[[Callable[[], Iterable[str]]], Sequence[Scorer]]


@dataclass(frozen=True, slots=True, kw_only=True)
class CompareOptions:
    baseline: str | None
    by: str | None
    statistics: Mapping[str, int]  # the keywords of `compare`
    system: Role = SYSTEM
    id: Role = ID
    skips: Skips | None = None


def compare_files(
    files: File | Iterable[File],
    scorers: Scorer | Iterable[Scorer] = (),
    *,
    baseline: str | None = None,
    by: str | None = None,
    seed: int = 0,
    resamples: int = 9999,
    worst: int = 5,
) -> ComparisonReport:
    """Do what `embedscore compare` does.

    Args:
        files: A table for each system, or one with system and id columns.
        scorers: One for each metric. With none, the files must hold saved scores.
        by: A column, for each of whose values the report has the means.
        baseline, seed, resamples, worst: As for `compare`.
    """
    paths = [str(file) for file in (files if is_list(files) else [files])]
    chosen: list[Any] = list(scorers) if is_list(scorers) else [scorers]
    metrics = list(map(metric_of, chosen))
    if not paths or len(set(metrics)) < len(metrics):
        raise EmbedScoreError("Give one or more files, and at most one scorer for each metric.")
    statistics = {"seed": seed, "resamples": resamples, "worst": worst}
    options = CompareOptions(baseline=baseline, by=by, statistics=statistics)
    reading = ReadOptions(fields=[by] if by else [])
    if chosen:
        keeping = KeepOptions(columns=reading.fields)
        sources = [Input(path, reading=reading, keeping=keeping) for path in paths]
        return compare_inputs(sources, metrics, lambda _: chosen, options)
    saved = find_saved(paths, reading)
    if not saved:
        raise EmbedScoreError(f"Not all of {', '.join(paths)} hold saved scores. Give a scorer.")
    return compare_saved(paths, saved, options)


def compare_inputs(
    sources: Sequence[Input],
    metrics: Sequence[Metric],
    open_scorers: OpenScorers,
    options: CompareOptions,
    reporter: Reporter = SILENT,
) -> ComparisonReport:
    """The scorers are opened only once the files have proved sound."""
    source_of = dict(zip(_distinct(source.file for source in sources), sources, strict=True))
    files = {name: list(its.all_records(*columns_of(metrics))) for name, its in source_of.items()}
    lineup = _Lineup(files, options, is_saved=False)
    records = [
        (source_of[system.file], record)
        for system in lineup.systems.values()
        for record in system.rows.values()
    ]
    references = [text for record in next(iter(files.values())) for text in record.row.references]
    measured = [
        SystemScores.of(scorer, score_records(scorer, records, reporter), len(lineup.systems))
        for scorer in open_scorers(lambda: iter(references))
    ]
    return lineup.report(measured)


def compare_saved(
    paths: Sequence[str], saved: SavedScores, options: CompareOptions
) -> ComparisonReport:
    path_of = dict(zip(_distinct(paths), paths, strict=True))
    files = {name: saved.files[path] for name, path in path_of.items()}
    lineup = _Lineup(files, options, is_saved=True)
    return lineup.report(list(_as_saved(saved, lineup.systems, path_of)))


class _Lineup:
    """The systems on the same rows. Making it refuses all that can be refused with no score."""

    def __init__(
        self, files: Mapping[str, Sequence[Record]], options: CompareOptions, is_saved: bool
    ) -> None:
        self._options = options
        self.systems = systems = line_up(files, options.system, options.id, options.skips, is_saved)
        named = _named(options.baseline, systems)
        self._baseline = named
        base = systems[check_systems(list(systems), named, **options.statistics)]
        columns = other_names(list(base.rows.values()))
        self._by = options.by and slice_column(options.by, columns, base.file)

    def report(self, measured: list[SystemScores]) -> ComparisonReport:
        statistics, skips = self._options.statistics, self._options.skips
        systems, measured = _without_failures(self.systems, measured)
        measured = [each.with_shares(systems.values()) for each in measured]
        before, after = (next(iter(each.values())).rows for each in (self.systems, systems))
        questions = questions_of(list(after.values()))

        def compared(scores: SystemScores) -> Comparison:
            shares = scores.values if scores.shares is None else scores.shares
            tested, by_row = (dict(zip(systems, e, strict=True)) for e in (shares, scores.values))
            return compare_shares(tested, by_row, self._baseline, questions, **statistics)

        return ComparisonReport(
            systems,
            measured,
            list(map(compared, measured)),
            self._by,
            statistics["seed"],
            skipped=skips.count if skips else None,
            questions=len(set(questions)),
            failed=len(before) - len(after) + (skips.uneven if skips else 0),
        )


def _distinct(paths: Iterable[str]) -> list[str]:
    """One file may be named twice, as a check that nothing is found."""
    names: list[str] = []
    for number, path in enumerate(paths, 1):
        names.append(f"{path} ({number})" if path in names else path)
    return names


def _as_saved(
    saved: SavedScores, systems: dict[str, System], path_of: dict[str, str]
) -> Iterator[SystemScores]:
    for parts in saved.parts:
        values = []
        empty = []
        truncated = []
        details = []
        for system in systems.values():
            part = parts[path_of[system.file]]
            records = list(system.rows.values())
            values.append(saved_values(records, part.main, system.file))
            empty.append(saved_flags(records, part.column("empty")))
            truncated.append(saved_flags(records, part.column("truncated")))
            details += saved_details(records, part, system.file)
        yield SystemScores(
            part.metric,
            part.signature,
            np.array(values),
            np.array(empty),
            np.array(truncated),
            details=details,
        )


def _without_failures(
    systems: dict[str, System], measured: list[SystemScores]
) -> tuple[dict[str, System], list[SystemScores]]:
    """The test is paired, so a row that failed for one system is left out for all."""
    kept = np.isfinite(np.sum([each.values for each in measured], axis=(0, 1)))
    if not kept.any():
        raise EmbedScoreError("No row has a score for every system. See the warning for the cause.")
    if not kept.all():
        warn(f"{(~kept).sum()} rows failed for a system, and are left out.")
    left = {n: s._replace(rows=dict(compress(s.rows.items(), kept))) for n, s in systems.items()}
    return left, [each.only(kept) for each in measured]


def _named(name: str | None, systems: dict[str, System]) -> str | None:
    """A system also answers to its file, and to its system column."""
    found = [
        key
        for key, system in systems.items()
        if name in (system.file, next(iter(system.rows.values())).others.get("system"))
    ]
    return found[0] if name is not None and name not in systems and len(found) == 1 else name

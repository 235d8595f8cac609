"""`embedscore compare`."""

import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from embedscore.analysis.comparison import check_systems, compare
from embedscore.cli import paths, scorers
from embedscore.cli.compare_metric import Measured
from embedscore.cli.compare_report import Report
from embedscore.cli.flags import Unasked, names
from embedscore.cli.saved import Saved, find_saved
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra, printable
from embedscore.files.cells import ID, SYSTEM, labels, other_names
from embedscore.files.inputs import Skips
from embedscore.files.output import open_output
from embedscore.files.read import Record
from embedscore.files.saved import saved_flags, saved_values
from embedscore.files.slices import slice_column
from embedscore.files.systems import System, line_up
from embedscore.jobs.scoring import score_records
from embedscore.metrics.metric import columns_of

Files = dict[str, list[Record]]


def run(arguments: Namespace) -> int:
    with needs_extra("analysis", "compare"):
        import scipy  # noqa: F401
    form = paths.output_format(arguments)
    paths_given = _paths(arguments)
    wanted = None if isinstance(arguments.metric, Unasked) else names(arguments.metric)
    saved = None if arguments.references else find_saved(paths_given, wanted, arguments)
    files = _read(paths_given, saved, arguments)
    skips = Skips() if arguments.skip_missing else None
    id_field = arguments.id_field or (arguments.join_on or "").partition("=")[0] or None
    roles = SYSTEM.named(arguments.system_field), ID.named(id_field)
    systems = line_up(files, *roles, skips, is_saved=saved is not None)
    options = {name: getattr(arguments, name) for name in ("seed", "resamples", "worst")}
    baseline = check_systems(list(systems), _named(arguments.baseline, systems), **options)
    base = systems[baseline]
    by = arguments.by and slice_column(
        arguments.by, other_names(list(base.rows.values())), base.file
    )

    if saved:
        _warn_of_shifted_rows(systems, arguments)
        measured = list(_as_saved(saved, systems, dict(zip(files, paths_given, strict=True))))
    else:
        measured = list(_scored(arguments, systems, next(iter(files.values()))))
    systems, measured = _without_failures(systems, measured)
    results = [
        compare(dict(zip(systems, each.values, strict=True)), baseline, **options)
        for each in measured
    ]

    report = Report(systems, measured, results, by, arguments.seed, skips.count if skips else None)
    if arguments.html:
        with open_output(arguments.html) as stream:
            stream.write(report.html())
    with open_output(arguments.output) as stream:
        stream.write(getattr(report, form)())
    worse = dict.fromkeys(s.name for result in results for s in result.systems if s.is_regression)
    if arguments.fail_on_regression and worse:
        TERMINAL.tell(f"Worse than {baseline}: {printable(', '.join(worse))}.")
        return 1
    return 0


def _paths(arguments: Namespace) -> list[str]:
    files = [*arguments.files, *(arguments.candidates or ())]
    if not files or (arguments.candidates and not arguments.references):
        raise EmbedScoreError("Give tables of pairs, or files of candidates and -r REFERENCES.")
    paths.check_files(arguments)
    return files


def _read(files: Sequence[str], saved: Saved | None, arguments: Namespace) -> Files:
    found = {}
    for number, file in enumerate(files, 1):
        # One file may be named twice, as a check that nothing is found.
        name = f"{file} ({number})" if file in found else file
        if saved:
            found[name] = saved.files[file]
        else:
            columns = columns_of(scorers.chosen_metrics(arguments))
            found[name] = list(paths.input_of(file, arguments).all_records(*columns))
    return found


def _scored(
    arguments: Namespace, systems: dict[str, System], first_file: Sequence[Record]
) -> Iterator[Measured]:
    records = []
    for system in systems.values():
        source = paths.input_of(system.file, arguments)
        records += [(source, record) for record in system.rows.values()]
    references = [text for record in first_file for text in record.row.references]
    for scorer in scorers.open_scorers(arguments, lambda: iter(references)):
        yield Measured.of(scorer, score_records(scorer, records, TERMINAL), len(systems))


def _as_saved(
    saved: Saved, systems: dict[str, System], path_of: dict[str, str]
) -> Iterator[Measured]:
    for parts in saved.parts:
        values = []
        empty = []
        truncated = []
        for system in systems.values():
            part = parts[path_of[system.file]]
            records = list(system.rows.values())
            values.append(saved_values(records, part.main, system.file))
            empty.append(saved_flags(records, part.column("empty")))
            truncated.append(saved_flags(records, part.column("truncated")))
        yield Measured(
            part.metric, part.signature, np.array(values), np.array(empty), np.array(truncated)
        )


def _warn_of_shifted_rows(systems: dict[str, System], arguments: Namespace) -> None:
    """Runs that skipped different rows may still have saved as many."""
    gaps = set()
    for system in systems.values():
        records = list(system.rows.values())
        if labels(records, ID.named(arguments.id_field), system.file):
            return
        gaps.add(np.diff(saved_values(records, "line", system.file)).tobytes())
    if len(gaps) > 1:
        warnings.warn(
            "The rows have no id and are paired by position, but come from different lines of "
            "their inputs. Check that no run skipped rows, or name an id with --id-field.",
            stacklevel=1,
        )


def _without_failures(
    systems: dict[str, System], measured: list[Measured]
) -> tuple[dict[str, System], list[Measured]]:
    """The test is paired, so a row that failed for one system is left out for all."""
    kept = np.isfinite(np.sum([each.values for each in measured], axis=(0, 1)))
    if not kept.any():
        raise EmbedScoreError("No row has a score for every system. See the warning for the cause.")
    if not kept.all():
        warnings.warn(f"{(~kept).sum()} rows failed for a system, and are left out.", stacklevel=1)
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

"""`embedscore compare`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from embedscore.analysis.comparison.from_files import CompareOptions, compare_inputs, compare_saved
from embedscore.analysis.comparison.report import ComparisonReport
from embedscore.analysis.comparison.verdict import TOO_FEW, outcome
from embedscore.cli import flags, inputs, outputs, scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra, printable
from embedscore.files.reading.inputs import Skips
from embedscore.files.reading.metadata import ID, SYSTEM
from embedscore.files.writing.output import open_output


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    text = "pairs or saved scores: a file for each system, or one with system and id columns"
    add("files", nargs="*", metavar="FILE", help=text)
    add(
        "--baseline",
        metavar="NAME",
        help="the system to test against (default: the first, and all pairs too)",
    )
    add("--worst", type=int, default=5, metavar="N", help="rows to list a system (default: 5)")
    text = "exit with 1 if a system is significantly worse than the baseline, or many rows failed"
    add("--fail-on-regression", action="store_true", help=text)
    add("--html", type=Path, metavar="FILE", help="also write the report as a page")
    flags.aligned(parser)
    flags.fields(parser, *flags.scored_columns(), "system", "id")
    flags.output(parser, "table", "json", "html", "markdown", "csv")
    flags.slicing(parser)
    flags.skipping(parser)
    flags.resampling(parser, 9999)
    flags.scorer(parser, several=True)


def run(arguments: Namespace) -> int:
    with needs_extra("analysis", "compare"):
        import scipy  # noqa: F401
    form = outputs.output_format(arguments)
    report = _compare(_paths(arguments), arguments)
    if arguments.html:
        with open_output(arguments.html) as stream:
            stream.write(report.html())
    with open_output(arguments.output) as stream:
        stream.write(getattr(report, form)())
    results = list(report.comparisons.values())
    worse = dict.fromkeys(s.name for result in results for s in result.systems if s.is_regression)
    if arguments.fail_on_regression and worse:
        TERMINAL.tell(f"Worse than {results[0].baseline}: {printable(', '.join(worse))}.")
        return 1
    if arguments.fail_on_regression and report.is_incomplete:
        TERMINAL.tell("Too many rows failed for the gate to pass. Score those again.")
        return 1
    unclear = (s for r in results for s in r.systems if s.difference < 0 and outcome(s) == TOO_FEW)
    if arguments.fail_on_regression and any(unclear):
        TERMINAL.tell("So few rows cannot fail this gate. `embedscore check --max-row-drop` can.")
    return 0


def _paths(arguments: Namespace) -> list[str]:
    files = [*arguments.files, *(arguments.candidates or ())]
    if not files or (arguments.candidates and not arguments.references):
        raise EmbedScoreError("Give tables of pairs, or files of candidates and -r REFERENCES.")
    outputs.check_files(arguments)
    return files


def _compare(files: Sequence[str], arguments: Namespace) -> ComparisonReport:
    id_field = arguments.id_field or (arguments.join_on or "").partition("=")[0] or None
    options = CompareOptions(
        baseline=arguments.baseline,
        by=arguments.by,
        statistics={name: getattr(arguments, name) for name in ("seed", "resamples", "worst")},
        system=SYSTEM.named(arguments.system_field),
        id=ID.named(id_field),
        skips=Skips() if arguments.skip_missing else None,
    )
    wanted = inputs.named_metrics(arguments)
    saved = None if arguments.references else inputs.saved_scores(files, wanted, arguments)
    if saved:
        return compare_saved(files, saved, options)
    metrics = scorers.chosen_metrics(arguments)
    sources = [inputs.input_of(file, arguments) for file in files]
    open_scorers = partial(scorers.open_scorers, arguments)
    return compare_inputs(sources, metrics, open_scorers, options, TERMINAL)

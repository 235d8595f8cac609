"""`embedscore score`."""

import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from embedscore.cli import flags, outputs, scorers, typed_texts
from embedscore.cli.flags import corpus_name, flag_of, save_name
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.columns.slices import slice_column
from embedscore.files.reading.spool import spooled
from embedscore.files.writing.output import is_plain_file, open_output
from embedscore.files.writing.row_writer import check_format
from embedscore.files.writing.score_writer import SUMMARIES
from embedscore.files.writing.summary import Summary
from embedscore.jobs.journal import journal_path
from embedscore.jobs.scoring import LocalRunner, Output, Runner, score_file
from embedscore.metrics.base.metric import Metric, all_metrics, columns_of
from embedscore.metrics.base.results import FAILED

_OBJECTS_A_COLLECTION = 100_000


def add_arguments(parser: ArgumentParser) -> None:
    flags.pairs(parser)
    typed_texts.add_arguments(parser)
    flags.output(parser, "table", "json", "jsonl", "csv", "tsv", "xlsx", "parquet")
    flags.slicing(parser)
    parser.add_argument("--keep-texts", action="store_true", help="write each row's texts too")
    flags.scorer(parser, several=True)
    parser.epilog = "The formats table and json give the means, and the others a row for each pair."
    add = parser.add_argument_group("the job").add_argument
    fitted = {each.name: each for m in all_metrics() for each in m.options if each.corpus}
    for name, option in fitted.items():
        text = f"save the table that {flags.flag_of(name)} uses"
        add(flags.flag_of(flags.save_name(option)), metavar="FILE", type=Path, help=text)
    add("--resume", action="store_true", help="go on from where a run with this -o stopped")
    add("--fail-under", type=flags.finite, metavar="X", help="exit with 1 if a mean is under X")
    add("--ray", metavar="ADDRESS", help="score on a Ray cluster: auto, local or HOST:PORT")
    add("--ray-actors", type=flags.positive, metavar="N", help="(default: as many as fit)")


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A block's rows hold no cycles, yet Python would search them for some again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_collecting_seldom()
def run(arguments: Namespace) -> int:
    metrics = scorers.chosen_metrics(arguments)
    source = typed_texts.input_of(arguments, metrics)
    saves = _saves(arguments, metrics)
    output = Output(
        arguments.output, outputs.output_format(arguments), arguments.resume, sys.stdout
    )
    if arguments.ray_actors and not arguments.ray:
        raise EmbedScoreError("--ray-actors needs --ray ADDRESS. Add it.")
    if arguments.ray and len(metrics) > 1:
        raise EmbedScoreError("--ray scores by one metric a run. Name one.")
    answers = _usual_answers_file(arguments, metrics)

    with spooled(source.records(*columns_of(metrics))) as spool, ExitStack() as stack:
        others = (record.others for block in spool.blocks() for record in block)
        check_format(output.form, spool.count, others)
        by = arguments.by and slice_column(arguments.by, spool.others, source.file)
        output = replace(output, by=by, skipped=source.skips.count if source.skips else None)
        runner: Runner
        if arguments.ray:
            with needs_extra("ray", "--ray"):
                from embedscore.jobs.ray_runner import RayRunner, connected
            settings = scorers.scorer_settings(arguments, metrics[0])
            stack.enter_context(connected(arguments.ray))
            runner = RayRunner(metrics[0], settings, spool, arguments.ray_actors)
        else:
            runner = LocalRunner(scorers.open_scorers(arguments, spool.references), source, spool)
        for name, path in saves.items():
            runner.fitted[name].save(path)
        summary = score_file(runner, spool, output, TERMINAL)

    if output.form not in SUMMARIES:
        _show_the_rest(summary, output)
    failed = sum(summary.flagged(part, FAILED) for part in summary.parts)
    if failed:
        again = " Repeat the command to ask only those again." if arguments.answers else ""
        TERMINAL.tell(f"{failed:,} rows failed, and have no score.{again}")
        return 1
    if answers:
        answers.unlink(missing_ok=True)
    return 0 if arguments.fail_under is None else _gate(summary, arguments.fail_under)


def _show_the_rest(summary: Summary, output: Output) -> None:
    """What a file of rows does not hold."""
    for part in summary.parts:
        if part.corpus:
            whose = "The" if part.is_alone else f"{part.metric.title}'s"
            TERMINAL.tell(
                f"{whose} corpus score is {part.corpus.score:.6f}  {part.corpus.signature}"
            )
    if output.by and is_plain_file(output.path):
        with open_output(None) as stream:
            stream.write(summary.slice_table())
    elif output.by:
        for line in summary.slice_table().splitlines():
            TERMINAL.tell(line)


def _gate(summary: Summary, least: float) -> int:
    code = 0
    for part in summary.parts:
        mean = summary.whole.means()[part.main]
        if mean is not None and mean < least:
            TERMINAL.tell(f"The mean {part.main}, {mean:.6f}, is under {least}.")
            code = 1
    return code


def _usual_answers_file(arguments: Namespace, metrics: Sequence[Metric]) -> Path | None:
    """Sets --answers to a file beside the output, which lasts until every row has its score."""
    if not any(metric.is_remote for metric in metrics) or arguments.answers or arguments.ray:
        return None
    if not is_plain_file(arguments.output):
        return None
    answers = journal_path(arguments.output).with_suffix(".answers")
    arguments.answers = str(answers)
    return answers


def _saves(arguments: Namespace, metrics: Sequence[Metric]) -> dict[str, Path]:
    """Where to save each setting that is fitted to a corpus."""
    flags = vars(arguments)
    saves = {}
    for option in (option for metric in metrics for option in metric.options):
        if not flags.get(save_name(option)):
            continue
        if not (flags[option.name] or flags[corpus_name(option)]):
            raise EmbedScoreError(
                f"{flag_of(save_name(option))} has no table to save. "
                f"Add {flag_of(option.name)} or {flag_of(corpus_name(option))}."
            )
        saves[option.name] = flags[save_name(option)]
    return saves

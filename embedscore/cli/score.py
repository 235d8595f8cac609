"""`embedscore score`."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from embedscore.cli import paths, scorers
from embedscore.cli.flags import corpus_name, flag_of, save_name
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.output import is_plain_file
from embedscore.files.spool import spooled
from embedscore.files.write import check_format
from embedscore.jobs.journal import journal_path
from embedscore.jobs.scoring import Local, Output, Runner, score_file
from embedscore.metrics.metric import Metric


def run(arguments: Namespace) -> int:
    source = paths.only_input(arguments)
    metric = scorers.chosen_metric(arguments)
    saves = _saves(arguments, metric)
    output = Output(arguments.output, paths.output_format(arguments), arguments.resume, sys.stdout)
    if arguments.ray_actors and not arguments.ray:
        raise EmbedScoreError("--ray-actors needs --ray ADDRESS. Add it.")

    ledger = _usual_ledger(arguments, metric)

    with spooled(source.records(metric.reads, metric.may_read)) as spool, ExitStack() as stack:
        check_format(output.form, spool.count)
        runner: Runner
        if arguments.ray:
            with needs_extra("ray", "--ray"):
                from embedscore.jobs.on_ray import OnRay, connected
            settings = scorers.scorer_settings(arguments, metric)
            stack.enter_context(connected(arguments.ray))
            runner = OnRay(metric, settings, spool, arguments.ray_actors)
        else:
            runner = Local(scorers.open_scorer(arguments, spool.references()), source)
        for name, path in saves.items():
            runner.fitted[name].save(path)
        if metric.of_corpus:
            blocks = ([record.row for record in block] for block in spool.blocks())
            output = replace(
                output, corpus=metric.of_corpus(scorers.open_scorer(arguments), blocks)
            )
        summary = score_file(runner, spool, output, TERMINAL)

    if output.corpus and output.form not in ("table", "json"):
        TERMINAL.tell(f"The corpus score is {output.corpus.score:.6f}  {output.corpus.signature}")
    if summary.failed:
        again = " Repeat the command to ask only those again." if arguments.answers else ""
        TERMINAL.tell(f"{summary.failed:,} rows failed, and have no score.{again}")
        return 1
    if ledger:
        ledger.unlink(missing_ok=True)
    main = metric.main_in(runner.signature)
    mean = summary.means[main]
    if arguments.fail_under is not None and mean is not None and mean < arguments.fail_under:
        TERMINAL.tell(f"The mean {main}, {mean:.6f}, is under {arguments.fail_under}.")
        return 1
    return 0


def _usual_ledger(arguments: Namespace, metric: Metric) -> Path | None:
    """Sets --answers to a file beside the output, which lasts until every row has its score."""
    if not metric.is_remote or arguments.answers or arguments.ray:
        return None
    if not is_plain_file(arguments.output):
        return None
    ledger = journal_path(arguments.output).with_suffix(".answers")
    arguments.answers = str(ledger)
    return ledger


def _saves(arguments: Namespace, metric: Metric) -> dict[str, Path]:
    """Where to save each setting that is fitted to a corpus."""
    flags = vars(arguments)
    saves = {}
    for option in metric.options:
        if not flags.get(save_name(option)):
            continue
        if not (flags[option.name] or flags[corpus_name(option)]):
            raise EmbedScoreError(
                f"{flag_of(save_name(option))} has no table to save. "
                f"Add {flag_of(option.name)} or {flag_of(corpus_name(option))}."
            )
        saves[option.name] = flags[save_name(option)]
    return saves

"""`embedscore score`."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from embedscore.cli import paths, scorers
from embedscore.cli.flags import corpus_name, flag_of, save_name
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.spool import spooled
from embedscore.files.write import check_format
from embedscore.jobs.scoring import Local, Output, Runner, score_file
from embedscore.metrics.metric import Metric


def run(arguments: Namespace) -> int:
    source = paths.only_input(arguments)
    metric = scorers.chosen_metric(arguments)
    saves = _saves(arguments, metric)
    output = Output(arguments.output, paths.output_format(arguments), arguments.resume, sys.stdout)
    if arguments.ray_actors and not arguments.ray:
        raise EmbedScoreError("--ray-actors needs --ray ADDRESS. Add it.")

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
        summary = score_file(runner, spool, output, TERMINAL)

    mean = summary.means[metric.main]
    if arguments.fail_under is not None and mean < arguments.fail_under:
        TERMINAL.tell(f"The mean {metric.main}, {mean:.6f}, is under {arguments.fail_under}.")
        return 1
    return 0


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

"""`embedscore calibrate`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from embedscore.analysis.calibration.calibrating import (
    calibrate_rows,
    check_labels,
    checked_goal,
    saved_columns,
)
from embedscore.analysis.calibration.labels import labelled
from embedscore.analysis.samples import Floats, check_resampling
from embedscore.cli import flags, inputs, outputs, scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import one_of
from embedscore.files.reading import metadata
from embedscore.files.reading.inputs import Input
from embedscore.files.reading.records import Record
from embedscore.files.writing.output import open_output
from embedscore.jobs.scoring import score_records
from embedscore.metrics.base.metric import columns_of, metric_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="FILE", help="saved scores, or a table of pairs, with labels")
    add("--human", required=True, metavar="COLUMN", help="yes or no: should the text pass?")
    text = "the least share of the passed texts that must be good"
    add("--min-precision", type=flags.finite, metavar="X", help=text)
    text = "the least share of the good texts that must pass"
    add("--min-recall", type=flags.finite, metavar="X", help=text)
    add("--score", help="of a metric with several fields, such as recall (default: the main one)")
    flags.fields(parser, *flags.scored_columns(), "id")
    flags.output(parser, "table", "json", "html", "png", "svg")
    flags.skipping(parser)
    flags.resampling(parser, 1000)
    flags.scorer(parser, several=True)


def run(arguments: Namespace) -> None:
    outputs.check_files(arguments)
    form = outputs.output_format(arguments)
    outputs.check_screen(arguments, form)
    goal = checked_goal(arguments.min_precision, arguments.min_recall)
    check_resampling(arguments.seed, arguments.resamples)
    file = arguments.pairs
    source = inputs.input_of(file, arguments)
    saved = inputs.saved_scores([file], inputs.named_metrics(arguments), arguments)
    metrics = [p[file].metric for p in saved.parts] if saved else scorers.chosen_metrics(arguments)
    if arguments.score:
        one_of("score", arguments.score, [name for each in metrics for name in each.field_names])
    records = saved.files[file] if saved else list(source.records(*columns_of(metrics)))
    records, labels = labelled(records, arguments.human, file)
    check_labels(labels)
    ids = metadata.labels(records, metadata.ID.named(arguments.id_field), file)
    scores = (
        saved_columns(saved, records, arguments.score)
        if saved
        else _scored(source, records, arguments)
    )
    report = calibrate_rows(scores, labels, ids, goal, arguments.seed, arguments.resamples)
    with open_output(arguments.output) as stream:
        if form in ("png", "svg"):
            stream.buffer.write(report.picture(form))
        else:
            stream.write(getattr(report, form)())


def _scored(source: Input, records: Sequence[Record], arguments: Namespace) -> dict[str, Floats]:
    found = {}
    references = [text for record in records for text in record.row.references]
    for scorer in scorers.open_scorers(arguments, lambda: iter(references)):
        metric = metric_of(scorer)
        field = arguments.score if arguments.score in metric.field_names else ""
        scores = score_records(scorer, [(source, record) for record in records], TERMINAL)
        found[f"{metric.name} {field}".strip()] = metric.values(scores, field)
    return found

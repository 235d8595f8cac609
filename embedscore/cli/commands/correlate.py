"""`embedscore correlate`."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from embedscore.analysis.correlation.coefficients import KINDS, MetricResult, correlate
from embedscore.analysis.correlation.rated_files import own_scores, rated_records
from embedscore.analysis.correlation.sweeps import sweep_grid
from embedscore.analysis.samples import Floats, check_resampling
from embedscore.bundles import catalog
from embedscore.bundles.contents import Use
from embedscore.cli import flags, inputs, outputs, scorers
from embedscore.cli.flags import flag_of
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra, one_of, warn
from embedscore.files.columns.roles import ROLES, Role
from embedscore.files.reading import metadata
from embedscore.files.reading.inputs import Input
from embedscore.files.reading.records import Record
from embedscore.files.saved_scores import SavedScores, saved_values
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.files.writing.summary import RunMetric
from embedscore.jobs.scoring import sweep_records
from embedscore.metrics.base.metric import Metric, Sweep, all_metrics, columns_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.settings import DTYPES
from embedscore.metrics.lexical.libraries import NoWordNetError


class Scored(NamedTuple):
    name: str
    values: Floats
    signature: str


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="FILE", help="a table of pairs, or of saved scores, with ratings")
    add("--human", required=True, metavar="COLUMN", help="the ratings; higher is better")
    text = "a column of your own scores; may be repeated (default: every numeric one)"
    add("--column", action="append", metavar="NAME", help=text)
    add = parser.add_argument_group("what to try; each takes a list, such as a,b").add_argument
    metrics = all_metrics()
    listed = partial(add, action="extend", type=flags.names)
    names = ", ".join(metric.name for metric in metrics)
    usual = ", ".join(metric.name for metric in metrics if metric.is_usual)
    text = f"{names}, or none (default: {usual})"
    listed("--metric", "--metrics", help=text)
    listed("--model", help="for every metric that takes one (default: each one's own)")
    flags.own_models(listed, metrics)
    listed(
        "--score", help="of a metric with several fields, such as recall (default: the main one)"
    )
    listed("--dtype", help="fp32, fp16, int16 or int8")
    flags.fields(parser, *flags.scored_columns(), "system", "id")
    flags.output(parser, "table", "json")
    flags.skipping(parser)
    flags.resampling(parser, 1000)
    flags.runtime(parser, dtype=False)
    flags.running(parser)
    flags.options(parser, metrics, sweeps=True)


def run(arguments: Namespace) -> None:
    with needs_extra("analysis", "correlate"):
        import scipy  # noqa: F401
    outputs.check_files(arguments)
    check_resampling(arguments.seed, arguments.resamples)
    metrics = _wanted(arguments)
    form = outputs.output_format(arguments)
    file = arguments.pairs
    source = inputs.input_of(file, arguments)
    saved = _saved(arguments, metrics)
    if saved:
        metrics = []
        records = saved.files[file]
    else:
        records = list(source.records(*columns_of(metrics)) if metrics else source.records())

    names = metadata.other_names(records)
    [human] = Role("rating", "", "--human").named(arguments.human).choose(names, file)
    roles = metadata.SYSTEM.named(arguments.system_field), metadata.ID.named(arguments.id_field)
    used = [human, *(metadata.optional_column(role, names, file) for role in roles)]
    parts = [by_file[file] for by_file in saved.parts] if saved else []
    if saved:
        used += [name for name in names if any(role.stem(name) for role in ROLES.values())]
        for part in saved.every_part:
            used += map(part.column, part.metric.output_names)
    records, ratings = rated_records(records, human, file)
    unused = [name for name in names if name not in used]
    own = own_scores(records, unused, arguments.column, file, TERMINAL)
    for role in roles:
        metadata.labels(records, role, file)  # refuses a gap before any scoring

    # Every scorer that runs no model comes first, since it is quick to fail.
    in_turn = sorted(metrics, key=lambda metric: metric.use is not None)
    found = {
        metric: list(_swept(metric, source, records, _flags_for(metric, metrics, arguments)))
        for metric in in_turn
    }
    ours = [
        each for metric in sorted(metrics, key=lambda m: m.use is None) for each in found[metric]
    ]
    ours += [each for part in parts for each in _as_saved(part, records, arguments)]
    columns = {each.name: each.values for each in ours}
    columns |= {f"input_{name}" if name in columns else name: v for name, v in own.items()}
    if not columns:
        raise EmbedScoreError("There is nothing to correlate. Name a --metric or a --column.")
    kept = np.isfinite(sum(columns.values(), ratings))
    if not kept.all():
        warn(f"{(~kept).sum()} rows failed, and are left out.")
        records, ratings = list(compress(records, kept)), ratings[kept]
        columns = {name: values[kept] for name, values in columns.items()}
    systems, ids = (metadata.labels(records, role, file) for role in roles)
    options = {"seed": arguments.seed, "resamples": arguments.resamples}
    results = correlate(columns, ratings, systems=systems, ids=ids, **options)

    if form == "json":
        signatures = {each.name: each.signature for each in ours}
        entries = [asdict(each) | {"signature": signatures.get(each.name)} for each in results]
        text = formatting.as_json({"human": human, "count": len(records), "metrics": entries})
    else:
        text = "\n".join(filter(None, (_table(results, level) for level in ("segment", "system"))))
    with open_output(arguments.output) as stream:
        stream.write(text)


def _swept(
    metric: Metric, source: Input, records: Sequence[Record], arguments: Namespace
) -> Iterator[Scored]:
    """The scores for each combination of the flags that were given as lists."""
    given = vars(arguments)
    swept = ["model", *(option.name for option in metric.options if option.is_swept), "dtype"]
    grid = {name: given[name] or [None] for name in swept if name in metric.keywords}
    if metric.model_flag and given[metric.model_flag]:
        grid["model"] = given[metric.model_flag]
    fields = [name for name in arguments.score or () if name in metric.field_names]
    if metric.narrowed_by and given[metric.narrowed_by] in metric.field_names:
        fields = [given[metric.narrowed_by]]
    rows = [record.row for record in records]
    references = (text for row in rows for text in row.references)
    settings = scorers.scorer_settings(Namespace(**given | dict.fromkeys(grid)), metric, references)

    def timed(one_pass: Sweep) -> Sequence[Scores]:
        start = time.perf_counter()
        results = sweep_records(one_pass, [(source, record) for record in records], TERMINAL)
        took = 1e3 * (time.perf_counter() - start) / len(records)
        TERMINAL.tell(f"{metric.title} took {took:,.2f} ms a row.")
        return results

    try:
        found = sweep_grid(metric, grid, settings, rows, timed)
    except NoWordNetError as error:
        if arguments.metric:
            raise
        TERMINAL.tell(f"Leaving out {metric.name}. {error}")
        return
    for (label, scores), field in product(found.items(), fields or [""]):
        title = " ".join(filter(None, [metric.name, field, label]))
        yield Scored(title, metric.values(scores, field), scores.signature)


def _saved(arguments: Namespace, metrics: Sequence[Metric]) -> SavedScores | None:
    wanted = [metric.name for metric in metrics] if arguments.metric else None
    saved = inputs.saved_scores([arguments.pairs], wanted, arguments)
    return saved._replace(parts=[]) if saved and wanted == [] else saved


def _as_saved(part: RunMetric, records: Sequence[Record], arguments: Namespace) -> Iterator[Scored]:
    fields = [name for name in arguments.score or () if name in part.metric.field_names]
    for field in fields or [""]:
        values = saved_values(records, part.column(field) if field else part.main, arguments.pairs)
        yield Scored(f"{part.metric.name} {field}".strip(), values, part.signature)


def _flags_for(metric: Metric, metrics: Sequence[Metric], arguments: Namespace) -> Namespace:
    """Beside token matching, --lang has always left the sentence model alone."""
    is_beside = metric.use is Use.SENTENCES and any(each.matches_tokens for each in metrics)
    if not (is_beside and arguments.lang):
        return arguments
    if arguments.lang != "en" and not (arguments.model or vars(arguments)[str(metric.model_flag)]):
        TERMINAL.tell(
            f"Here --lang does not choose {metric.title}'s model. For a multilingual one, add "
            f"{flag_of(str(metric.model_flag))} {catalog.MOST_LANGUAGES_SENTENCES}"
        )
    return Namespace(**vars(arguments) | {"lang": None})


def _wanted(arguments: Namespace) -> list[Metric]:
    known = all_metrics()
    usual = [metric.name for metric in known if metric.is_usual]
    wanted = [name.lower() for name in arguments.metric or usual]
    choices = {
        "metric": [*(metric.name for metric in known), "none"],
        "score": [name for each in known if len(each.fields) > 1 for name in each.field_names],
        "dtype": DTYPES,
        **{o.name: o.choices for each in known for o in each.options if o.is_swept and o.choices},
    }
    for flag, allowed in choices.items():
        for value in wanted if flag == "metric" else getattr(arguments, flag) or ():
            one_of(flag, value, allowed)
    metrics = [metric for metric in known if metric.name in wanted]
    taken = {name for metric in metrics for name in _flags_of(metric)}
    for other in known:
        for name in _flags_of(other):
            if name not in taken and getattr(arguments, name, None):
                raise EmbedScoreError(f"{flag_of(name)} is for {other.name}. Add that to --metric.")
    return metrics


def _flags_of(metric: Metric) -> Iterator[str]:
    yield from scorers.own_flags(metric)
    if len(metric.fields) > 1:
        yield "score"


def _table(results: list[MetricResult], level: str) -> str:
    found = {result.name: getattr(result, level) for result in results if getattr(result, level)}
    if not found:
        return ""
    rows = [[f"by {level} ({next(iter(found.values())).count:,})", *map(str.title, KINDS)]]
    for name, each in sorted(found.items(), key=lambda item: -(item[1].spearman or 0)):
        rows.append([name, *(_cell(getattr(each, kind), each.intervals[kind]) for kind in KINDS)])
    return formatting.table(rows)


def _cell(value: float | None, interval: tuple[float, float] | None) -> str:
    if value is None:
        return "constant"
    return "{:.3f} ({:.2f} to {:.2f})".format(value, *interval) if interval else f"{value:.3f}"

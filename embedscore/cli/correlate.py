"""`embedscore correlate`."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import compress

import numpy as np

from embedscore import catalog
from embedscore.analysis.correlation import KINDS, MetricResult, check_ratings, correlate
from embedscore.analysis.samples import Floats, check_resampling
from embedscore.bundle.records import Use
from embedscore.cli import paths, scorers
from embedscore.cli.flags import flag_of
from embedscore.cli.saved import Saved, find_saved
from embedscore.cli.sweeps import Scored, each_mix
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra, one_of
from embedscore.files import cells, layout
from embedscore.files.columns import ROLES, Role, plain
from embedscore.files.output import open_output
from embedscore.files.read import Record
from embedscore.files.saved import saved_values
from embedscore.files.summary import Part
from embedscore.metrics.metric import Metric, all_metrics, columns_of
from embedscore.metrics.settings import DTYPES

_NOT_A_SCORE = re.compile(
    r"(.*_)?(id|idx|index)|line|row|seed|(column|unnamed:)_\d+|seg(ment)?|doc"
)


def run(arguments: Namespace) -> None:
    with needs_extra("analysis", "correlate"):
        import scipy  # noqa: F401
    paths.check_files(arguments)
    check_resampling(arguments.seed, arguments.resamples)
    metrics = _wanted(arguments)
    form = paths.output_format(arguments)
    file = arguments.pairs
    source = paths.input_of(file, arguments)
    saved = _saved(arguments, metrics)
    if saved:
        metrics = []
        records = saved.files[file]
    else:
        records = list(source.records(*columns_of(metrics)) if metrics else source.records())

    names = cells.other_names(records)
    [human] = Role("rating", "", "--human").named(arguments.human).choose(names, file)
    roles = cells.SYSTEM.named(arguments.system_field), cells.ID.named(arguments.id_field)
    used = [human, *(cells.optional_column(role, names, file) for role in roles)]
    parts = [by_file[file] for by_file in saved.parts] if saved else []
    if saved:
        used += [name for name in names if any(role.stem(name) for role in ROLES.values())]
        for part in saved.every_part:
            used += map(part.column, part.metric.output_names)
    records, ratings = _rated(records, human, file)
    own = _own_columns(records, [name for name in names if name not in used], arguments)
    for role in roles:
        cells.labels(records, role, file)  # refuses a gap before any scoring

    # Every scorer that runs no model comes first, since it is quick to fail.
    in_turn = sorted(metrics, key=lambda metric: metric.use is not None)
    found = {
        metric: list(each_mix(metric, source, records, _flags_for(metric, metrics, arguments)))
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
        warnings.warn(f"{(~kept).sum()} rows failed, and are left out.", stacklevel=1)
        records, ratings = list(compress(records, kept)), ratings[kept]
        columns = {name: values[kept] for name, values in columns.items()}
    systems, ids = (cells.labels(records, role, file) for role in roles)
    options = {"seed": arguments.seed, "resamples": arguments.resamples}
    results = correlate(columns, ratings, systems=systems, ids=ids, **options)

    if form == "json":
        signatures = {each.name: each.signature for each in ours}
        entries = [asdict(each) | {"signature": signatures.get(each.name)} for each in results]
        text = layout.as_json({"human": human, "count": len(records), "metrics": entries})
    else:
        text = "\n".join(filter(None, (_table(results, level) for level in ("segment", "system"))))
    with open_output(arguments.output) as stream:
        stream.write(text)


def _saved(arguments: Namespace, metrics: Sequence[Metric]) -> Saved | None:
    wanted = [metric.name for metric in metrics] if arguments.metric else None
    saved = find_saved([arguments.pairs], wanted, arguments)
    return saved._replace(parts=[]) if saved and wanted == [] else saved


def _as_saved(part: Part, records: Sequence[Record], arguments: Namespace) -> Iterator[Scored]:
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


def _rated(records: list[Record], human: str, file: str) -> tuple[list[Record], Floats]:
    ratings = np.array(cells.numbers(records, human, file))
    is_rated = ~np.isnan(ratings)
    if not is_rated.all():
        unrated = f"{(~is_rated).sum()} of {len(records)} rows"
        warnings.warn(f"{unrated} have no {human}, and are left out.", stacklevel=1)
    check_ratings(ratings[is_rated])
    return list(compress(records, is_rated)), ratings[is_rated]


def _own_columns(
    records: list[Record], names: list[str], arguments: Namespace
) -> dict[str, Floats]:
    """The columns that were named, or else every one that holds a score on every row."""
    file = arguments.pairs
    found = {}
    if not arguments.column:
        for name in (name for name in names if not _NOT_A_SCORE.fullmatch(plain(name))):
            with suppress(EmbedScoreError):
                values = np.array(cells.numbers(records, name, file))
                gaps = np.isnan(values).sum()
                if 0 < gaps < len(values):
                    TERMINAL.tell(f"Leaving out {name}, which {gaps} rows lack.")
                elif not gaps and np.ptp(values):
                    found[name] = values
        return found
    for name in Role("column", "", "--column", True).named(arguments.column).choose(names, file):
        found[name] = np.array(cells.numbers(records, name, file))
        for record in compress(records, np.isnan(found[name])):
            raise EmbedScoreError(f"{cells.place_of(record, file)} has no {name}. Fill it in.")
    return found


def _table(results: list[MetricResult], level: str) -> str:
    found = {result.name: getattr(result, level) for result in results if getattr(result, level)}
    if not found:
        return ""
    rows = [[f"by {level} ({next(iter(found.values())).count:,})", *map(str.title, KINDS)]]
    for name, each in sorted(found.items(), key=lambda item: -(item[1].spearman or 0)):
        rows.append([name, *(_cell(getattr(each, kind), each.intervals[kind]) for kind in KINDS)])
    return layout.table(rows)


def _cell(value: float | None, interval: tuple[float, float] | None) -> str:
    if value is None:
        return "constant"
    return "{:.3f} ({:.2f} to {:.2f})".format(value, *interval) if interval else f"{value:.3f}"

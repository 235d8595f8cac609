"""`embedscore correlate`."""

import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import compress, product
from typing import Any

import numpy as np

from embedscore.analysis import lexical
from embedscore.analysis.correlation import KINDS, MetricResult, check_ratings, correlate
from embedscore.analysis.samples import check_resampling
from embedscore.cli import common, tables
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files import cells
from embedscore.files.columns import Role, plain
from embedscore.files.read import Record
from embedscore.metrics.results import score_columns
from embedscore.metrics.scorers import SCORE_NAMES
from embedscore.metrics.settings import DTYPES, one_of

_ALL = (*SCORE_NAMES, *lexical.NAMES)
_NOT_A_SCORE = re.compile(
    r"(.*_)?(id|idx|index)|line|row|seed|(column|unnamed:)_\d+|seg(ment)?|doc"
)
_SWEPT = {"bertscore": ("model", "layer", "dtype"), "semscore": ("model", "pooling", "dtype")}
_FOR_BERTSCORE = ("lang", "layer", "score", "idf", "idf_corpus", "rescale", "tokenizer")


def run(arguments: Namespace) -> None:
    with needs_extra("analysis", "correlate"):
        import scipy  # noqa: F401
    wanted, form, file = _check(arguments), common.output_format(arguments), arguments.pairs
    records = list(common.table_records(file, arguments))
    names = cells.other_names(records)
    [human] = Role("rating", "", "--human").named(arguments.human).choose(names, file)
    ratings = np.array(cells.numbers(records, human, file))
    roles = cells.SYSTEM.named(arguments.system_field), cells.ID.named(arguments.id_field)
    used = [human, *(cells.optional_column(role, names, file) for role in roles)]
    is_rated = ~np.isnan(ratings)
    if unrated := int((~is_rated).sum()):
        warnings.warn(
            f"{unrated} of {len(records)} rows have no {human}, and are left out.", stacklevel=1
        )
    records, ratings = list(compress(records, is_rated)), ratings[is_rated]
    check_ratings(ratings)
    own = _own_columns(records, [name for name in names if name not in used], arguments)
    systems, ids = (cells.labels(records, role, file) for role in roles)

    overlaps = dict(_lexical(wanted, records, arguments))  # first, since these are quick to fail
    ours = {name: rest for name, *rest in _ours(wanted, records, arguments)}
    metrics = {name: values for name, (values, _) in ours.items()} | overlaps
    metrics |= {f"input_{name}" if name in metrics else name: v for name, v in own.items()}
    if not metrics:
        raise EmbedScoreError("There is nothing to correlate. Name a --metric or a --column.")
    options = {"seed": arguments.seed, "resamples": arguments.resamples}
    results = correlate(metrics, ratings, systems=systems, ids=ids, **options)
    with common.open_output(arguments.output) as stream:
        if form == "json":
            signatures = {name: signature for name, (_, signature) in ours.items()}
            entries = [asdict(r) | {"signature": signatures.get(r.name)} for r in results]
            stream.write(
                tables.as_json({"human": human, "count": len(records), "metrics": entries})
            )
        else:
            stream.write(
                "\n".join(filter(None, (_table(results, k) for k in ("segment", "system"))))
            )


def _check(arguments: Namespace) -> list[str]:
    common.check_files(arguments)
    check_resampling(arguments.seed, arguments.resamples)
    wanted = [name.lower() for name in arguments.metric or _ALL]
    for flag, given, choices in (
        ("metric", wanted, [*_ALL, "none"]),
        ("score", arguments.score, SCORE_NAMES["bertscore"]),
        ("pooling", arguments.pooling, ("mean", "cls")),
        ("dtype", arguments.dtype, DTYPES),
    ):
        for value in given or ():
            one_of(flag, value, choices)
    for metric, flags in (("bertscore", _FOR_BERTSCORE), ("semscore", ("pooling", "sem_model"))):
        for flag in (flag for flag in flags if getattr(arguments, flag) and metric not in wanted):
            raise EmbedScoreError(
                f"--{flag.replace('_', '-')} is for {metric}. Add that to --metric."
            )
    return wanted


def _own_columns(records: list[Record], names: list[str], arguments: Namespace) -> dict[str, Any]:
    """The columns that were named, or else every one that holds a score on every row."""
    file, found = arguments.pairs, {}
    if not arguments.column:
        for name in (name for name in names if not _NOT_A_SCORE.fullmatch(plain(name))):
            with suppress(EmbedScoreError):
                values = np.array(cells.numbers(records, name, file))
                if 0 < (gaps := np.isnan(values).sum()) < len(values):
                    print(f"Leaving out {name}, which {gaps} rows lack.", file=sys.stderr)
                elif not gaps and np.ptp(values):
                    found[name] = values
        return found
    for name in Role("column", "", "--column", True).named(arguments.column).choose(names, file):
        found[name] = np.array(cells.numbers(records, name, file))
        for record in compress(records, np.isnan(found[name])):
            raise EmbedScoreError(f"{cells.place_of(record, file)} has no {name}. Fill it in.")
    return found


def _lexical(wanted: list[str], records: list[Record], arguments: Namespace) -> Iterator[Any]:
    sides = [record.candidate for record in records], [record.references for record in records]
    for name in (name for name in lexical.NAMES if name in wanted):
        try:
            yield name, lexical.lexical_scores(name, *sides)
        except lexical.NoWordNetError as error:
            if arguments.metric:
                raise
            print(f"Leaving out meteor. {error}", file=sys.stderr)


def _ours(wanted: list[str], records: list[Record], arguments: Namespace) -> Iterator[Any]:
    """A name, scores and a signature for each mix of the swept settings."""
    for metric in (metric for metric in _SWEPT if metric in wanted):
        flags = vars(arguments) | {"metric": metric, "pooling": None, "layer": None}
        sweeps = {name: getattr(arguments, name) or [None] for name in _SWEPT[metric]}
        if metric == "semscore":
            flags |= dict.fromkeys(_FOR_BERTSCORE)
            sweeps["model"] = arguments.sem_model or sweeps["model"]
        for values in product(*sweeps.values()):
            chosen = dict(zip(sweeps, values, strict=True))
            references = (text for record in records for text in record.references)
            scorer = common.open_scorer(Namespace(**flags | chosen), references)
            scores = common.score_all(scorer, [(arguments.pairs, record) for record in records])
            varied = [f"{k}={v}" for k, v in chosen.items() if len(sweeps[k]) > 1]
            for name in flags["score"] or SCORE_NAMES[metric][-1:]:
                title = " ".join([metric, *([name] if flags["score"] else []), *varied])
                yield title, score_columns(scores)[name], scores.signature


def _table(results: list[MetricResult], level: str) -> str:
    found = {result.name: each for result in results if (each := getattr(result, level))}
    if not found:
        return ""
    rows = [[f"by {level} ({next(iter(found.values())).count:,})", *map(str.title, KINDS)]]
    for name, each in sorted(found.items(), key=lambda item: -(item[1].spearman or 0)):
        rows.append([name, *(_cell(getattr(each, kind), each.intervals[kind]) for kind in KINDS)])
    return tables.table(rows)


def _cell(value: float | None, interval: tuple[float, float] | None) -> str:
    if value is None:
        return "constant"
    return "{:.3f} ({:.2f} to {:.2f})".format(value, *interval) if interval else f"{value:.3f}"

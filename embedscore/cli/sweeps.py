"""The scores of one metric under each mix of the settings that `correlate` was given."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from embedscore.analysis.samples import Floats
from embedscore.cli import scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.files.inputs import Input
from embedscore.files.read import Record
from embedscore.jobs.scoring import sweep_records
from embedscore.metrics.calls import score_rows
from embedscore.metrics.metric import Keywords, Metric, Sweep
from embedscore.metrics.results import Scores
from embedscore.text.overlap import NoWordNetError


class Scored(NamedTuple):
    name: str
    values: Floats
    signature: str


def each_mix(
    metric: Metric, source: Input, records: Sequence[Record], arguments: Namespace
) -> Iterator[Scored]:
    """The scores for each mix of the settings that were given as lists."""
    flags = vars(arguments)
    swept = ["model", *(option.name for option in metric.options if option.is_swept), "dtype"]
    sweeps = {name: flags[name] or [None] for name in swept if name in metric.keywords}
    if metric.model_flag and flags[metric.model_flag]:
        sweeps["model"] = flags[metric.model_flag]
    fields = [name for name in arguments.score or () if name in metric.field_names]
    if metric.narrowed_by and flags[metric.narrowed_by] in metric.field_names:
        fields = [flags[metric.narrowed_by]]
    placed = [(source, record) for record in records]
    suited = metric.settings_for([record.row for record in records])

    def settings_of(chosen: Keywords) -> Keywords:
        references = (text for record in records for text in record.row.references)
        return {
            **suited,
            **scorers.scorer_settings(Namespace(**{**flags, **chosen}), metric, references),
        }

    mixes = list(product(*sweeps.values()))
    found: dict[tuple[object, ...], Scores] = {}
    for mix in mixes:
        chosen = dict(zip(sweeps, mix, strict=True))
        if mix not in found:
            try:
                served, sweep = _one_pass(metric, chosen, sweeps, settings_of)
            except NoWordNetError as error:
                if arguments.metric:
                    raise
                TERMINAL.tell(f"Leaving out {metric.name}. {error}")
                return
            start = time.perf_counter()
            found |= zip(served, sweep_records(sweep, placed, TERMINAL), strict=True)
            took = 1e3 * (time.perf_counter() - start) / len(records)
            TERMINAL.tell(f"{metric.title} took {took:,.2f} ms a row.")
        varied = [f"{name}={value}" for name, value in chosen.items() if len(sweeps[name]) > 1]
        for field in fields or [""]:
            title = " ".join(filter(None, [metric.name, field, *varied]))
            yield Scored(title, metric.values(found[mix], field), found[mix].signature)


def _one_pass(
    metric: Metric,
    chosen: Keywords,
    sweeps: Mapping[str, Sequence[object]],
    settings_of: Callable[[Keywords], Keywords],
) -> tuple[list[tuple[object, ...]], Sweep]:
    """The mixes that one pass serves, the chosen one among them, and that pass."""
    for option in metric.options:
        values = list(dict.fromkeys(sweeps.get(option.name, ())))
        sweep = option.sweep(settings_of(chosen), values) if option.sweep and values[1:] else None
        if sweep:
            return [tuple({**chosen, option.name: value}.values()) for value in values], sweep
    scorer = metric.open(**settings_of(chosen))
    return [tuple(chosen.values())], lambda rows: [score_rows(scorer, rows)]

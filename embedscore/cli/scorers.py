"""Flags -> a scorer's settings."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from embedscore.cli.flags import SHARED, corpus_name, flag_of, names, save_name
from embedscore.errors import EmbedScoreError
from embedscore.files.formats.lines import read_lines
from embedscore.files.streams import STDIN
from embedscore.metrics.base.metric import Keywords, Metric, all_metrics, find_metric
from embedscore.metrics.base.scorer import Scorer


def own_flags(metric: Metric) -> Iterator[str]:
    """The names of the flags that come from the metric's description."""
    if metric.model_flag:
        yield metric.model_flag
    for option in metric.options:
        yield option.name
        if option.corpus:
            yield from (corpus_name(option), save_name(option))


def check_flags(arguments: Namespace, metrics: Iterable[Metric]) -> None:
    """Refuses a flag that none of these metrics takes."""
    taken = {name for metric in metrics for name in (*own_flags(metric), *metric.keywords)}
    for other in all_metrics():
        for name in (*own_flags(other), *(name for name in SHARED if name in other.keywords)):
            if name not in taken and getattr(arguments, name, None) not in (None, "auto"):
                takers = (m.name for m in all_metrics() if name in (*own_flags(m), *m.keywords))
                raise EmbedScoreError(
                    f"{flag_of(name)} applies only to --metric {', '.join(takers)}. "
                    "Drop it, or change the metric."
                )


def chosen_metrics(arguments: Namespace) -> list[Metric]:
    metrics = list(map(find_metric, dict.fromkeys(names(arguments.metric))))
    check_flags(arguments, metrics)
    return metrics


def chosen_metric(arguments: Namespace) -> Metric:
    [metric] = chosen_metrics(arguments)
    return metric


def scorer_settings(
    arguments: Namespace, metric: Metric, references: Iterable[str] | None = None
) -> Keywords:
    """`references` are the corpus of a bare --idf and its like: one table serves the command."""
    flags = vars(arguments)
    known = [*SHARED, *(option.name for option in metric.options)]
    settings = {n: flags[n] for n in known if n in metric.keywords and flags.get(n) is not None}
    if isinstance(flags.get(metric.model_flag or ""), str):  # `correlate` has a list to sweep
        settings["model"] = flags[str(metric.model_flag)]
    for option in metric.options:
        corpus = flags.get(corpus_name(option))
        if corpus is None:
            continue
        if isinstance(flags[option.name], str):
            raise EmbedScoreError(
                f"{flag_of(option.name)} {option.metavar} and {flag_of(corpus_name(option))} both "
                "name the weights. Give one."
            )
        if corpus != STDIN and not Path(corpus).exists():
            raise EmbedScoreError(f"The corpus {corpus} is missing. Check the path.")
        settings[option.name] = read_lines(corpus, flags.get("encoding"))
    if references is not None:
        settings |= dict.fromkeys(metric.fitted_to_references(settings), references)
    return settings


def open_scorer(arguments: Namespace, references: Iterable[str] | None = None) -> Scorer:
    metric = chosen_metric(arguments)
    return metric.open(**scorer_settings(arguments, metric, references))


def open_scorers(arguments: Namespace, references: Callable[[], Iterable[str]]) -> list[Scorer]:
    """Those that run no model are opened first, since they are quick to fail."""
    metrics = chosen_metrics(arguments)
    opened = {
        metric: metric.open(**scorer_settings(arguments, metric, references()))
        for metric in sorted(metrics, key=lambda metric: metric.use is not None)
    }
    return [opened[metric] for metric in metrics]


def settings_given(arguments: Namespace) -> list[str]:
    """The flags that ask for scores other than any that were saved."""
    own = [name for metric in all_metrics() for name in own_flags(metric)]
    moving = [*own, "model", "device", "dtype", "revision", "max_length", "overflow"]
    moving += ["strip_reasoning", "unknown"]
    return [flag_of(n) for n in moving if getattr(arguments, n, None) not in (None, "auto")]

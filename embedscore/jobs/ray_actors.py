"""Ray actors that each hold a scorer. Needs the `ray` extra."""

import os
import pickle
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from itertools import chain
from typing import Any, NamedTuple

import pyarrow
import ray
from ray.data import ActorPoolStrategy

from embedscore.errors import EmbedScoreError, whole_number
from embedscore.metrics.base.calls import score_rows
from embedscore.metrics.base.metric import Corpus, Keywords, Metric, metric_of
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.base.settings import CPU_DTYPES
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import Column, clean_texts, is_list, read_columns

_RESTARTS = 5  # of an actor, and of a batch. Ray Data's own default is to go on for ever.
_DEATHS = (
    ray.exceptions.RayActorError,
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.OutOfMemoryError,
)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Takes our refusals out of Ray's wrapping."""
    try:
        yield
    except ray.exceptions.RayError as error:
        lines = [line for line in str(error).splitlines() if "EmbedScoreError: " in line]
        if lines:
            raise EmbedScoreError(lines[0].partition("EmbedScoreError: ")[2]) from None
        if not isinstance(error, _DEATHS):
            raise
        raise EmbedScoreError(
            "A Ray worker died again and again, so the job was stopped. The usual cause is too "
            "little memory: use fewer actors or a smaller model. Ray's logs have the details."
        ) from error


class _Share(NamedTuple):
    """What one actor gets."""

    threads: int
    has_gpu: bool
    fitting: int  # how many such actors the cluster holds


class _Made(NamedTuple):
    """A scorer that a worker has made. Its pickle pins the model's revision and any tables."""

    pickled: bytes
    signature: str
    fitted: dict[str, Any]


class ActorPool:
    """Making this loads the model once, on a worker, so that a fault shows before any scoring.

    `references` is a Dataset of one column. It is read only for a setting that is fitted to it.
    """

    def __init__(
        self,
        metric: Metric,
        settings: Keywords,
        references: Any,
        actors: int | None,
        batch_size: int,
    ) -> None:
        if not ray.is_initialized():
            ray.init()
        share = _share(metric, settings)
        self._metric = metric
        self._actors = whole_number("actors", actors, 1) or max(1, share.fitting)
        self._needs = {"num_cpus": share.threads, "num_gpus": int(share.has_gpu)}
        self._batch_size = whole_number("batch_size", batch_size, 1)
        portable = _portable(metric, settings, share)
        with plain_errors():
            for name, corpus in metric.fitted_to_references(portable).items():
                counter = self._make({**portable, name: False})
                portable[name] = self._fit(corpus, counter, references)
            self._made = self._make(portable)
        self.signature = self._made.signature
        self.fitted = self._made.fitted

    def score(self, dataset: Any, names: Mapping[Column, str]) -> Any:
        """`names` are those of the data set's columns."""
        return self._map(dataset, _Score, self._made, names)

    def _make(self, settings: Keywords) -> _Made:
        task = ray.remote(max_calls=1, **self._needs)(_make)
        made: _Made = ray.get(task.remote(self._metric.scorer, settings))
        return made

    def _fit(self, corpus: Corpus, counter: _Made, references: Any) -> object:
        task = ray.remote(max_calls=1, **self._needs)(_count_nothing)
        first = ray.get(task.remote(counter.pickled, corpus))  # there may be no other part
        rows = self._map(references, _Count, counter, corpus).iter_rows()
        return corpus.combine(chain([first], (pickle.loads(row["part"]) for row in rows)))

    def _map(self, dataset: Any, kind: type, made: _Made, given: object) -> Any:
        """Ray Data restarts a dead actor and gives it its batches again."""
        # Ray deprecates the two limits, but has no other way to end a job whose actors all die.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        return dataset.map_batches(
            kind,
            fn_constructor_args=(made.pickled,),
            fn_args=(given,),
            batch_format="pyarrow",
            batch_size=self._batch_size,
            compute=ActorPoolStrategy(min_size=1, max_size=self._actors),
            max_restarts=_RESTARTS,
            max_task_retries=_RESTARTS,
            **self._needs,
        )


def _share(metric: Metric, settings: Keywords) -> _Share:
    have = ray.cluster_resources()
    cores = int(have.get("CPU", 1))
    gpus = int(have.get("GPU", 0))
    device = settings.get("device", "auto" if "device" in metric.keywords else "cpu")
    has_gpu = device != "cpu"
    if device == "auto":
        has_gpu = gpus > 0 and settings.get("dtype") not in CPU_DTYPES
    if has_gpu and not gpus:
        raise EmbedScoreError(f"The Ray cluster has no GPU for {device!r}. Set device to 'cpu'.")
    smallest = min(node["Resources"].get("CPU") or cores for node in ray.nodes() if node["Alive"])
    usual = 4 if smallest >= 8 and "threads" in metric.keywords else 1
    threads = whole_number("threads", settings.get("threads"), 1) or usual
    if threads > cores:
        raise EmbedScoreError(f"threads is {threads}, and the cluster has {cores} cores. Lower it.")
    fitting = gpus if has_gpu else (cores - 1) // threads  # a core stays to read
    return _Share(threads, has_gpu, fitting)


def _portable(metric: Metric, settings: Keywords, share: _Share) -> dict[str, Any]:
    """The settings as a worker needs them. It has another working folder."""
    portable = {name: list(value) if is_list(value) else value for name, value in settings.items()}
    if "threads" in metric.keywords:
        portable["threads"] = share.threads
    if "device" in metric.keywords and portable.get("device", "auto") == "auto":
        # So that no actor falls back to another dtype than the rest.
        portable["device"] = "cuda" if share.has_gpu else "cpu"
    model = portable.get("model")
    if isinstance(model, str | os.PathLike) and os.path.isdir(model):  # noqa: PTH112
        portable["model"] = os.path.abspath(model)  # noqa: PTH100
    for option in metric.options:
        if option.load and isinstance(portable.get(option.name), str | os.PathLike):
            portable[option.name] = option.load(portable[option.name])
    return portable


def _make(kind: type[Scorer], settings: Keywords) -> _Made:
    scorer = kind(**settings)
    return _Made(pickle.dumps(scorer), scorer.signature, metric_of(scorer).fitted(scorer))


def _count_nothing(pickled: bytes, corpus: Corpus) -> object:
    return corpus.count(pickle.loads(pickled), [])


class _Actor:
    def __init__(self, pickled: bytes) -> None:
        self._scorer: Scorer = pickle.loads(pickled)


class _Count(_Actor):
    def __call__(self, batch: Any, corpus: Corpus) -> Any:
        groups = batch.column(0).to_pylist()
        texts = (text for group in groups for text in clean_texts(group, "A reference"))
        return pyarrow.table({"part": [pickle.dumps(corpus.count(self._scorer, texts))]})


class _Score(_Actor):
    def __call__(self, batch: Any, names: Mapping[Column, str]) -> Any:
        rows = read_columns({each: batch.column(name).to_pylist() for each, name in names.items()})
        try:
            scores = score_rows(self._scorer, rows)
        except TooLongError as error:  # a place within the batch would mean nothing to the user
            start = rows[error.row].candidate[:40]
            raise EmbedScoreError(
                error.at(f"The {error.side} of the row that starts {start!r}")
            ) from None
        metric = metric_of(self._scorer)
        columns = metric.lists(scores)
        types = {metric.details.name: _list_type(metric.details.kind)} if metric.details else {}
        columns["signature"] = [scores.signature] * len(batch)
        types |= dict.fromkeys(metric.field_names, pyarrow.float64())  # all may be missing
        present = batch.column_names
        for name, values in columns.items():
            array = pyarrow.array(values, types.get(name))
            batch = batch.append_column(metric.name_beside(name, present), array)
        return batch


def _list_type(record: type[Any]) -> Any:
    """A batch with only empty lists must have the type of the others."""
    types: dict[object, Any] = {
        str: pyarrow.string(),
        int: pyarrow.int64(),
        int | None: pyarrow.int64(),
        float: pyarrow.float64(),
    }
    return pyarrow.list_(pyarrow.struct({each.name: types[each.type] for each in fields(record)}))

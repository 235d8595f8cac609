"""Scores a Ray Dataset with a pool of actors. Needs the `ray` extra."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from embedscore.errors import EmbedScoreError, needs_extra, whole_number
from embedscore.metrics import idf
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.pairs import clean_texts, is_list
from embedscore.metrics.results import result_columns
from embedscore.metrics.scorers import SCORE_NAMES, check_names, make_scorer

with needs_extra("ray", "embedscore.ray"):
    import pyarrow
    import ray
    from ray.data import ActorPoolStrategy

__all__ = ["score_dataset"]
_FLAGS = ("truncated", "empty")


def score_dataset(
    dataset: Any,
    metric: str = "bertscore",
    model: str | os.PathLike[str] | None = None,
    *,
    candidate_column: str = "candidate",
    reference_column: str = "reference",
    actors: int | None = None,
    batch_size: int = 256,
    **scorer_settings: Any,
) -> Any:
    """The Dataset with columns added for the scores, `truncated`, `empty` and `signature`.

    Scoring is lazy, as in any Dataset. With `idf=True`, the references are counted first, over
    the whole data set. Each actor takes a GPU if the cluster has any, and otherwise `threads`
    cores. By default there are as many actors as fit. A folder must be on every machine.
    """
    columns = dataset.columns() or []
    for name in (candidate_column, reference_column):
        if name not in columns:
            raise EmbedScoreError(
                f"The data set has no column {name!r}, only: {', '.join(columns) or 'none'}. "
                "Set candidate_column and reference_column."
            )
    check_names(metric, scorer_settings)
    if taken := {*SCORE_NAMES[metric], *_FLAGS, "signature"} & set(columns):
        raise EmbedScoreError(f"The data set already has a column {min(taken)!r}. Rename it.")
    pool = Pool(metric, model, scorer_settings, actors, batch_size)
    pool.prepare(dataset, reference_column)
    return pool.score(dataset, candidate_column, reference_column)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Takes our refusals out of Ray's wrapping."""
    try:
        yield
    except ray.exceptions.RayError as error:
        lines = [line for line in str(error).splitlines() if "EmbedScoreError: " in line]
        if not lines:
            raise
        raise EmbedScoreError(lines[0].partition("EmbedScoreError: ")[2]) from None


class Pool:
    """How the actors are set up. Not public."""

    def __init__(
        self, metric: str, model: Any, settings: dict[str, Any], actors: int | None, batch_size: int
    ) -> None:
        if not ray.is_initialized():
            ray.init()
        have = ray.cluster_resources()
        device, cores = settings.get("device", "auto"), int(have.get("CPU", 1))
        wants_gpu = (
            have.get("GPU") and settings.get("dtype") != "int8"
            if device == "auto"
            else device != "cpu"
        )
        if wants_gpu and not have.get("GPU"):
            raise EmbedScoreError(
                f"The Ray cluster has no GPU for {device!r}. Set device to 'cpu'."
            )
        smallest = min(
            node["Resources"].get("CPU") or cores for node in ray.nodes() if node["Alive"]
        )
        threads = whole_number("threads", settings.get("threads"), 1) or (4 if smallest >= 8 else 1)
        if threads > cores:
            raise EmbedScoreError(
                f"threads is {threads}, and the cluster has {cores} cores. Lower it."
            )
        fitting = int(have["GPU"]) if wants_gpu else (cores - 1) // threads  # a core stays to read
        self._actors = whole_number("actors", actors, 1) or max(1, fitting)
        self._needs = {"num_cpus": threads, "num_gpus": int(bool(wants_gpu))}
        self._batch_size = whole_number("batch_size", batch_size, 1)
        if model is not None and os.path.isdir(model):  # noqa: PTH112
            model = os.path.abspath(model)  # noqa: PTH100  (actors have another working folder)
        # An explicit device, so that no actor falls back to another dtype than the rest.
        device = device if device != "auto" else "cuda" if wants_gpu else "cpu"
        self._metric, self._model = metric, model
        self._settings = settings | {"threads": threads, "device": device}
        for name, load in (("idf", idf.IdfTable.load), ("rescale", os.path.abspath)):
            if isinstance(value := settings.get(name), str | os.PathLike):
                self._settings[name] = load(value)
            elif is_list(value):
                self._settings[name] = list(settings[name])
        self.signature = ""
        self.idf_table: idf.IdfTable | None = None

    def prepare(self, dataset: Any, reference_column: str) -> None:
        """Load the model once, so that a fault shows here, and fix its revision and IDF."""
        describe = ray.remote(max_calls=1, **self._needs)(_describe)
        with plain_errors():
            if self._settings.get("idf") is True:
                self._settings["idf"] = False
                *_, fixed, counter = ray.get(
                    describe.remote(self._metric, self._model, self._settings)
                )
                self._settings |= fixed
                counts: Counter[int] = Counter()
                total = 0
                references = dataset.select_columns([reference_column])
                for row in self._map(references, _Count).iter_rows():
                    counts.update(
                        dict(zip(map(int, row["ids"]), map(int, row["counts"]), strict=True))
                    )
                    total += int(row["texts"])
                self._settings["idf"] = idf.make_table(counts, total, counter, may_be_blank=True)
            found = ray.get(describe.remote(self._metric, self._model, self._settings))
        self.signature, self.idf_table, fixed, _ = found
        self._settings |= fixed

    def score(self, dataset: Any, *columns: str) -> Any:
        return self._map(dataset, _Score, *columns)

    def _map(self, dataset: Any, kind: type, *given: str) -> Any:
        """By default, Ray Data restarts a dead actor and gives it its batches again."""
        return dataset.map_batches(
            kind,
            fn_constructor_args=(self._metric, self._model, self._settings),
            fn_args=given,
            batch_format="pyarrow",
            batch_size=self._batch_size,
            compute=ActorPoolStrategy(min_size=1, max_size=self._actors),
            **self._needs,
        )


def _describe(metric: str, model: Any, settings: dict[str, Any]) -> tuple[Any, ...]:
    scorer = make_scorer(metric, model, **settings)
    table, loaded = scorer.idf_table if isinstance(scorer, BERTScorer) else None, scorer._model
    fixed: dict[str, Any] = {"idf": table} if table else {}
    if isinstance(loaded._place, str):  # another machine's "main" may be another commit
        fixed["revision"] = loaded.info.revision
    return scorer.signature, table, fixed, idf.describe_counter(loaded)


class _Actor:
    def __init__(self, metric: str, model: Any, settings: dict[str, Any]) -> None:
        self._scorer = make_scorer(metric, model, **settings)


class _Count(_Actor):
    def __call__(self, batch: Any) -> Any:
        groups = batch.column(0).to_pylist()
        texts = (text for group in groups for text in clean_texts(group, "A reference"))
        counts, total = idf.count_tokens(texts, self._scorer._model)
        return pyarrow.table(
            {"ids": [list(counts)], "counts": [list(counts.values())], "texts": [total]}
        )


class _Score(_Actor):
    def __call__(self, batch: Any, candidate_column: str, reference_column: str) -> Any:
        candidates = batch.column(candidate_column).to_pylist()
        try:
            scores = self._scorer.score(candidates, batch.column(reference_column).to_pylist())
        except TooLongError as error:  # a place within the batch would mean nothing to the user
            side = "candidate" if error.reference is None else "reference"
            start = candidates[error.row][:40]
            raise EmbedScoreError(
                error.at(f"The {side} of the row that starts {start!r}")
            ) from None
        columns = result_columns(scores) | {"signature": [scores.signature] * len(batch)}
        for name, values in columns.items():
            batch = batch.append_column(name, pyarrow.array(values))
        return batch

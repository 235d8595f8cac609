"""Runs a scoring job on a Ray cluster. Needs the `ray` extra."""

import logging
import os
import socket
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow
import ray

from embedscore.engine import progress
from embedscore.errors import EmbedScoreError
from embedscore.files.reading.records import Record
from embedscore.files.reading.spool import Spool
from embedscore.files.writing.score_writer import Result
from embedscore.files.writing.summary import RunMetric
from embedscore.jobs.pacing import ByRows, Pace
from embedscore.jobs.ray_actors import ActorPool, plain_errors
from embedscore.jobs.scoring import corpus_score
from embedscore.metrics.base.metric import Keywords, Metric
from embedscore.metrics.base.signatures import comparable
from embedscore.text.rows import REFERENCE, Column, as_columns

_STEP_ROWS = 256
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Ray prints news, such as an actor's death, to standard output. That is for the results."""
    with redirect_stdout(sys.stderr), TemporaryDirectory() as home:
        try:
            _check_port(address)
            if address == "local":
                _start_unseen_by_clouds(Path(home))
            else:
                ray.init(address, **_QUIET)
        except (OSError, OverflowError, ValueError, RuntimeError) as error:
            cause = str(error).rstrip(".")
            raise EmbedScoreError(
                f"Cannot reach Ray at {address!r}: {cause}. Start it, or use --ray local."
            ) from error
        try:
            yield
        finally:
            ray.shutdown()


def _start_unseen_by_clouds(home: Path) -> None:
    """Ray asks the clouds' metadata addresses where it runs, also with usage statistics off.

    It does not if its home folder has this file. The workers get the real home, for its caches.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    name = "USERPROFILE" if os.name == "nt" else "HOME"
    real = str(Path.home())
    os.environ |= {name: str(home), "RAY_USAGE_STATS_ENABLED": "0"}
    try:
        ray.init("local", include_dashboard=False, runtime_env={"env_vars": {name: real}}, **_QUIET)
    finally:
        os.environ[name] = real


def _check_port(address: str) -> None:
    """Ray would try a closed port for many minutes, deaf to signals."""
    host, _, port = address.rpartition(":")
    if port.isdecimal() and "://" not in host:
        host = host.strip("[]")
        if host in ("localhost", "127.0.0.1", "::1"):  # as Ray reads these
            host = ray.util.get_node_ip_address()
        socket.create_connection((host, int(port)), timeout=20).close()


class RayRunner:
    """A runner for `score_file`. Make and use it inside `connected`."""

    pace: Pace = ByRows(_STEP_ROWS)

    def __init__(
        self, metric: Metric, settings: Keywords, spool: Spool, actors: int | None
    ) -> None:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        references = None
        if metric.fitted_to_references(settings):
            references = _dataset(spool.blocks(), [REFERENCE]).select_columns([REFERENCE.plural])
        self._pool = ActorPool(metric, settings, references, actors, _STEP_ROWS)
        self.metric = metric
        self.signature = self._pool.signature
        self.fitted = self._pool.fitted
        self.cut: defaultdict[str, Counter[str]] = defaultdict(Counter)
        corpus = corpus_score(metric.open(**settings), spool) if metric.of_corpus else None
        self.parts = [RunMetric(metric, self.signature, corpus=corpus)]

    def score(self, steps: Iterable[Sequence[Record]]) -> Iterator[list[Result]]:
        dataset = _dataset(steps, self.metric.columns)
        if dataset is None:
            return
        scored = self._pool.score(dataset, {each: each.plural for each in self.metric.columns})
        names = self.metric.output_names
        done = 0
        with plain_errors():
            for batch in scored.iter_batches(batch_size=None, batch_format="pyarrow"):
                columns = batch.select(["place", "signature", *names]).to_pydict()
                if columns["place"] != list(range(done, done + len(batch))):
                    raise EmbedScoreError("Ray gave rows out of order. Run again with --resume.")
                others = {
                    s
                    for s in set(columns["signature"])
                    if comparable(s) != comparable(self.signature)
                }
                if others:
                    raise EmbedScoreError(
                        f"An actor scored with {others.pop()}, and not {self.signature}. Install "
                        "the same embedscore and model on every machine."
                    )
                done += len(batch)
                progress.report(len(batch))
                yield list(zip(*(columns[name] for name in names), strict=True))


def _dataset(steps: Iterable[Sequence[Record]], columns: Sequence[Column]) -> Any:
    """None if there are no rows. They go to Ray's object store, which spills to disk."""
    blocks = []
    total = 0
    for step in steps:
        texts = as_columns([record.row for record in step], columns)
        blocks.append(ray.put(pyarrow.table({"place": range(total, total + len(step)), **texts})))
        total += len(step)
    return ray.data.from_arrow_refs(blocks) if blocks else None

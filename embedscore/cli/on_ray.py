"""`embedscore score --ray`."""

import logging
import socket
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import pyarrow
import ray

from embedscore.cli import common
from embedscore.errors import EmbedScoreError
from embedscore.files.read import Record
from embedscore.files.spool import Spool
from embedscore.files.write import Result
from embedscore.metrics.model import progress
from embedscore.metrics.scorers import SCORE_NAMES
from embedscore.ray import Pool, plain_errors


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Ray prints news, such as an actor's death, to standard output. That is for the results."""
    with redirect_stdout(sys.stderr):
        try:
            _check_port(address)
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, OverflowError, ValueError, RuntimeError) as error:
            cause = str(error).rstrip(".")
            raise EmbedScoreError(
                f"Cannot reach Ray at {address!r}: {cause}. Start it, or use --ray local."
            ) from error
        try:
            yield
        finally:
            ray.shutdown()


def _check_port(address: str) -> None:
    """Ray would try a closed port for many minutes, deaf to signals."""
    host, _, port = address.rpartition(":")
    if port.isdecimal() and "://" not in host:
        host = host.strip("[]")
        if host in ("localhost", "127.0.0.1", "::1"):  # as Ray reads these
            host = ray.util.get_node_ip_address()
        socket.create_connection((host, int(port)), timeout=20).close()


class OnRay:
    step_rows = 256

    def __init__(self, arguments: Namespace, spool: Spool) -> None:
        settings = common.scorer_settings(arguments, None)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        self._names = [*SCORE_NAMES[arguments.metric], "truncated", "empty"]
        self._pool = Pool(
            arguments.metric, arguments.model, settings, arguments.ray_actors, self.step_rows
        )
        needs_all = settings.get("idf") is True
        self._pool.prepare(_dataset(spool.blocks())[0] if needs_all else None, "reference")
        self.signature, self.idf_table = self._pool.signature, self._pool.idf_table

    def score(self, steps: Iterable[list[Record]]) -> Iterator[list[Result]]:
        (dataset, total), done = _dataset(steps), 0
        if not total:
            return
        scored = self._pool.score(dataset, "candidate", "reference")
        with plain_errors():
            for batch in scored.iter_batches(batch_size=None, batch_format="pyarrow"):
                columns = batch.select(["place", "signature", *self._names]).to_pydict()
                if columns["place"] != list(range(done, done := done + len(batch))):
                    raise EmbedScoreError("Ray gave rows out of order. Run again with --resume.")
                if other := set(columns["signature"]) - {self.signature}:
                    raise EmbedScoreError(
                        f"An actor scored with {other.pop()}, and not {self.signature}. Install "
                        "the same embedscore and model on every machine."
                    )
                if report := progress.get():
                    report(len(batch))
                yield list(zip(*(columns[name] for name in self._names), strict=True))


def _dataset(steps: Iterable[list[Record]]) -> tuple[Any, int]:
    """The rows go to Ray's object store, which spills to disk."""
    blocks, total = [], 0
    for step in steps:
        columns = {
            "place": range(total, total := total + len(step)),
            "candidate": [record.candidate for record in step],
            "reference": [record.references for record in step],
        }
        blocks.append(ray.put(pyarrow.table(columns)))
    return ray.data.from_arrow_refs(blocks) if blocks else None, total

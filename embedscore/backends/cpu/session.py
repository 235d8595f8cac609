"""Runs a graph in ONNX Runtime on the CPU's cores."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.onnx_runtime.graph_inputs import graph_inputs
from embedscore.backends.onnx_runtime.sessions import load_graph
from embedscore.bundles.bundle import Bundle
from embedscore.errors import EmbedScoreError
from embedscore.support.threads import FairSemaphore, WorkerThread
from embedscore.text.packed import Packed

Inputs = dict[str, NDArray[Any]]
Outputs = list[NDArray[np.float32]]


class Session:
    """One graph on the CPU, with a pool of `threads - 1` threads beside the caller's."""

    def __init__(
        self,
        bundle: Bundle,
        file: str,
        threads: int,
        content: bytes | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        self._place = bundle.folder / file
        self._is_traced = any(graph.file == file and graph.is_traced for graph in bundle.graphs)
        self._session = load_graph(
            bundle, file, threads, by_need=True, content=content, meanwhile=meanwhile
        )
        self.input_names = [each.name for each in self._session.get_inputs()]
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._has_pool = threads > 1
        self._own_core = threading.Lock()
        self._pool_cores = FairSemaphore(threads - 1)

    def run(self, inputs: Inputs) -> Outputs:
        """Run on the calling thread, with help from any pool thread that is idle."""
        self._fetch(inputs)
        try:
            return list(self._session.run(self._outputs, inputs))
        except Exception as error:
            raise EmbedScoreError(
                f"ONNX Runtime failed on {self._place}: {error} Check the free memory, and that "
                "the model's tokenizer has no more tokens than its embeddings."
            ) from error

    def run_tokens(self, batch: Packed) -> Outputs:
        """As `run`, for a caller that already has a core."""
        return self.run(graph_inputs(batch, self.input_names))

    def run_batch(self, batch: Packed) -> Outputs:
        length = int(batch.lengths.max()) if self._is_traced else None
        return self._run_in_turn(graph_inputs(batch, self.input_names, length))

    def _run_in_turn(self, inputs: Inputs) -> Outputs:
        """Run on a free core, so that however many threads call, at most `threads` compute.

        One batch runs on its caller's thread, and each other one on a thread of the pool. A busy
        pool thread cannot help with another's batch, so a lone batch gets all the cores and many
        batches get one each, from one copy of the weights.
        """
        thread = threading.current_thread()
        # Ctrl-C would end the main thread's wait for the pool while its batch still ran.
        must_wait = not self._has_pool or thread is threading.main_thread()
        if (must_wait or not isinstance(thread, WorkerThread)) and self._own_core.acquire(
            must_wait
        ):
            try:
                return self.run(inputs)
            finally:
                self._own_core.release()
        self._fetch(inputs)
        done: SimpleQueue[Outputs] = SimpleQueue()
        with self._pool_cores:
            # The callback is C code, so the pool thread never gives up the GIL inside it. If it
            # did, destroying the session could wait for that thread for ever.
            self._session.run_async(self._outputs, inputs, done.put, True)
            outputs = done.get()
        return outputs or self.run(inputs)  # it failed: run again to learn why

    def _fetch(self, inputs: Inputs) -> None:
        if "input_ids" in inputs:
            self._session.private_weights.fetch(inputs["input_ids"])

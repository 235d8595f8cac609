"""ONNX Runtime sessions over a bundle's graphs."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.batches import graph_inputs
from embedscore.backends.private_weights import PrivateWeights
from embedscore.backends.runtime import runtime
from embedscore.bundle.folder import Bundle
from embedscore.errors import EmbedScoreError
from embedscore.parallel.workers import Helper, Turns, run_beside
from embedscore.text.packed import Packed

Inputs = dict[str, NDArray[Any]]
Outputs = list[NDArray[np.float32]]
Providers = Sequence[tuple[str, dict[str, str]]]
ON_CPU: Providers = [("CPUExecutionProvider", {})]
_HEAD_START = 0.06  # seconds


def load_graph(
    bundle: Bundle,
    file: str,
    threads: int,
    providers: Providers = ON_CPU,
    by_need: bool = False,
    content: bytes | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> Any:
    """An InferenceSession that runs on the first of `providers`, and never moves off it.

    With `by_need`, call its `private_weights.fetch` with each batch's token ids.
    `content` is a graph to run in place of the file's, on the same weights.
    `meanwhile` is called while ONNX Runtime packs the weights, for which it needs no GIL.
    """
    onnxruntime = runtime()
    graph = next((graph for graph in bundle.all_graphs if graph.file == file), None)
    is_traced = graph is not None and graph.is_traced
    is_for_cpus = graph is None or graph.target == "cpu"
    options = _options(threads, optimise=is_traced)
    if content:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(bundle.folder))
    place = bundle.folder / file
    files = [file, *(graph.weights if graph else ())]
    with bundle.reading([name for name in files if name in bundle.files]):
        try:
            weights, values = None, []
            if providers == ON_CPU:  # a GPU gets its own copy of every weight
                weights = PrivateWeights(place, by_need and is_for_cpus, content)
                values = _hand_over(weights.arrays, options, is_traced)
            given = content or str(place), options, providers
            make = partial(onnxruntime.InferenceSession, *given, enable_fallback=0)
            session = _make_beside(make, meanwhile) if meanwhile else make()
        except Exception as error:  # its exceptions have no common base
            memory = "memory" if providers == ON_CPU else "GPU memory and gpu_memory_mb"
            raise EmbedScoreError(
                f"ONNX Runtime {onnxruntime.__version__} cannot load {place}: {error} "
                f"Check the free {memory}, or export the model again."
            ) from error
    session.private_weights = weights
    session.private_values = values  # it reads them in place, so they must live as long
    wanted, _ = providers[0]
    if wanted not in session.get_providers():  # it only logs this
        raise EmbedScoreError(
            f"ONNX Runtime could not start its {wanted}. Run `embedscore info` to see what is "
            "missing, or set device to 'cpu'."
        )
    return session


def _make_beside(make: Callable[[], Any], other: Callable[[], object]) -> Any:
    """ONNX Runtime needs the GIL until it has parsed the graph, so it gets a head start."""
    sessions = []
    is_over = threading.Event()

    def first() -> None:
        try:
            sessions.append(make())
        finally:
            is_over.set()

    def second() -> None:
        is_over.wait(_HEAD_START)
        other()

    run_beside(first, second)
    return sessions[0]


def load_small_graph(content: bytes, threads: int, providers: Providers) -> Any:
    """One that is no part of a bundle."""
    options = _options(threads, optimise=False)
    try:
        return runtime().InferenceSession(content, options, providers, enable_fallback=0)
    except Exception as error:  # its exceptions have no common base
        raise EmbedScoreError(
            f"ONNX Runtime cannot start: {error} Check the free GPU memory, or use the CPU."
        ) from error


def _options(threads: int, optimise: bool) -> Any:
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.enable_mem_pattern = False  # it would keep a plan for every batch shape
    if not optimise:  # we have chosen the fastest nodes, and the optimiser would undo some
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle between calls
    return options


def _hand_over(arrays: dict[str, NDArray[Any]], options: Any, is_optimised: bool) -> list[Any]:
    """Give ONNX Runtime private copies of the weights that it would read from their files."""
    values = [runtime().OrtValue.ortvalue_from_numpy(array) for array in arrays.values()]
    if is_optimised:  # the optimiser may rewrite a weight, so these go into the graph as copies
        options.add_external_initializers(list(arrays), values)
    else:
        for name, value in zip(arrays, values, strict=True):
            options.add_initializer(name, value)
    return values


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
        self._pool_cores = Turns(threads - 1)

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
        if (must_wait or not isinstance(thread, Helper)) and self._own_core.acquire(must_wait):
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

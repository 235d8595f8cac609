"""Loads a bundle's graphs into ONNX Runtime sessions."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from embedscore.backends.onnx_runtime.library import runtime
from embedscore.backends.onnx_runtime.private_weights import PrivateWeights
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph
from embedscore.errors import EmbedScoreError
from embedscore.support.threads import run_beside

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


def merged_graph(bundle: Bundle, graphs: Sequence[Graph]) -> bytes:
    """One graph with the output of each. Export gave a tensor the same name in all of them."""
    import onnx

    with bundle.reading([graph.file for graph in graphs]):
        models = [onnx.load(bundle.folder / each.file, load_external_data=False) for each in graphs]
    for index, model in enumerate(models):
        [output] = model.graph.output
        [last] = (node for node in model.graph.node if output.name in node.output)
        output.name = last.name = last.output[0] = f"{output.name}_{index}"
    parts = [model.graph for model in models]
    models[0].graph.CopyFrom(
        onnx.helper.make_graph(
            list({node.output[0]: node for part in parts for node in part.node}.values()),
            "layers",
            list({each.name: each for part in parts for each in part.input}.values()),
            [part.output[0] for part in parts],
            list({each.name: each for part in parts for each in part.initializer}.values()),
        )
    )
    return bytes(models[0].SerializeToString())

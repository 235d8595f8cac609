"""Runs a padded graph on CUDA or TensorRT. The CPU provider can stand in for either."""

import os
import re
import threading
from collections.abc import Sequence
from functools import partial
from importlib import metadata

import numpy as np
from numpy.typing import NDArray

from embedscore.atomic import is_writable
from embedscore.backends import nvidia, probe
from embedscore.backends.base import BACKENDS, Capacity, Device, Finding, Placement
from embedscore.backends.batches import bucket, graph_inputs, plan_buckets
from embedscore.backends.devices import warn_once
from embedscore.backends.host import HostBackend, Vectors
from embedscore.backends.session import ON_CPU, Providers, load_graph
from embedscore.bundle.checksums import digest
from embedscore.bundle.folder import Bundle
from embedscore.bundle.records import DecoderGraph, Graph, PairGraph
from embedscore.errors import EmbedScoreError
from embedscore.parallel.forks import PerProcess
from embedscore.text.packed import Packed

TOKEN_BUDGET = 16_384  # padded tokens in a batch
_OUT_OF_MEMORY = re.compile(
    "Available memory of|Failed to allocate|out ?of ?memory|ALLOC_FAILED|bad_alloc", re.IGNORECASE
)
_cuda_owner: list[int] = []  # the process in which CUDA started


class GpuBackend(HostBackend):
    targets = ("cuda", "tensorrt", "any")
    is_gpu = True

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        super().__init__(bundle, graph, placement)
        self._session = PerProcess(partial(BucketSession, bundle, graph, placement))

    @classmethod
    def examine(cls, device: Device) -> Finding:
        return nvidia.examine(device)

    @property
    def capacity(self) -> Capacity:
        # While the GPU has one chunk, the host reads the next and matches the last.
        return Capacity(TOKEN_BUDGET, chunks_at_once=3, step_characters=200_000, step_rows=4096)

    def plan(self, lengths: Sequence[int]) -> list[list[int]]:
        return self._session.get().plan(lengths)

    def run(self, batch: Packed) -> Vectors:
        session = self._session.get()
        self.provider = session.provider  # a forked child may have left for the CPU
        model = self.bundle.model
        shape = len(batch.ids), 1 if isinstance(self.graph, DecoderGraph) else model.width
        if isinstance(self.graph, PairGraph):
            shape = len(batch), len(model.labels)
        vectors = np.empty(shape, np.float32)
        session.fill(batch, vectors)
        return vectors


class BucketSession:
    """Runs one batch at a time. Other threads prepare and finish theirs meanwhile."""

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        self.provider = _usable_provider(placement)
        self._place = bundle.folder / graph.file
        self._graph = graph
        self._budget = TOKEN_BUDGET
        self._most_texts = TOKEN_BUDGET
        # A traced graph may fail past its last position, where ours clip.
        self._longest = bundle.model.positions if graph.is_traced else 1 << 30
        providers = ON_CPU
        if self.provider != "cpu":
            probe.load_libraries(self.provider)
            providers = [_cuda(placement)]
        if self.provider == "tensorrt":
            # Its memory is planned for the most texts at the greatest length.
            length = self._length(placement.window)
            self._most_texts = max(1, 2 * TOKEN_BUDGET // length)
            providers = [*_tensorrt(bundle, graph, placement, self._most_texts, length), *providers]
        threads = placement.threads if self.provider == "cpu" else 1
        self._session = load_graph(bundle, graph.file, threads, providers)
        self._input_names = [each.name for each in self._session.get_inputs()]
        self._running = threading.Lock()

    def plan(self, lengths: Sequence[int]) -> list[list[int]]:
        return plan_buckets(lengths, self._budget, self._most_texts)

    def fill(self, batch: Packed, vectors: Vectors) -> None:
        """Encode the batch into `vectors`, in halves if the device has no memory for it."""
        length = self._length(int(batch.lengths.max()))
        if len(batch) == 1 or len(batch) * length <= self._budget:
            inputs = graph_inputs(batch, self._input_names, length)
            try:
                return self._run(inputs, vectors)
            except Exception as error:  # its exceptions have no common base
                if not _OUT_OF_MEMORY.search(str(error)):
                    raise EmbedScoreError(
                        f"ONNX Runtime failed on {self._place}: {error} Try another device."
                    ) from error
                if len(batch) == 1:
                    raise EmbedScoreError(
                        f"The device has no memory for one text of {len(batch.ids)} tokens. Free "
                        "some, raise gpu_memory_mb, or lower max_length."
                    ) from error
                self._budget = min(self._budget, len(batch) * length // 2)  # for later batches too
        half = len(batch) // 2
        middle = half if isinstance(self._graph, PairGraph) else batch.offsets[half]
        self.fill(batch.take(range(half)), vectors[:middle])
        self.fill(batch.take(range(half, len(batch))), vectors[middle:])

    def _length(self, longest: int) -> int:
        return min(bucket(longest), self._longest)

    def _run(self, inputs: dict[str, NDArray[np.integer]], out: NDArray[np.float32]) -> None:
        with self._running:
            binding = self._session.io_binding()
            for name, array in inputs.items():
                binding.bind_cpu_input(name, array)
            # The result lands in our array, with no copy on the host.
            binding.bind_output(
                self._graph.output, "cpu", 0, np.float32, out.shape, out.ctypes.data
            )
            self._session.run_with_iobinding(binding)
            binding.synchronize_outputs()


def _usable_provider(placement: Placement) -> str:
    if placement.device.provider == "cpu":
        return "cpu"
    if not _cuda_owner:
        _cuda_owner.append(os.getpid())
    if _cuda_owner[0] == os.getpid():
        return placement.device.provider
    cause = (
        "This process was forked after its parent had used the GPU, and CUDA does not survive "
        "that. Start workers with 'spawn', or fork before the first call."
    )
    if not placement.may_leave:
        raise EmbedScoreError(cause)
    warn_once(f"Scoring on the CPU. {cause}")
    return "cpu"


def _cuda(placement: Placement) -> tuple[str, dict[str, str]]:
    options = {
        "device_id": str(placement.device.number),
        "use_tf32": "0",  # it would round fp32 products to 10 bits
        # Older releases sum the squares in fp16 without this, and overflow. 1.32 ignores it.
        "enable_skip_layer_norm_strict_mode": "1",
        "arena_extend_strategy": "kSameAsRequested",  # doubling would crowd a trainer
    }
    if placement.memory_mb:
        options["gpu_mem_limit"] = str(placement.memory_mb * 10**6)
    return probe.PROVIDERS["cuda"], options


def _tensorrt(
    bundle: Bundle, graph: Graph, placement: Placement, texts: int, length: int
) -> Providers:
    """trt_fp16_enable stays off. Then the network is strongly typed, and keeps our fp32 sums."""

    def shapes(texts: int, length: int) -> str:
        found = [f"input_ids:{texts}x{length}", f"lengths:{texts}"]
        if not isinstance(graph, PairGraph):
            found.append(f"places:{texts * length}")
        if bundle.template and bundle.template.has_token_types:
            found.append(f"token_types:{texts}x{length}")
        if isinstance(graph, DecoderGraph):
            found += [f"source_{name}:{texts}x{length}" for name in ("rows", "padding")]
            found += [f"source:{texts * length}x{bundle.model.width}", f"labels:{texts * length}"]
        return ",".join(found)

    options = {
        "device_id": str(placement.device.number),
        "trt_profile_min_shapes": shapes(1, 1),
        "trt_profile_opt_shapes": shapes(texts, min(length, 64)),
        "trt_profile_max_shapes": shapes(texts, length),
    }
    if placement.memory_mb:
        options["trt_max_workspace_size"] = str(placement.memory_mb * 10**6)
    # ONNX Runtime tells engines apart by graph and card, but not by weights or TensorRT's version.
    versions = sorted(
        package.version for name in ("tensorrt-cu13", "tensorrt-cu12")
        for package in metadata.distributions(name=name)
    )  # fmt: skip
    key = digest([bundle.checksum, graph.file, options, versions, probe.runtime().__version__])
    folder = placement.engines and placement.engines / key
    if folder and is_writable(folder):
        options |= {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
    return [(probe.PROVIDERS["tensorrt"], options)]


BACKENDS.add("cuda", GpuBackend)
BACKENDS.add("tensorrt", GpuBackend)

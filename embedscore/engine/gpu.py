"""Runs a padded graph on CUDA or TensorRT. The CPU provider can stand in for either."""

import os
import re
import threading
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.atomic import is_writable
from embedscore.bundle import Bundle, Graph, digest
from embedscore.engine import probe
from embedscore.engine.batches import bucket, pad_with_places, plan_buckets
from embedscore.engine.devices import Device, warn_once
from embedscore.engine.session import CPU, Providers, load_graph
from embedscore.engine.tokens import Ids
from embedscore.errors import EmbedScoreError

TOKEN_BUDGET = 16_384  # padded tokens in a batch
_OUT_OF_MEMORY = re.compile(
    "Available memory of|Failed to allocate|out ?of ?memory|ALLOC_FAILED|bad_alloc", re.IGNORECASE
)
_cuda_owner: list[int] = []  # the process in which CUDA started


class Placement(NamedTuple):
    device: Device
    window: int = 512
    memory_mb: int | None = None
    engines: Path | None = None  # where TensorRT keeps what it builds
    may_leave: bool = False  # for the CPU, in a forked child that cannot use CUDA


class BucketSession:
    """Runs one batch at a time. Other threads prepare and finish theirs meanwhile."""

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement, threads: int) -> None:
        self.provider = _usable_provider(placement)
        self._width, self._place = bundle.model.width, bundle.folder / graph.file
        self._budget, self._most_texts = TOKEN_BUDGET, TOKEN_BUDGET
        # A traced graph may fail past its last position, where ours clip.
        self._longest = bundle.model.positions if graph.target == "any" else 1 << 30
        providers = CPU
        if self.provider != "cpu":
            probe.load_libraries(self.provider)
            providers, threads = [_cuda(placement)], 1
        if self.provider == "tensorrt":
            # Its memory is planned for the most texts at the greatest length.
            length = self._length(placement.window)
            self._most_texts = max(1, 2 * TOKEN_BUDGET // length)
            providers = [*_tensorrt(bundle, graph, placement, self._most_texts, length), *providers]
        self._session = load_graph(bundle, graph.file, threads, providers)
        self._running = threading.Lock()

    def plan(self, lengths: Sequence[int]) -> list[list[int]]:
        return plan_buckets(lengths, self._budget, self._most_texts)

    def encode(self, texts: Sequence[Ids]) -> NDArray[np.float32]:
        vectors = np.empty((sum(map(len, texts)), self._width), np.float32)
        self._fill(texts, vectors)
        return vectors

    def _length(self, longest: int) -> int:
        return min(bucket(longest), self._longest)

    def _fill(self, texts: Sequence[Ids], vectors: NDArray[np.float32]) -> None:
        length = self._length(max(map(len, texts)))
        if len(texts) == 1 or len(texts) * length <= self._budget:
            try:
                return self._run(pad_with_places(texts, length), vectors)
            except Exception as error:  # its exceptions have no common base
                if not _OUT_OF_MEMORY.search(str(error)):
                    raise EmbedScoreError(
                        f"ONNX Runtime failed on {self._place}: {error} Try another device."
                    ) from error
                if len(texts) == 1:
                    raise EmbedScoreError(
                        f"The device has no memory for one text of {len(texts[0])} tokens. Free "
                        "some, raise gpu_memory_mb, or lower max_length."
                    ) from error
                self._budget = min(self._budget, len(texts) * length // 2)  # for later batches too
        half = len(texts) // 2
        middle = sum(map(len, texts[:half]))
        self._fill(texts[:half], vectors[:middle])
        self._fill(texts[half:], vectors[middle:])

    def _run(self, inputs: dict[str, NDArray[np.integer]], out: NDArray[np.float32]) -> None:
        with self._running:
            binding = self._session.io_binding()
            for name, array in inputs.items():
                binding.bind_cpu_input(name, array)
            # The result lands in our array, with no copy on the host.
            binding.bind_output("vectors", "cpu", 0, np.float32, out.shape, out.ctypes.data)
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
        return f"input_ids:{texts}x{length},lengths:{texts},places:{texts * length}"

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
    if placement.engines and is_writable(folder := placement.engines / key):
        options |= {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
    return [(probe.PROVIDERS["tensorrt"], options)]

"""Runs a model's graph on a GPU, in batches as large as its memory allows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import CPU, Placement
from embedscore.backends.batch_plans import bucket, plan_buckets, plan_evenly
from embedscore.backends.gpu import providers
from embedscore.backends.gpu.memory import DeviceRows
from embedscore.backends.gpu.session import GpuSession, NoMemoryError
from embedscore.backends.gpu.thread import thread_for
from embedscore.backends.onnx_runtime.graph_inputs import graph_inputs
from embedscore.backends.onnx_runtime.sessions import load_graph
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import DecoderGraph, Graph, PairGraph
from embedscore.errors import EmbedScoreError
from embedscore.text.packed import Continuations, Indices, Packed

Out = DeviceRows | NDArray[np.float32]
Take = Callable[[Any, Indices], DeviceRows]

TOKEN_BUDGET = 16_384  # token slots in a batch
RUNS_TO_RECOVER = 32  # after so many with no lack of memory, a halved budget doubles
_SMALL_RUN = 2048  # token slots whose memory is not worth giving back
# A packed graph's scratch still grows with texts times length, and more so if its attention pads.
_GRID_SHARE = 4
_PADDED_GRID_SHARE = 2


class BatchRunner:
    """While the device has one batch, other threads prepare theirs."""

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement, cap: int | None) -> None:
        self.device = providers.usable_device(placement)
        self.budget = TOKEN_BUDGET
        self._bundle = bundle
        self._graph = graph = bundle.twin(graph, self.device.provider)
        self._sound_runs = 0
        # A traced graph may fail past its last position, where ours clip.
        self._longest = bundle.model.positions if graph.is_traced else 1 << 30
        self._most_texts = TOKEN_BUDGET
        if self.device.provider == "tensorrt":
            length = self._length(placement.window)
            profile = providers.tensorrt_profile(bundle, TOKEN_BUDGET, length, cap)
            self._most_texts, _ = profile
            load = partial(providers.load_tensorrt, bundle, graph, placement, cap, profile)
        else:
            threads = placement.threads if self.device == CPU else 1
            load = partial(load_graph, bundle, graph.file, threads, providers.of(self.device, cap))
        self.session = GpuSession(thread_for(self.device), bundle.folder / graph.file, load)

    def plan(self, lengths: Indices) -> list[Indices]:
        if not self._graph.is_packed:
            return plan_buckets(lengths, self.budget, self._most_texts)
        share = _PADDED_GRID_SHARE if "rows" in self.session.input_names else _GRID_SHARE
        return plan_evenly(lengths, -(-int(lengths.sum()) // self.budget), share * self.budget)

    def fill(self, batch: Packed, out: Out, take: Take) -> None:
        """Run the batch into `out`, in halves if the device has no memory for it."""
        length = self._length(int(batch.lengths.max()))
        slots = len(batch.ids) if self._graph.is_packed else len(batch) * length
        if len(batch) == 1 or slots <= self.budget + length:
            try:
                return self._run(graph_inputs(batch, self.session.input_names, length, take), out)
            except NoMemoryError as error:
                self.session.thread.call(self._shrink)
                if len(batch) == 1:
                    raise EmbedScoreError(
                        f"The device has no memory for one text of {len(batch.ids)} tokens. Free "
                        "some, raise gpu_memory_mb, or lower max_length."
                    ) from error
                self.budget = min(self.budget, slots // 2)  # for the next batches too
                self._sound_runs = 0
        half = len(batch) // 2
        middle = half if self._bundle.has_a_row_a_text(self._graph) else int(batch.offsets[half])
        self.fill(batch.part(0, half), out[:middle], take)
        self.fill(batch.part(half, len(batch)), out[middle:], take)

    def _run(self, inputs: dict[str, NDArray[Any]], out: Out) -> None:
        self.session.run(inputs, {self._graph.output: out})
        if inputs["input_ids"].size > _SMALL_RUN:
            self.session.thread.when_idle(self._shrink)
        self._sound_runs += 1
        if self._sound_runs % RUNS_TO_RECOVER == 0:  # the lack may have been a trainer's peak
            self.budget = min(2 * self.budget, TOKEN_BUDGET)

    def _shrink(self) -> None:
        model = self._bundle.model
        batch = Packed.of([np.zeros(1, np.int32)])
        width = len(model.labels) if isinstance(self._graph, PairGraph) else model.width
        if isinstance(self._graph, DecoderGraph):
            states = np.zeros((1, width), np.float32)
            batch = Continuations.after(0, batch, states, np.array([[0, 1]]))
            width = 1
        inputs = graph_inputs(batch, self.session.input_names, self._length(1))
        self.session.shrink(inputs, {self._graph.output: np.empty((1, width), np.float32)})

    def _length(self, longest: int) -> int:
        if self._graph.is_packed:
            step = 16 if self._graph.dtype == "fp32" else 8  # as fused attention needs it
            return -(-longest // step) * step
        return min(bucket(longest), self._longest)

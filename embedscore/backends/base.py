"""The Backend seam: what the engine may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.sentence_head import Pooling
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph
from embedscore.errors import EmbedScoreError
from embedscore.support.registry import Registry
from embedscore.text.packed import Indices, Packed

Floats = NDArray[np.float64]


class Matrix(Protocol):
    """Vectors, wherever a back end keeps them. Nothing else looks inside. A slice is a view."""

    @property
    def nbytes(self) -> int: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Self: ...


Held = TypeVar("Held", bound=Matrix)


class Placed(NamedTuple, Generic[Held]):
    """The vectors of some texts. Each text's lie together, but the texts are in any order."""

    rows: Held
    starts: Indices
    lengths: Indices


class Device(NamedTuple):
    provider: str  # the name of a back end; or "auto", before one is chosen
    number: int = 0


CPU = Device("cpu")


class DeviceStatus(NamedTuple):
    """Whether a device works."""

    cards: list[str]
    problem: str | None  # None if it does
    is_absent: bool = False  # there is no such hardware at all


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a graph runs, and what it may use there."""

    device: Device = CPU
    threads: int = 1
    window: int = 512
    memory_mb: int | None = None
    engines: Path | None = None  # where TensorRT keeps what it builds
    may_leave: bool = False  # for the CPU, in a forked child that cannot use CUDA


class Capacity(NamedTuple):
    """How much work keeps a device busy."""

    chunk_tokens: int  # whose vectors are held at once
    chunks_at_once: int
    step_characters: int  # in a step of merged calls, and in the first of a job
    step_rows: int  # whose tokens a metric holds at once
    reads_ahead: bool = False  # whether a further thread tokenises the next chunk meanwhile


class Backend(ABC, Generic[Held]):
    """One graph on one device. Any number of threads may call it, in any process after a fork."""

    is_gpu: ClassVar[bool] = False

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        self.bundle = bundle
        self.graph = graph
        self.placement = placement
        self.provider = placement.device.provider  # for the signature

    @classmethod
    def examine(cls, device: Device) -> DeviceStatus:
        """Try the device, with no model."""
        return DeviceStatus([], None)

    def load(self, meanwhile: Callable[[], object]) -> None:
        """May load the weights ahead of their first use, and call this if a core is idle then."""

    @property
    def runs_on(self) -> str:
        """What computes the graph, in words."""
        return f"ONNX Runtime, with {self.provider}"

    @property
    @abstractmethod
    def capacity(self) -> Capacity: ...

    @abstractmethod
    def plan(self, lengths: Indices) -> list[Indices]:
        """The indices of the texts in each batch."""

    @abstractmethod
    def allocate(self, rows: int, pooling: Pooling | None = None) -> Held:
        """Room for so many tokens' vectors, or with `pooling` for so many texts'."""

    @abstractmethod
    def encode(self, batch: Packed, out: Held) -> None:
        """A vector for each token, for `match` and `cosines`."""

    @abstractmethod
    def pool(self, batch: Packed, out: Held, pooling: Pooling) -> None:
        """A vector of length 1 for each text."""

    @abstractmethod
    def states(self, batch: Packed, out: Held) -> None:
        """The tokens' vectors as they are, for a decoder to attend to."""

    @abstractmethod
    def numbers(self, batch: Packed) -> Floats:
        """A classifier's logits for each pair or token, or a decoder's log-probabilities."""

    @abstractmethod
    def gather(self, source: Held, rows: Indices, out: Held) -> None:
        """Copy these rows."""

    @abstractmethod
    def blend(self, windows: Held, rows: Indices, weights: Floats, out: Held) -> None:
        """One pooled vector: the weighted sum of these rows, scaled to length 1."""

    @abstractmethod
    def match(self, texts: Placed[Held], weights: Floats, pairs: Indices) -> Floats:
        """For each pair of indices, each side's weighted sum of its tokens' best cosines.

        `weights` has one for each token, in the order of the texts.
        """

    @abstractmethod
    def cosines(self, texts: Placed[Held], left: int, right: int) -> Iterator[NDArray[np.float32]]:
        """Of each token on the left with each on the right, in blocks of rows."""

    def cosines_with_each(
        self, texts: Placed[Held], left: int, rights: Indices
    ) -> Iterator[NDArray[np.float32]]:
        """A whole matrix for each text on the right. The one on the left is a sentence."""
        return (np.vstack(list(self.cosines(texts, left, right))) for right in rights.tolist())

    @abstractmethod
    def similarities(self, vectors: Held, pairs: Indices) -> Floats:
        """The cosine of each pair of rows, which are pooled."""

    def _checked(self, numbers: NDArray[Any]) -> NDArray[Any]:
        if not np.isfinite(numbers).all():
            raise self._not_finite()
        return numbers

    def _not_finite(self) -> EmbedScoreError:
        fix = "set dtype to 'fp32'" if self.graph.dtype == "fp16" else "use another checkpoint"
        return EmbedScoreError(
            f"{self.bundle.model.name} gave NaN or infinity at layer {self.graph.layer}, so there "
            f"is no score. Its weights overflow on these texts: {fix}."
        )


BACKENDS: Registry[type[Backend]] = Registry("embedscore.backends", "backend")  # type: ignore[type-arg]

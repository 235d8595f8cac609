"""The Backend seam: what the engine may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.head import Pooling
from embedscore.bundle.folder import Bundle
from embedscore.bundle.records import Graph
from embedscore.registry import Registry
from embedscore.text.packed import Indices, Packed

# The vector or vectors of one text, wherever a back end keeps them. Nothing else looks inside.
Held = TypeVar("Held")
Floats = NDArray[np.float64]


class Device(NamedTuple):
    provider: str  # the name of a back end; or "auto", before one is chosen
    number: int = 0


CPU = Device("cpu")


class Finding(NamedTuple):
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
    step_characters: int  # in a step of merged calls
    step_rows: int  # in a step of a job, which is the most that an interruption loses


class Backend(ABC, Generic[Held]):
    """One graph on one device. Any number of threads may call it, in any process after a fork."""

    targets: ClassVar[tuple[str, ...]]  # of the graphs that it runs
    is_gpu: ClassVar[bool] = False

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        self.bundle = bundle
        self.graph = graph
        self.placement = placement
        self.provider = placement.device.provider  # for the signature

    @classmethod
    def examine(cls, device: Device) -> Finding:
        """Try the device, with no model."""
        return Finding([], None)

    @property
    @abstractmethod
    def capacity(self) -> Capacity: ...

    @abstractmethod
    def plan(self, lengths: Sequence[int]) -> list[list[int]]:
        """The indices of the texts in each batch."""

    @abstractmethod
    def encode(self, batch: Packed) -> Sequence[Held]:
        """For each text, a vector of length 1 for each token."""

    @abstractmethod
    def pool(self, batch: Packed, pooling: Pooling) -> Sequence[Held]:
        """For each text, one vector of length 1."""

    @abstractmethod
    def classify(self, batch: Packed) -> Floats:
        """For each pair of texts, the logits of a classifier's graph."""

    @abstractmethod
    def states(self, batch: Packed) -> Sequence[Held]:
        """For each text, its tokens' vectors as they are, for a decoder to attend to."""

    @abstractmethod
    def likelihoods(self, batch: Packed) -> Sequence[float]:
        """For each of some `Continuations`, its tokens' mean log-probability under a decoder."""

    @abstractmethod
    def stitch(self, windows: Sequence[Held], owned: Sequence[slice]) -> Held:
        """A long text's token vectors, from the part that each of its windows owns."""

    @abstractmethod
    def blend(self, windows: Sequence[Held], owned: Sequence[slice]) -> Held:
        """A long text's pooled vector: its windows', weighed by the tokens that each owns."""

    @abstractmethod
    def detach(self, vectors: Held) -> tuple[Held, int]:
        """A copy that keeps no batch alive, and its size in bytes."""

    @abstractmethod
    def match(self, texts: Sequence[Held], weights: Sequence[Floats], pairs: Indices) -> Floats:
        """For each pair of indices, each side's weighted sum of its tokens' best cosines."""

    @abstractmethod
    def cosines(self, left: Held, right: Held) -> Iterator[NDArray[np.float32]]:
        """Of each token on the left with each on the right, in blocks of rows."""

    @abstractmethod
    def similarities(self, texts: Sequence[Held], pairs: Indices) -> Floats:
        """The cosine of each pair of pooled vectors."""


BACKENDS: Registry[type[Backend]] = Registry("embedscore.backends")  # type: ignore[type-arg]

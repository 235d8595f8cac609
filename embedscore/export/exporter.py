"""The two ways from a checkpoint to its graphs: written by us, or traced from PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from embedscore.bundles.bundle import Bundle
from embedscore.bundles.cache import FP32_VARIANTS
from embedscore.bundles.contents import Graph, PairTemplate, Tokenizers
from embedscore.export.checkpoint.source import Source


class Describe(Protocol):
    """Writes the manifest for these graphs and any further `Contents`, and opens the bundle."""

    def __call__(self, graphs: Iterable[Graph], **measured: Any) -> Bundle: ...


class Exporter(ABC):
    has_one_layer: ClassVar[bool]  # or else a bundle has a graph for each layer up to its last
    family: str
    layers: int
    width: int
    positions: int
    labels: Sequence[str] = ()  # of a classifier that it writes
    labels_tokens: bool = False
    decoder_start: int | None = None  # of a decoder that it writes

    def __init__(self, source: Source, variant: str) -> None:
        self.source = source
        self.variant = variant
        self.dtype = (
            "fp32" if variant in FP32_VARIANTS else variant.removesuffix("-gpu")
        )  # as stored

    def fingerprint(self) -> str:
        """What the catalog knows these weights by, if anything."""
        return ""

    @abstractmethod
    def write_tokenizers(self, folder: Path) -> Tokenizers: ...

    def pair_template(self, folder: Path, tokenizers: Tokenizers) -> PairTemplate | None:
        """For a classifier. Call it between writing the tokenizers and the graphs."""
        return None

    @abstractmethod
    def graph_count(self, depth: int) -> int:
        """How many graphs `write_graphs` writes on its way."""

    @abstractmethod
    def write_graphs(self, folder: Path, depth: int, describe: Describe) -> None:
        """Write the graphs, describe them, and check that they work."""

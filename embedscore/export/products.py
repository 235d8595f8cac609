"""A layer's matrix products, in fp32."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.export.builder import Builder

Array = NDArray[Any]
# Where a product reads: a layer's index, and "hidden", "context", "mixed" or "inner".
Site = tuple[int, str]


class Rows(NamedTuple):
    """Stands for `tensor + offset`.

    Adding a constant costs a pass over the rows, so it waits: often it cancels, or can be folded
    into a later constant.
    """

    tensor: str
    offset: Array | float = 0.0


class Linear(NamedTuple):
    name: str
    matrix: Array  # (inputs, outputs)
    bias: Array

    def bias_after(self, offset: Array | float) -> Array:
        """The bias, with the share of an offset that the input rows leave out."""
        return self.bias + np.dot(offset, self.matrix) if np.any(offset) else self.bias


def shifted(graph: Builder, rows: Rows, centre: Array | float = 0.0) -> str:
    """A tensor that holds the rows minus `centre`."""
    shift = np.asarray(rows.offset - centre, np.float32)
    return (
        graph.op("Add", rows.tensor, graph.weight("shift", shift)) if shift.any() else rows.tensor
    )


class Products:
    dtype = "fp32"

    def __init__(self) -> None:
        self.inputs: dict[Site, Rows] = {}  # kept for calibration

    def look_up(self, graph: Builder, words: Array, ids: str) -> str:
        return graph.op("Gather", graph.weight("words", words), ids)

    def centre(self, site: Site) -> Array | float:
        """The offset that the rows at `site` had best come with."""
        return 0.0

    def apply(
        self, graph: Builder, site: Site, rows: Rows, linears: Sequence[Linear]
    ) -> list[Rows]:
        self.inputs[site] = rows
        # Rows that lie a multiple of 4 KiB apart compete for one set of the L1 cache. The AVX-512
        # kernel reads 12 at once, and runs 1.4 times as fast with a cache line of zeros between.
        tensor, zeros = rows.tensor, 0 if len(linears[0].matrix) % 1024 else 16
        if zeros:
            tensor = graph.op("Pad", tensor, graph.integers([0, 0, 0, zeros]))
        results = []
        for linear in linears:
            matrix = np.pad(linear.matrix, [(0, zeros), (0, 0)]) if zeros else linear.matrix
            product = graph.op("MatMul", tensor, graph.weight(linear.name, matrix))
            results.append(Rows(product, linear.bias_after(rows.offset)))
        return results

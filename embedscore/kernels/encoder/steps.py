"""What a layer computes, as steps. Value 0 is a layer's input, and step n makes value n + 1."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Weight(NamedTuple):
    """An array in one of a bundle's files."""

    name: str
    shape: list[int]
    dtype: str
    file: Path
    offset: int
    size: int

    def read(self) -> NDArray[Any]:
        count = math.prod(self.shape)
        return np.fromfile(self.file, self.dtype, count, offset=self.offset).reshape(self.shape)


class Product(NamedTuple):
    rows: int
    matrix: Weight  # it may have further rows, which only the graph needs
    bias: Weight | None = None
    scales: Weight | None = None  # of an int8 matrix's outputs
    shift: Weight | None = None  # added to the inputs
    balance: Weight | None = None  # then a factor; only an int8 matrix is already divided by it


class Norm(NamedTuple):
    """Of a whole row, or of each head if the scale is only that long."""

    rows: int
    scale: Weight
    bias: Weight | None  # RMS norm has none, and takes no mean off
    epsilon: float


class Rotation(NamedTuple):
    """Turns each head's channel i with its channel i + size / 2."""

    rows: int
    cosines: Weight  # (positions, 1, 1, size / 2)
    sines: Weight  # (positions, 1, 2, size / 2), negated and then as they are


class DistanceVectors(NamedTuple):
    """DeBERTa's, for each head and bucket."""

    keys: Weight
    queries: Weight
    buckets: Weight  # for each query minus key position, from -reach to reach


class Attention(NamedTuple):
    """With fewer heads of keys and values, neighbouring heads of queries share one."""

    query: int
    key: int
    value: int
    head_size: int
    scale: float
    by_distance: Weight | None = None  # MPNet's score for each head and distance
    vectors: DistanceVectors | None = None
    window: int | None = None  # a token sees only those that are at most this far away
    is_causal: bool = False


class Activation(NamedTuple):
    rows: int
    function: str


class Gate(NamedTuple):
    rows: int
    gates: int


class Sum(NamedTuple):
    rows: int
    residual: int


Step = Product | Norm | Rotation | Attention | Activation | Gate | Sum
Layer = list[Step]

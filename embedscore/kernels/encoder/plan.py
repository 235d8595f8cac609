"""Which of a bundle's weights plays which part in a layer, for our own kernel to run it."""

import json
import math
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles.bundle import PLAN_FILE

BALANCE_FILE = "weights-balance.bin"
PLAN_VERSION = 1
_STORED_AS = {"projection": "mix", "attention_norm": "mix_norm"}
SPANS = (128, 64)  # how many inputs may share a scale in int16. Fewer are more exact, and slower.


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
    matrix: Weight  # it may have further rows, which only the graph needs
    bias: Weight | None = None
    scales: Weight | None = None  # of an int8 matrix's outputs
    shift: Weight | None = None  # added to the inputs
    balance: Weight | None = None  # then a factor; only an int8 matrix is already divided by it


class LayerNorm(NamedTuple):
    scale: Weight
    bias: Weight
    epsilon: float


class DistanceVectors(NamedTuple):
    """DeBERTa's, for each head and bucket."""

    keys: Weight
    queries: Weight
    buckets: Weight  # for each query minus key position, from -reach to reach


class SelfAttention(NamedTuple):
    query: Product
    key: Product
    value: Product
    head_size: int
    scale: float
    by_distance: Weight | None = None  # MPNet's score for each head and distance
    vectors: DistanceVectors | None = None


class Layer(NamedTuple):
    attention: SelfAttention
    projection: Product
    attention_norm: LayerNorm
    up: Product
    down: Product
    down_norm: LayerNorm


class KernelPlan(NamedTuple):
    """The layers after `first`, to which the graphs compute the rows."""

    first: int
    layers: list[Layer]
    shifts: list[Weight | None]  # that each graph, from `first` on, adds to its last rows
    head: str | None = None  # a graph from each text's first row to a classifier's logits
    span: int = SPANS[-1]


def write_plan(folder: Path, plan: KernelPlan) -> None:
    stored = {"format_version": PLAN_VERSION, **_plain(plan)}
    (folder / PLAN_FILE).write_text(json.dumps(stored) + "\n", encoding="ascii")


def read_plan(file: Path) -> KernelPlan | None:
    """None if a later release wrote it in another form. The graphs still serve."""
    stored = json.loads(file.read_bytes())
    if stored["format_version"] > PLAN_VERSION:
        return None
    plan: KernelPlan = _restored(KernelPlan, stored, file.parent)
    return plan


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return {_key(name): _plain(getattr(value, name)) for name in _parts(type(value))}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.name if isinstance(value, Path) else value


def _restored(kind: Any, value: Any, folder: Path) -> Any:
    if get_origin(kind) is UnionType:
        return None if value is None else _restored(get_args(kind)[0], value, folder)
    if isinstance(value, dict):
        parts = _parts(kind).items()
        return kind(*(_restored(its, value[_key(name)], folder) for name, its in parts))
    if isinstance(value, list):
        return [_restored(get_args(kind)[0], each, folder) for each in value]
    return folder / value if kind is Path else value


def _key(name: str) -> str:
    return _STORED_AS.get(name, name)


_parts = cache(get_type_hints)

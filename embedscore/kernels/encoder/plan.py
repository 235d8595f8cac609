"""A bundle's layers as steps on its weights, for our own kernel to run them."""

import json
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from embedscore.bundles.bundle import PLAN_FILE
from embedscore.kernels.encoder.plan_migration import from_version_1
from embedscore.kernels.encoder.steps import Layer, Step, Weight

BALANCE_FILE = "weights-balance.bin"
PLAN_VERSION = 2
SPANS = (128, 64)  # how many inputs may share a scale in int16. Fewer are more exact, and slower.
_STEPS = {kind.__name__.lower(): kind for kind in get_args(Step)}


class KernelPlan(NamedTuple):
    """The layers after `first`, and the graphs that ONNX Runtime runs around them."""

    first: int
    layers: list[Layer]
    shifts: list[Weight | None]  # that the kernel's rows lack, at each layer from `first` on
    start: str | None = None  # gives the rows at `first`, if that layer's own graph ends them
    ending: str | None = None  # follows the last layer that is kept
    head: str | None = None  # from a row to a classifier's logits
    pools_mean: bool = False  # for the head, in place of each text's first row
    span: int = SPANS[-1]


def write_plan(folder: Path, plan: KernelPlan) -> None:
    stored = {"format_version": PLAN_VERSION, **_plain(plan)}
    (folder / PLAN_FILE).write_text(json.dumps(stored) + "\n", encoding="ascii")


def read_plan(file: Path) -> KernelPlan | None:
    """None if exporting again would give a better one. The graphs still serve."""
    stored = json.loads(file.read_bytes())
    if stored["format_version"] == 1:
        stored = from_version_1(stored)
    elif stored["format_version"] > PLAN_VERSION:
        return None
    plan: KernelPlan | None = _restored(KernelPlan | None, stored, file.parent)
    return plan


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        parts = {name: _plain(getattr(value, name)) for name in _parts(type(value))}
        return {"step": type(value).__name__.lower(), **parts} if isinstance(value, Step) else parts
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.name if isinstance(value, Path) else value


def _restored(kind: Any, value: Any, folder: Path) -> Any:
    if kind == Step:
        kind = _STEPS[value["step"]]
    if get_origin(kind) is UnionType:
        [present] = set(get_args(kind)) - {NoneType}
        return None if value is None else _restored(present, value, folder)
    if isinstance(value, dict):
        parts = _parts(kind).items()
        return kind(**{n: _restored(its, value[n], folder) for n, its in parts if n in value})
    if isinstance(value, list):
        return [_restored(get_args(kind)[0], each, folder) for each in value]
    return folder / value if kind is Path else value


_parts = cache(get_type_hints)

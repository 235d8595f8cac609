"""Holds a plan's sizes to the kernel's shape. The kernel reads memory by those, unchecked."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from embedscore.bundles.bundle import PLAN_FILE, Bundle
from embedscore.bundles.manifest import DamagedBundleError
from embedscore.kernels.encoder.layout import Shape
from embedscore.kernels.encoder.plan import SPANS, KernelPlan, Layer, Weight

Expected = tuple[Weight | None, Sequence[int], str]  # a weight, its sizes and its type


def check_plan(plan: KernelPlan, shape: Shape, bundle: Bundle) -> None:
    first = plan.layers[0].attention
    expected: list[Expected] = [(shift, [shape.width], "f4") for shift in plan.shifts]
    expected += [each for layer in plan.layers for each in _weights(layer, shape)]
    is_sound = (
        plan.span in SPANS
        and len(plan.shifts) > len(plan.layers)
        and first.head_size == shape.head_size
        and all(each.attention.head_size == first.head_size for each in plan.layers)
        and all(bool(each.attention.vectors) == shape.is_disentangled for each in plan.layers)
        and all(_fits(weight, sizes, kind, bundle) for weight, sizes, kind in expected if weight)
    )
    if not is_sound:
        raise unfit(bundle)


def unfit(bundle: Bundle) -> DamagedBundleError:
    return DamagedBundleError(bundle.folder, f"{PLAN_FILE} does not fit its weights")


def _weights(layer: Layer, shape: Shape) -> Iterator[Expected]:
    width, inner, attention = shape.width, shape.groups * shape.width, layer.attention
    squares = [(each, width, width) for each in (*attention[:3], layer.projection)]
    for product, inputs, outputs in [
        *squares,
        (layer.up, width, inner),
        (layer.down, inner, width),
    ]:
        rows = max(inputs, product.matrix.shape[0])
        yield product.matrix, [rows, outputs], "i1" if shape.bits == 8 else "f4"
        yield from ((each, [outputs], "f4") for each in (product.bias, product.scales))
        yield from ((each, [inputs], "f4") for each in (product.shift, product.balance))
    for norm in (layer.attention_norm, layer.down_norm):
        yield from ((each, [width], "f4") for each in (norm.scale, norm.bias))
    distances = 2 * shape.reach + 1
    yield attention.by_distance, [1, shape.heads, distances], "f4"
    if attention.vectors:
        keys, queries, buckets = attention.vectors
        sizes = [shape.heads, keys.shape[1], shape.head_size]
        yield from (
            (keys, sizes, "f4"),
            (queries, sizes, "f4"),
            (buckets, [distances], buckets.dtype),
        )


def _fits(weight: Weight, sizes: Sequence[int], kind: str, bundle: Bundle) -> bool:
    stored = bundle.files.get(weight.file.name)
    end = weight.offset + math.prod(sizes) * np.dtype(kind).itemsize
    is_within = stored is not None and weight.offset >= 0 and end <= stored["bytes"]
    return is_within and weight.shape == list(sizes) and np.dtype(weight.dtype) == np.dtype(kind)

"""Whether our kernel can run some graphs, and why not."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from embedscore.bundles.bundle import PLAN_FILE, Bundle
from embedscore.bundles.contents import DecoderGraph, Graph
from embedscore.errors import EmbedScoreError, printable, warn
from embedscore.kernels.encoder import compiled
from embedscore.kernels.encoder.layout import Instructions, Shape
from embedscore.kernels.encoder.plan import KernelPlan, read_plan
from embedscore.kernels.encoder.plan_check import check_plan, unfit

SWITCH = "EMBEDSCORE_KERNEL"
_BITS = {"int8": 8, "int16": 16}


class NoKernelError(Exception):
    """ONNX Runtime must run the graphs. The message says why, as a clause."""


class Kernel(NamedTuple):
    plan: KernelPlan  # up to the deepest graph
    shape: Shape
    instructions: Instructions


def find_kernel(bundle: Bundle, graphs: Sequence[Graph]) -> Kernel:
    """Raises NoKernelError, also if the kernel cannot be compiled."""
    kernel = suited_kernel(bundle, graphs)
    try:
        compiled.layers(kernel.shape, kernel.instructions)
        compiled.packing(kernel.shape)
    except EmbedScoreError:
        raise
    except Exception as error:  # LLVM's have no common base
        reason = f"the kernel failed to compile ({printable(str(error), 200)})"
        warn(f"Scoring with ONNX Runtime, as {reason}. Set {SWITCH}=0 to silence this.")
        raise NoKernelError(reason) from error
    return kernel


def why_no_kernel() -> str:
    """What stands against it in this process, whatever the model."""
    if os.environ.get(SWITCH, "").lower() in ("0", "off", "false", "no"):
        return f"{SWITCH} switches the kernel off"
    return "" if compiled.available() else "the kernel needs Linux on x86-64, with AVX2"


def suited_kernel(bundle: Bundle, graphs: Sequence[Graph]) -> Kernel:
    """Without compiling it."""
    deepest = max(graphs, key=lambda graph: graph.layer)
    if deepest.dtype not in _BITS:
        raise NoKernelError(f"the kernel is for int8 and int16, and this is {deepest.dtype}")
    if reason := why_no_kernel():
        raise NoKernelError(reason)
    if isinstance(deepest, DecoderGraph):
        raise NoKernelError("the kernel runs no decoder")
    try:
        return _fitted(bundle, graphs, deepest)
    except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise unfit(bundle) from error


def _fitted(bundle: Bundle, graphs: Sequence[Graph], deepest: Graph) -> Kernel:
    plan = _plan_for(bundle, graphs)
    if deepest.layer <= plan.first or any(graph.layer < plan.first for graph in graphs):
        raise NoKernelError(f"the kernel starts after layer {plan.first}")
    if len(plan.layers) < deepest.layer - plan.first:
        raise unfit(bundle)
    plan = plan._replace(layers=plan.layers[: deepest.layer - plan.first])
    shape = _shape_of(plan, bundle.model.width, _BITS[deepest.dtype])
    check_plan(plan, shape, bundle)
    return Kernel(plan, shape, compiled.fastest(shape.bits))


def described(bundle: Bundle, graph: Graph) -> str:
    """The path that runs it on this CPU."""
    try:
        return f"our kernel, with {find_kernel(bundle, [graph]).instructions.title}"
    except NoKernelError as error:
        return f"ONNX Runtime, as {error}"


def _plan_for(bundle: Bundle, graphs: Sequence[Graph]) -> KernelPlan:
    if PLAN_FILE in bundle.files:
        with bundle.reading([PLAN_FILE]):
            plan = read_plan(bundle.folder / PLAN_FILE)
    elif graphs[0].is_traced:
        raise NoKernelError("the model was traced from PyTorch")
    else:
        plan = None
    if plan is None:
        raise NoKernelError(f"the bundle is from {bundle.written_by}, and must be exported again")
    if not plan.layers:
        raise NoKernelError("the kernel has only the layers of BERT and DeBERTa, with GELU")
    return plan


def _shape_of(plan: KernelPlan, width: int, bits: int) -> Shape:
    layer = plan.layers[0]
    attention, inner = layer.attention, layer.up.matrix.shape[1]
    table = attention.vectors.buckets if attention.vectors else attention.by_distance
    shape = Shape(
        width,
        heads=width // attention.head_size,
        groups=inner // width,
        epsilon=layer.attention_norm.epsilon,
        reach=table.shape[-1] // 2 if table else 0,
        is_disentangled=attention.vectors is not None,
        bits=bits,
        span=width if bits == 8 else math.gcd(width, plan.span),
    )
    if not shape.is_supported or inner % width:
        raise NoKernelError(
            "the kernel needs a width that is a multiple of 64, heads in multiples of 32, and an "
            "inner width that is a multiple of the width"
        )
    return shape

"""Whether an fp32 bundle runs in int16 on this CPU."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from embedscore.bundles.bundle import PLAN_FILE, Bundle
from embedscore.bundles.contents import Graph, Use
from embedscore.errors import warn
from embedscore.kernels.encoder.choice import find_kernel, host_target, stored_plan, suited_kernel
from embedscore.kernels.encoder.fusion import NoKernelError

_UNPREPARED = "the bundle was made for fp32 alone"


class Choice(NamedTuple):
    dtype: str
    why_not_int16: str = ""  # a clause


def choose_dtype(bundle: Bundle, graph: Graph, use: Use, wanted: str) -> Choice:
    """`graph` is the last that this use runs."""
    if bundle.dtype != "fp32" or bundle.runs_on_gpu or wanted == "fp32":
        return Choice(bundle.dtype)
    is_asked_for = wanted == "int16"
    if not (is_asked_for or PLAN_FILE in bundle.files or graph.is_traced):
        return Choice("fp32", _UNPREPARED)
    try:
        find = find_kernel if bundle.serves_int16 else suited_kernel
        kernel = find(bundle, [replace(graph, dtype="int16")])
    except NoKernelError as error:
        if is_asked_for:
            warn(f"Scoring in fp32 and not in int16, as {error}.")
        return Choice("fp32", str(error))
    if is_asked_for:
        return Choice("int16")
    if not kernel.target.gains_by_int16:
        return Choice("fp32", f"int16 is no faster with {kernel.target.title} alone")
    if not bundle.serves_int16:
        return Choice("fp32", _UNPREPARED)
    if not bundle.is_within_bounds(use, "int16"):
        return Choice("fp32", "export has not measured int16 within its bounds")
    return Choice("int16")


def would_gain_by_int16(bundle: Bundle) -> bool:
    """Whether "auto" runs it in fp32 only because export did not prepare it on such a machine."""
    if bundle.dtype != "fp32" or bundle.runs_on_gpu or bundle.int16_deviations:
        return False
    try:
        if bundle.top_use is Use.LIKELIHOOD or not host_target(16).gains_by_int16:
            return False
    except NoKernelError:
        return False
    if stored_plan(bundle) is None:
        return True
    return has_int16_kernel(bundle, suited_kernel)


def has_int16_kernel(bundle: Bundle, find: Callable[..., object] = find_kernel) -> bool:
    last = bundle.top(bundle.top_use) if bundle.top_use else bundle.graph(bundle.depth)
    try:
        find(bundle, [replace(last, dtype="int16")])
    except NoKernelError:
        return False
    return True

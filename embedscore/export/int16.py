"""Makes an fp32 bundle serve int16 too, whose weights are quantised as they load."""

from collections.abc import Callable

import numpy as np

from embedscore.bundles.bundle import PLAN_FILE, Bundle
from embedscore.bundles.contents import Deviation, Use
from embedscore.export.calibration import calibrate
from embedscore.export.ops.base import Ops
from embedscore.export.ops.cpu import CpuOps
from embedscore.export.ops.int8 import divisors_for
from embedscore.export.smoke_test import check_scores, measure_deviations
from embedscore.kernels.encoder.auto_dtype import has_int16_kernel
from embedscore.kernels.encoder.plan import (
    BALANCE_FILE,
    SPANS,
    KernelPlan,
    Layer,
    Product,
    read_plan,
    write_plan,
)

# Writes the manifest again, with these deviations.
Describe = Callable[[dict[Use, Deviation]], Bundle]


def prepare(bundle: Bundle, ops: Ops, describe: Describe) -> None:
    """Balance the plan's channels, and take the longest span that is within the bounds."""
    plan = read_plan(bundle.folder / PLAN_FILE)
    assert plan is not None and isinstance(ops, CpuOps)
    if plan.layers and bundle.decoder_start is None:
        plan = _balanced(plan, bundle, ops)
        write_plan(bundle.folder, plan)
    bundle = describe({})
    if not has_int16_kernel(bundle):
        return
    expected = check_scores(bundle, "fp32")
    for span in SPANS:
        write_plan(bundle.folder, plan._replace(span=span))
        bundle = describe(measure_deviations(describe({}), expected, "int16"))
        if bundle.is_within_bounds(bundle.made_for, "int16"):
            return


def _balanced(plan: KernelPlan, bundle: Bundle, ops: CpuOps) -> KernelPlan:
    """A few large channels would leave all the others of their span with few bits."""
    calibration = calibrate(bundle, ops)
    inputs = {each.matrix: each.rows for each in ops.products.values()}

    def balanced(*products: Product) -> list[Product]:
        name = inputs[products[0].matrix.name]
        sizes = np.hypot(*calibration[name])
        matrices = [each.matrix.read()[: len(sizes)] for each in products]
        balance = ops.graph.beside(1 / divisors_for(sizes, matrices))
        return [each._replace(balance=balance) for each in products]

    def of_layer(layer: Layer) -> Layer:
        query, key, value = balanced(*layer.attention[:3])
        [projection], [up] = balanced(layer.projection), balanced(layer.up)
        attention = layer.attention._replace(query=query, key=key, value=value)
        return layer._replace(attention=attention, projection=projection, up=up)

    with ops.graph.weights_in(BALANCE_FILE):
        return plan._replace(layers=list(map(of_layer, plan.layers)))

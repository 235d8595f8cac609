"""Makes an fp32 bundle serve int16 too, whose weights are quantised as they load."""

from collections.abc import Callable

import numpy as np

from embedscore.bundles.bundle import PLAN_FILE, Bundle
from embedscore.bundles.contents import Deviation, Use
from embedscore.export.calibration import calibrate
from embedscore.export.ops.base import Ops
from embedscore.export.ops.cpu import CpuOps, StoredProduct
from embedscore.export.ops.int8 import divisors_for
from embedscore.export.smoke_test import check_scores, measure_deviations
from embedscore.kernels.encoder.auto_dtype import has_int16_kernel
from embedscore.kernels.encoder.plan import BALANCE_FILE, SPANS, KernelPlan, read_plan, write_plan
from embedscore.kernels.encoder.steps import Layer, Product, Weight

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
    origins = (each.how for each in ops.origins.values())
    inputs = {each.matrix: each.rows for each in origins if isinstance(each, StoredProduct)}

    def of_layer(layer: Layer) -> Layer:
        sharing: dict[str, list[Product]] = {}
        for step in layer:
            if isinstance(step, Product) and inputs[step.matrix.name] in calibration:
                sharing.setdefault(inputs[step.matrix.name], []).append(step)
        balances = {its[0].rows: balance_of(name, its) for name, its in sharing.items()}
        return [
            step._replace(balance=balances.get(step.rows)) if isinstance(step, Product) else step
            for step in layer
        ]

    def balance_of(name: str, products: list[Product]) -> Weight:
        sizes = np.hypot(*calibration[name])
        matrices = [each.matrix.read()[: len(sizes)] for each in products]
        return ops.graph.beside(1 / divisors_for(sizes, matrices))

    with ops.graph.weights_in(BALANCE_FILE):
        return plan._replace(layers=list(map(of_layer, plan.layers)))

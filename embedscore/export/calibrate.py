"""Watches an fp32 bundle on the project's own texts, for int8 to fit its ranges to."""

import numpy as np

from embedscore.backends.batches import graph_inputs, plan_batches
from embedscore.backends.session import Session
from embedscore.bundle.folder import Bundle
from embedscore.bundle.records import Use
from embedscore.export.builder import Builder
from embedscore.export.int8 import Channels
from embedscore.export.products import Products, Site
from embedscore.export.trial import own_texts, read_tokens
from embedscore.parallel.cores import allowed_cores

_TAPS = "taps.onnx"


def calibrate(bundle: Bundle, graph: Builder, products: Products) -> dict[Site, Channels]:
    """Watch the inputs of the products in an fp32 bundle, through the graph that wrote it."""
    taps = {site: rows for site, rows in products.inputs.items() if site[1] != "inner"}
    if not taps:
        return {}
    graph.save(_TAPS, **{f"tap{index}": rows.tensor for index, rows in enumerate(taps.values())})
    texts = read_tokens(bundle, Use.TOKENS, own_texts("calibration"))
    session = Session(bundle, _TAPS, allowed_cores())
    batches = plan_batches(texts.lengths.tolist(), 1)
    outputs = [
        session.run(graph_inputs(texts.take(batch), session.input_names)) for batch in batches
    ]
    found = {}
    for (site, rows), parts in zip(taps.items(), zip(*outputs, strict=True), strict=True):
        values = np.concatenate(parts) + rows.offset
        median = np.median(values, axis=0)
        found[site] = Channels(median, np.sqrt(np.square(values - median).mean(axis=0)))
    return found

"""Watches an fp32 bundle on the project's own texts, for int8 and int16 to fit their ranges to."""

import numpy as np

from embedscore.backends.batch_plans import plan_batches
from embedscore.backends.cpu.session import Session
from embedscore.backends.onnx_runtime.graph_inputs import graph_inputs
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Use
from embedscore.errors import EmbedScoreError
from embedscore.export.ops.base import Ops
from embedscore.export.ops.cpu import CpuOps
from embedscore.export.ops.int8 import Channels
from embedscore.export.sample_inputs import own_texts, read_continuations, read_pairs, read_tokens
from embedscore.support.cores import allowed_cores
from embedscore.text.packed import Packed

_TAPS = "taps.onnx"


def calibrate(bundle: Bundle, encoder: Ops, decoder: Ops | None = None) -> dict[str, Channels]:
    """The inputs of the products, by name. These ops wrote the bundle."""
    own = own_texts("calibration")
    # Unrelated texts, and texts that agree.
    pairs = [*zip(own[::4], own[1::4], strict=False), *((text, text) for text in own[2::4])]
    texts = read_pairs(bundle, pairs) if bundle.template else read_tokens(bundle, Use.TOKENS, own)
    found = _watch(bundle, encoder, texts)
    if decoder and bundle.decoder_start is not None:
        found |= _watch(bundle, decoder, read_continuations(bundle, pairs))
    return found


def _watch(bundle: Bundle, ops: Ops, texts: Packed) -> dict[str, Channels]:
    assert isinstance(ops, CpuOps)
    # Rows straight from an activation have no name, since balancing them gains nothing.
    # A classifier repeats the last layer for one token, under the same names. The first is kept.
    by_name = {rows.name: rows for rows in reversed(ops.multiplied) if rows.name}
    taps = list(by_name.values())
    if not taps:
        return {}
    ops.graph.save(_TAPS, **{f"tap{index}": rows.tensor for index, rows in enumerate(taps)})
    session = Session(bundle, _TAPS, allowed_cores())
    (bundle.folder / _TAPS).unlink()
    batches = map(texts.take, plan_batches(texts.lengths, 1))
    outputs = [session.run(graph_inputs(batch, session.input_names)) for batch in batches]
    found = {}
    for rows, parts in zip(taps, zip(*outputs, strict=True), strict=True):
        values = np.concatenate(parts) + rows.offset
        if not np.isfinite(values).all():
            raise EmbedScoreError(
                f"{bundle.model.name} gives NaN or infinity on plain text. Use another checkpoint."
            )
        median = np.median(values, axis=0)
        found[rows.name] = Channels(median, np.sqrt(np.square(values - median).mean(axis=0)))
    return found

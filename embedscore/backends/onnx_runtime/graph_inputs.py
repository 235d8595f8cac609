"""Pads a batch of packed tokens into the inputs that a graph takes."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.batch_plans import bucket
from embedscore.errors import EmbedScoreError
from embedscore.text.packed import Continuations, Indices, Packed, offsets_of, spans


def graph_inputs(
    batch: Packed,
    names: Collection[str],
    length: int | None = None,
    take: Callable[[Any, Indices], Any] = lambda states, rows: states[rows],
) -> dict[str, NDArray[Any]]:
    """The inputs with these names, padded to `length` or else to what a CPU's graph needs.

    `take` copies rows of the states that a decoder attends to.
    """
    lengths = batch.lengths
    # On ARM, softmax sums a row's last few values in another order unless they fill a vector of
    # 4. int8 would magnify that rounding, and a score would depend on its batch.
    steps = np.arange(length or -(-max(lengths.tolist()) // 4) * 4)
    is_real = steps < lengths[:, None]

    def padded(values: NDArray[Any] | int) -> NDArray[np.int64]:
        grid = np.zeros(is_real.shape, np.int64)
        grid[is_real] = values
        return grid

    inputs: dict[str, NDArray[Any]] = {
        "input_ids": padded(batch.ids),
        "lengths": lengths.astype(np.int32),
    }
    if "places" in names:
        inputs["places"] = np.flatnonzero(is_real).astype(np.int64)
    if "offsets" in names:
        inputs["offsets"] = batch.offsets.astype(np.int32)
    if "slots" in names:
        slots = np.concatenate([np.flatnonzero(is_real), np.flatnonzero(~is_real)])
        inputs["slots"] = slots.astype(np.int32).reshape(is_real.shape)
    if "rows" in names:
        inputs["rows"] = batch.offsets[:-1, None] + steps * is_real
    if "token_types" in names:
        inputs["token_types"] = padded(0 if batch.types is None else batch.types)
    elif batch.types is not None and batch.types.any():
        raise EmbedScoreError("This model was exported for lone texts, and cannot read a pair.")
    if isinstance(batch, Continuations):
        inputs |= _source_inputs(batch, take, is_bucketed=length is not None)
        inputs["labels"] = batch.labels
    return inputs


def _source_inputs(
    batch: Continuations, take: Callable[[Any, Indices], Any], is_bucketed: bool
) -> dict[str, NDArray[Any]]:
    """A source that several texts share is there once. Padding borrows its first row."""
    starts, lengths = batch.sources.T
    _, firsts, owners = np.unique(starts, return_index=True, return_inverse=True)
    longest = int(lengths.max())
    step = 16 if is_bucketed else 4  # a GPU's fused attention needs 16 in fp32
    steps = np.arange(-(-(bucket(longest) if is_bucketed else longest) // step) * step)
    is_real = steps < lengths[:, None]
    return {
        "source": take(batch.states, spans(starts[firsts], lengths[firsts])),
        "source_rows": offsets_of(lengths[firsts])[owners, None] + steps * is_real,
        "source_padding": (~is_real).astype(np.float32),
    }

"""Sorts texts into batches of like length, and pads them."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError
from embedscore.text.packed import Continuations, Packed

TOKEN_BUDGET = 320
_FEWEST_TOKENS = 96  # each batch reads all the weights from memory, so tiny ones waste time
# Attention alone works on padded rows. This bounds its memory where lengths differ widely.
_PADDING_ALLOWED = 3
_FEWEST_ON_GPU = 1024  # below this, padding a shorter text costs less than another run


def plan_batches(lengths: Sequence[int], workers: int) -> list[list[int]]:
    """Indices of texts, in batches of about TOKEN_BUDGET tokens, longest texts first.

    Batches come in a multiple of `workers` and are even in size, so that cores finish together.
    A small call is one batch, which the cores share. A text is never split, so a batch may pass
    the budget by part of one.
    """
    total = sum(lengths)
    count = max(1, min(-(-total // (TOKEN_BUDGET * workers)) * workers, total // _FEWEST_TOKENS))
    batches: list[list[int]] = []
    placed = 0
    share = -1
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        # A text goes to the share of the total that its middle token falls in.
        its_share = (2 * placed + lengths[index]) * count // (2 * total)
        padded = (len(batches[-1]) + 1) * lengths[batches[-1][0]] if batches else 0
        if its_share != share or padded > _PADDING_ALLOWED * TOKEN_BUDGET:
            batches.append([])
        batches[-1].append(index)
        placed += lengths[index]
        share = its_share
    return batches


def bucket(length: int) -> int:
    """The next of 16, 24, 32, 48, 64, 96 and so on.

    Few shapes keep a GPU's kernel choices cached, and its fused attention needs a multiple of 8.
    """
    power = 1 << max(4, (length - 1).bit_length())
    return power * 3 // 4 if power > 16 and length <= power * 3 // 4 else power


def plan_buckets(lengths: Sequence[int], budget: int, most_texts: int) -> list[list[int]]:
    """Indices of texts, in batches that hold at most `budget` tokens once padded to a bucket."""
    batches: list[list[int]] = []
    width = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        count = len(batches[-1]) if batches else most_texts
        is_full = count >= most_texts or (count + 1) * width > budget
        if is_full or (bucket(lengths[index]) < width and count * width >= _FEWEST_ON_GPU):
            batches.append([])
            width = bucket(lengths[index])
        batches[-1].append(index)
    return batches


def graph_inputs(
    batch: Packed, names: Collection[str], length: int | None = None
) -> dict[str, NDArray[Any]]:
    """The inputs with these names, padded to `length` or else to what a CPU's graph needs."""
    lengths = batch.lengths
    # On ARM, softmax sums a row's last few values in another order unless they fill a vector of
    # 4. int8 would magnify that rounding, and a score would depend on its batch.
    is_real = np.arange(length or -(-lengths.max() // 4) * 4) < lengths[:, None]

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
    if "token_types" in names:
        inputs["token_types"] = padded(0 if batch.types is None else batch.types)
    elif batch.types is not None and batch.types.any():
        raise EmbedScoreError("This model was exported for lone texts, and cannot read a pair.")
    if isinstance(batch, Continuations):
        inputs |= _source_inputs(batch.sources, is_bucketed=length is not None)
        inputs["labels"] = batch.labels
    return inputs


def _source_inputs(sources: Sequence[NDArray[Any]], is_bucketed: bool) -> dict[str, NDArray[Any]]:
    """A source that several texts share is there once. Padding borrows its first row."""
    distinct = {id(states): states for states in sources}
    starts = dict(zip(distinct, accumulate(map(len, distinct.values()), initial=0), strict=False))
    lengths = np.array([len(states) for states in sources])
    longest = int(lengths.max())
    steps = np.arange(bucket(longest) if is_bucketed else -(-longest // 4) * 4)
    is_real = steps < lengths[:, None]
    return {
        "source": np.concatenate(list(distinct.values())),
        "source_rows": np.array([[starts[id(states)]] for states in sources]) + steps * is_real,
        "source_padding": (~is_real).astype(np.float32),
    }

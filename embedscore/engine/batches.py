"""Sorts texts into batches of like length, and pads them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.engine.tokens import Ids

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
    placed, share = 0, -1
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        # A text goes to the share of the total that its middle token falls in.
        its_share = (2 * placed + lengths[index]) * count // (2 * total)
        padded = (len(batches[-1]) + 1) * lengths[batches[-1][0]] if batches else 0
        if its_share != share or padded > _PADDING_ALLOWED * TOKEN_BUDGET:
            batches.append([])
        batches[-1].append(index)
        placed, share = placed + lengths[index], its_share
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


def pad(texts: Sequence[Ids], length: int | None = None) -> dict[str, NDArray[Any]]:
    """The inputs of a CPU graph."""
    lengths = np.array([len(text) for text in texts], np.int32)
    # On ARM, softmax sums a row's last few values in another order unless they fill a vector of
    # 4. int8 would magnify that rounding, and a score would depend on its batch.
    ids = np.zeros((len(texts), length or -(-lengths.max() // 4) * 4), np.int64)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = text
    return {"input_ids": ids, "lengths": lengths}


def pad_with_places(texts: Sequence[Ids], length: int) -> dict[str, NDArray[Any]]:
    """The inputs of any other graph, which is also told where the real tokens lie."""
    inputs = pad(texts, length)
    places = np.flatnonzero(np.arange(length) < inputs["lengths"][:, None])
    return inputs | {"places": places.astype(np.int64)}

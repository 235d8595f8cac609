"""Sorts texts into batches of like length."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from embedscore.text.packed import Indices

TOKEN_BUDGET = 320
_LEAST_OPERATIONS = 1 << 30  # in a batch, which take a core about 10 ms
_MOST_TOKENS = 2048
_FEWEST_TOKENS = 96  # each batch reads all the weights from memory, so tiny ones waste time
# Attention alone works on padded rows. This bounds its memory where lengths differ widely.
_PADDING_ALLOWED = 3
_FEWEST_ON_GPU = 1024  # below this, padding a shorter text costs less than another run


def token_budget(width: int, layers: int) -> int:
    """More for an encoder so small that starting a batch would cost as much as running it."""
    operations = 24 * width**2 * layers  # for a token
    return max(TOKEN_BUDGET, min(_MOST_TOKENS, _LEAST_OPERATIONS // max(1, operations)))


def plan_batches(lengths: Indices, workers: int, budget: int = TOKEN_BUDGET) -> list[Indices]:
    """Indices of texts, in batches of about `budget` tokens, longest texts first.

    Batches come in a multiple of `workers` and are even in size, so that cores finish together.
    A small call is one batch, which the cores share.
    """
    total = int(lengths.sum())
    count = -(-total // (budget * workers)) * workers
    most = total * TOKEN_BUDGET // (_FEWEST_TOKENS * budget)
    return plan_evenly(lengths, max(1, min(count, most)), _PADDING_ALLOWED * budget)


def plan_evenly(lengths: Indices, count: int, slots: int) -> list[Indices]:
    """`count` even batches, longest texts first; or more, where one would pass `slots` if padded.

    A text is never split, so a batch may pass its share by part of one.
    """
    if not len(lengths):
        return []
    order = np.argsort(-lengths, kind="stable")
    sizes = lengths[order]
    ends = np.cumsum(sizes)
    # A text goes to the share of the total that its middle token falls in.
    shares = (2 * ends - sizes) * count // (2 * ends[-1])
    cuts = np.flatnonzero(shares[1:] != shares[:-1]) + 1
    batches = []
    for start, stop in pairwise([0, *cuts.tolist(), len(order)]):
        batch = order[start:stop]
        if len(batch) * sizes[start] <= slots:
            batches.append(batch)
        else:
            batches += [batch[part] for part in within_slots(sizes[start:stop], slots)]
    return batches


def within_slots(lengths: Indices, slots: int) -> Iterator[slice]:
    """Runs of texts that fill at most so many slots when padded, or are alone."""
    start = 0
    while start < len(lengths):
        widths = np.maximum.accumulate(lengths[start : start + slots // lengths[start]])
        fitting = np.count_nonzero(widths * np.arange(1, len(widths) + 1) <= slots)
        stop = start + max(1, int(fitting))
        yield slice(start, stop)
        start = stop


def bucket(length: int) -> int:
    """The next of 16, 24, 32, 48, 64, 96 and so on.

    Few shapes keep a GPU's kernel choices cached, and its fused attention needs a multiple of 8.
    """
    power = 1 << max(4, (length - 1).bit_length())
    return power * 3 // 4 if power > 16 and length <= power * 3 // 4 else power


def plan_buckets(lengths: Indices, budget: int, most_texts: int) -> list[Indices]:
    """Indices of texts, in batches that hold at most `budget` tokens once padded to a bucket."""
    order = np.argsort(-lengths, kind="stable")
    kinds, kind_of = np.unique(lengths[order], return_inverse=True)
    widths = np.array([bucket(length) for length in kinds.tolist()])[kind_of]
    batches = []
    start = 0
    while start < len(order):
        width = int(widths[start])
        alike = int(np.count_nonzero(widths[start:] == width))
        count = max(1, min(max(alike, -(-_FEWEST_ON_GPU // width)), most_texts, budget // width))
        batches.append(order[start : start + count])
        start += count
    return batches

"""Sorts texts into batches of like length."""

from collections.abc import Sequence

TOKEN_BUDGET = 320
_FEWEST_TOKENS = 96  # each batch reads all the weights from memory, so tiny ones waste time
# Attention alone works on padded rows. This bounds its memory where lengths differ widely.
_PADDING_ALLOWED = 3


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

"""Token weights."""

import numpy as np
from numpy.typing import NDArray

from embedscore.kernels.codegen.jit import kernel


@kernel
def token_weights(
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    table: NDArray[np.float64],
    weights: NDArray[np.float64],
    totals: NDArray[np.float64],
) -> None:
    """Look up each token's weight, and scale each text's weights to sum to 1.

    Ids past the table weigh as its last. `totals` gets each text's sum before scaling, and a text
    whose sum is 0 keeps its zeros.
    """
    for text in range(len(offsets) - 1):
        total = 0.0
        for token in range(offsets[text], offsets[text + 1]):
            weights[token] = table[min(ids[token], len(table) - 1)]
            total += weights[token]
        totals[text] = total
        if total > 0.0:
            for token in range(offsets[text], offsets[text + 1]):
                weights[token] /= total

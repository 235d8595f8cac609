"""Greedy matching: each token's highest cosine with the tokens of another text.

A text is a slice of real tokens, so padding can never be a match.
"""

import numpy as np
from numpy.typing import NDArray

from embedscore.kernels.codegen.jit import kernel

Floats = NDArray[np.float32]


@kernel
def normalize_rows(rows: Floats, out: Floats) -> int:
    """Scale each row to length 1, leaving zero rows as they are. 0 if any is not finite."""
    finite = 1
    for i in range(rows.shape[0]):
        squares = 0.0
        for k in range(rows.shape[1]):
            squares += np.float64(rows[i, k]) * np.float64(rows[i, k])
        if not np.isfinite(squares):
            finite = 0
        scale = 1.0 / np.sqrt(squares) if squares > 0.0 else 0.0
        for k in range(rows.shape[1]):
            out[i, k] = rows[i, k] * scale
    return finite


@kernel
def match_pairs(
    units: Floats,
    starts: NDArray[np.int64],
    offsets: NDArray[np.int64],
    weights: NDArray[np.float64],
    pairs: NDArray[np.int64],
    b_best: Floats,
    sums: NDArray[np.float64],
) -> None:
    """For each pair of texts, each side's weighted sum of best cosines: precision and recall.

    A text's vectors are at its start, and its weights at its offset. A token of weight 0 adds
    nothing, but can still be another token's best match. `b_best` is room for the longest text.
    """
    for pair in range(len(pairs)):
        left = pairs[pair, 0]
        right = pairs[pair, 1]
        left_weights = weights[offsets[left] : offsets[left + 1]]
        right_weights = weights[offsets[right] : offsets[right + 1]]
        a = units[starts[left] : starts[left] + len(left_weights)]
        b = units[starts[right] : starts[right] + len(right_weights)]
        for j in range(len(b)):
            b_best[j] = -np.inf
        precision = 0.0
        # Tiles of two rows by four use each load several times. One past the edge repeats a row.
        last_a, last_b = len(a) - 1, len(b) - 1
        for i0 in range(0, len(a), 2):
            i1 = min(i0 + 1, last_a)
            best0 = best1 = np.float32(-np.inf)
            for j0 in range(0, len(b), 4):
                j1, j2, j3 = min(j0 + 1, last_b), min(j0 + 2, last_b), min(j0 + 3, last_b)
                s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = np.float32(0.0)
                for k in range(units.shape[1]):
                    a0, a1 = a[i0, k], a[i1, k]
                    b0, b1, b2, b3 = b[j0, k], b[j1, k], b[j2, k], b[j3, k]
                    s00 += a0 * b0
                    s01 += a0 * b1
                    s02 += a0 * b2
                    s03 += a0 * b3
                    s10 += a1 * b0
                    s11 += a1 * b1
                    s12 += a1 * b2
                    s13 += a1 * b3
                best0 = max(best0, s00, s01, s02, s03)
                best1 = max(best1, s10, s11, s12, s13)
                b_best[j0] = max(b_best[j0], s00, s10)
                b_best[j1] = max(b_best[j1], s01, s11)
                b_best[j2] = max(b_best[j2], s02, s12)
                b_best[j3] = max(b_best[j3], s03, s13)
            precision += left_weights[i0] * best0
            if i1 > i0:
                precision += left_weights[i1] * best1
        recall = 0.0
        for j in range(len(b)):
            recall += right_weights[j] * b_best[j]
        sums[pair, 0] = precision
        sums[pair, 1] = recall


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

"""Greedy matching: each token's highest cosine with the tokens of another text.

A text is a slice of real tokens, so padding can never be a match.
"""

import numpy as np
from numpy.typing import NDArray

from embedscore.kernels.jit import kernel

Floats = NDArray[np.float32]


@kernel
def normalize_rows(rows: Floats, out: Floats) -> bool:
    """Scale each row to length 1, leaving zero rows as they are. False if any is not finite."""
    finite = True
    for i in range(rows.shape[0]):
        squares = 0.0
        for k in range(rows.shape[1]):
            squares += np.float64(rows[i, k]) * np.float64(rows[i, k])
        if not np.isfinite(squares):
            finite = False
        scale = 1.0 / np.sqrt(squares) if squares > 0.0 else 0.0
        for k in range(rows.shape[1]):
            out[i, k] = rows[i, k] * scale
    return finite


@kernel
def dot_products(a: Floats, b: Floats, out: Floats) -> None:
    """`out = a @ b.T`, in tiles of two rows by four so that each load is used several times."""
    last_a, last_b = a.shape[0] - 1, b.shape[0] - 1
    for i0 in range(0, last_a + 1, 2):
        i1 = min(i0 + 1, last_a)  # a tile past the edge repeats the last row
        for j0 in range(0, last_b + 1, 4):
            j1, j2, j3 = min(j0 + 1, last_b), min(j0 + 2, last_b), min(j0 + 3, last_b)
            s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = np.float32(0.0)
            for k in range(a.shape[1]):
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
            out[i0, j0], out[i0, j1], out[i0, j2], out[i0, j3] = s00, s01, s02, s03
            out[i1, j0], out[i1, j1], out[i1, j2], out[i1, j3] = s10, s11, s12, s13


@kernel
def weighted_best(
    cosines: Floats, row_weights: NDArray[np.float64], column_weights: NDArray[np.float64]
) -> tuple[float, float]:
    """The weighted sum of the rows' maxima, and of the columns': precision and recall.

    A token of weight 0 adds nothing, but can still be another token's best match.
    """
    column_best = np.empty(cosines.shape[1], np.float32)
    for j in range(cosines.shape[1]):
        column_best[j] = cosines[0, j]
    precision = recall = 0.0
    for i in range(cosines.shape[0]):
        best = cosines[i, 0]
        for j in range(cosines.shape[1]):
            best = max(best, cosines[i, j])
            column_best[j] = max(column_best[j], cosines[i, j])
        precision += row_weights[i] * best
    for j in range(cosines.shape[1]):
        recall += column_weights[j] * column_best[j]
    return precision, recall

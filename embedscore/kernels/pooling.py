"""Pooling: one vector for a text from the vectors of its tokens."""

import numpy as np
from numpy.typing import NDArray

from embedscore.kernels.codegen.jit import kernel

# Named as in sentence-transformers. A mode's code is its index.
MODES = ("mean", "cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
_MEAN, _CLS, _MAX, _SQRT, _WEIGHTED, _LAST = range(len(MODES))


@kernel
def pool(
    vectors: NDArray[np.float32],
    offsets: NDArray[np.int64],
    mode: int,
    skip: int,
    out: NDArray[np.float64],
) -> None:
    """Pool each text into a row of `out`, leaving out its first `skip` tokens (a prompt)."""
    for text in range(len(offsets) - 1):
        stop = offsets[text + 1]
        start = min(offsets[text] + skip, stop - 1)
        if mode == _CLS:
            stop = start + 1
        elif mode == _LAST:
            start = stop - 1
        for k in range(vectors.shape[1]):
            out[text, k] = vectors[start, k] if mode == _MAX else 0.0
        total = 0.0
        for token in range(start, stop):
            weight = token - offsets[text] + 1.0 if mode == _WEIGHTED else 1.0
            total += weight
            if mode == _MAX:
                for k in range(vectors.shape[1]):
                    out[text, k] = np.maximum(out[text, k], vectors[token, k])
            else:
                for k in range(vectors.shape[1]):
                    out[text, k] += weight * vectors[token, k]
        if mode != _MAX:
            divisor = np.sqrt(total) if mode == _SQRT else total
            for k in range(vectors.shape[1]):
                out[text, k] /= divisor

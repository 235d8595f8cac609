"""The small graphs that copy, pool and match on the device. The CPU provider runs them too.

Each reads rows of one matrix by a grid of indices. Padding repeats a real row at weight 0, which
changes no maximum and no sum.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.sentence_head import Dense

_HEADER = '<ir_version: 10, opset_import: ["" : 17, "com.microsoft" : 1]>'
_ACTIVATIONS = {"identity": "Identity", "tanh": "Tanh", "relu": "Relu", "sigmoid": "Sigmoid"}

_BUFFER = """
buffer (int64[1] shape) => (float[n] buffer) {
    buffer = ConstantOfShape(shape)
}"""

_COPY = """
copy (float[n, w] vectors, int64[k] rows) => (float[k, w] copied) {
    copied = Gather(vectors, rows)
}"""

# A maximum may pass over a NaN, so 0 times the sum of all cosines carries it into the result.
_MATCH = """
match (
    float[n, w] vectors, int64[p, l] left, int64[p, r] right,
    float[p, l] left_weights, float[p, r] right_weights
) => (float[p, 2] sums, float[p, l] left_best, float[p, r] right_best, float[p, l, r] cosines)
<int64[1] across = {1}, float zero = {0}> {
    a = Gather(vectors, left)
    b = Gather(vectors, right)
    a_units = SimplifiedLayerNormalization <epsilon = 1e-30> (a, scale)
    b_units = SimplifiedLayerNormalization <epsilon = 1e-30> (b, scale)
    cosines = com.microsoft.FusedMatMul <transB = 1> (a_units, b_units)
    left_best = ReduceMax <axes = [2], keepdims = 0> (cosines)
    right_best = ReduceMax <axes = [1], keepdims = 0> (cosines)
    left_parts = Mul(left_best, left_weights)
    right_parts = Mul(right_best, right_weights)
    precision = ReduceSum(left_parts, across)
    recall = ReduceSum(right_parts, across)
    both = Concat <axis = 1> (precision, recall)
    flat = Flatten(cosines)
    total = ReduceSum(flat, across)
    fault = Mul(total, zero)
    sums = Add(both, fault)
}"""


def buffer_graph() -> bytes:
    return _graph(_BUFFER, {})


def copy_graph() -> bytes:
    return _graph(_COPY, {})


def match_graph(width: int) -> bytes:
    """Rows need not have length 1."""
    return _graph(_MATCH, {"scale": np.full(width, width**-0.5, np.float32)})


def pool_graph(modes: Sequence[str], steps: Sequence[Dense | None], width: int) -> bytes:
    """As `Pooling.apply`. Each mode but "max" is a weighted sum, and takes `weights_N`."""
    inputs = ["float[n, w] vectors", "int64[t, l] rows"]
    lines = ["tokens = Gather(vectors, rows)"]
    for index, mode in enumerate(modes):
        if mode == "max":  # which may pass over a NaN
            lines += [
                f"top_{index} = ReduceMax <axes = [1]> (tokens)",
                f"total_{index} = ReduceSum(tokens, across)",
                f"fault_{index} = Mul(total_{index}, zero)",
                f"mode_{index} = Add(top_{index}, fault_{index})",
            ]
        else:
            inputs.append(f"float[t, 1, l] weights_{index}")
            lines.append(f"mode_{index} = MatMul(weights_{index}, tokens)")
    joined = ", ".join(f"mode_{index}" for index in range(len(modes)))
    lines += [f"joined = Concat <axis = 2> ({joined})", "step_0 = Flatten(joined)"]
    tensors: dict[str, NDArray[Any]] = {}
    for index, step in enumerate(steps):
        rows, result = f"step_{index}", f"step_{index + 1}"
        if step is None:
            lines += _unit_rows(rows, result)
            continue
        tensors |= {f"matrix_{index}": step.weight, f"bias_{index}": step.bias}
        lines.append(f"dense_{index} = Gemm <transB = 1> ({rows}, matrix_{index}, bias_{index})")
        lines.append(f"{result} = {_ACTIVATIONS[step.activation]}(dense_{index})")
    lines += [f"cut = Slice(step_{len(steps)}, first, last, across)", *_unit_rows("cut", "pooled")]
    constants = (
        "<int64[1] across = {1}, int64[1] first = {0}, float zero = {0}, float least = {1e-12}, "
        f"int64[1] last = {{{width}}}>"
    )
    body = "\n".join(lines)
    text = f"pool ({', '.join(inputs)}) => (float[t, d] pooled) {constants} {{\n{body}\n}}"
    return _graph(text, tensors)


def pool_weights(mode: str, steps: NDArray[np.int64], is_pooled: NDArray[np.bool_]) -> NDArray[Any]:
    """Of each token in a mode's sum. `steps` are the tokens' places in their texts."""
    count = is_pooled.sum(axis=1, keepdims=True)
    if mode in ("cls", "lasttoken"):
        return np.asarray(np.arange(steps.shape[1]) == (count - 1) * (mode == "lasttoken"))
    weights = is_pooled * (steps + 1.0 if mode == "weightedmean" else 1.0)
    total = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / (np.sqrt(total) if mode == "mean_sqrt_len_tokens" else total))


def _unit_rows(rows: str, result: str) -> list[str]:
    return [
        f"{result}_length = ReduceL2 <axes = [1]> ({rows})",
        f"{result}_divisor = Max({result}_length, least)",
        f"{result} = Div({rows}, {result}_divisor)",
    ]


def _graph(text: str, tensors: Mapping[str, NDArray[Any]]) -> bytes:
    from onnx import numpy_helper, parser

    model = parser.parse_model(_HEADER + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(array.astype(np.float32), name) for name, array in tensors.items()
    )
    return bytes(model.SerializeToString())

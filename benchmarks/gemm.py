"""The GEMM limit: the speed if the encoder's matrix products were all there was to do."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from benchmarks.contenders import as_lists

ROWS, INNER, COLUMNS = 320, 1024, 4096
SECONDS = 4


def operations_a_second(threads: int, variant: str) -> float:
    """The rate of one bare product, run on every core at once."""
    inner = INNER + 16 * (variant == "padded")  # as export pads it; the zeros count as no work
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(ROWS, inner)).astype(np.float32)
    weights = chance.normal(size=(inner, COLUMNS)).astype(np.float32)
    operator, kind = "MatMul", TensorProto.FLOAT
    if variant == "int8":
        operator, kind = "MatMulInteger", TensorProto.UINT8
        rows, weights = (128 + 20 * rows).astype(np.uint8), (10 * weights).astype(np.int8)
    graph = helper.make_graph(
        [helper.make_node(operator, ["rows", "weights"], ["out"])],
        "product",
        [helper.make_tensor_value_info("rows", kind, rows.shape)],
        [helper.make_empty_tensor_value_info("out")],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )

    def rate(_: int) -> float:
        session.run(None, {"rows": rows})
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS:
            session.run(None, {"rows": rows})
            count += 1
        return count * 2 * ROWS * INNER * COLUMNS / elapsed

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(rate, range(threads)))


def workload(job: dict[str, Any]) -> dict[str, Any]:
    """The model's layer, and the operations that the distinct, unpadded texts need."""
    from embedscore import BERTScorer, SemScorer
    from embedscore.metrics.base.core import model_of

    if job["metric"] == "semscore":
        model = model_of(SemScorer(job["model"], device="cpu"))
    else:
        model = model_of(BERTScorer(job["model"], layer=job["layer"], device="cpu"))
    candidates, references = zip(*job["pairs"], strict=True)
    texts = {text.strip() for text in chain(candidates, *as_lists(references))}
    tokens = sum(len(model.reader.read(text).ids) for text in texts if text)
    operations = tokens * 24 * model.info.width**2 * model.layer
    return {"layer": model.layer, "tokens": tokens, "texts": len(texts), "operations": operations}

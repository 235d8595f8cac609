"""Gives a graph traced from PyTorch the inputs, output and files of a bundle's graph."""

from collections.abc import Collection
from pathlib import Path

import onnx
from onnx import TensorProto, helper, numpy_helper, parser

from embedscore.bundles.contents import Graph
from embedscore.export.graph_builder import INPUTS, Builder
from embedscore.export.ops.padded import narrowed

_SMALL = 1024  # bytes; shape inference cannot read a tensor that lies outside the graph
_BEFORE = """before () => () {
    our_zero = Constant <value = int64 {0}> ()
    our_one = Constant <value = int64 {1}> ()
    our_axis = Constant <value = int64[1] {1}> ()
    our_shape = Shape(input_ids)
    our_length = Gather(our_shape, our_one)
    our_steps = Range(our_zero, our_length, our_one)
    our_lengths = Cast <to = 7> (lengths)
    our_column = Unsqueeze(our_lengths, our_axis)
    our_real = Less(our_steps, our_column)
    attention_mask = Cast <to = 7> (our_real)
    token_type_ids = Mul(input_ids, our_zero)
    position_ids = Add(token_type_ids, our_steps)
}"""
_AFTER = """after () => () {{
    our_rows = Constant <value = int64[2] {{-1, {width}}}> ()
    our_flat = Reshape({hidden}, our_rows)
    vectors = Gather(our_flat, places)
}}"""


def adapt_graph(
    trace: Path, folder: Path, layer: int, dtype: str, width: int, stay_wide: Collection[str]
) -> Graph:
    model = onnx.load(trace)
    graph = model.graph
    nodes = _halve_products(graph, stay_wide) if dtype == "fp16" else list(graph.node)
    after = _AFTER.format(width=width, hidden=graph.output[0].name)
    nodes = [*parser.parse_graph(_BEFORE).node, *nodes, *parser.parse_graph(after).node]
    store = Builder(folder)
    with store.weights_in(f"weights.{dtype}.bin"):
        tensors = [
            store.external(tensor.name, numpy_helper.to_array(tensor))
            if len(tensor.raw_data) > _SMALL
            else tensor
            for tensor in graph.initializer
        ]
    file = f"layer-{layer:02}.{dtype}.onnx"
    names = ("input_ids", "lengths", "places")
    inputs = [helper.make_tensor_value_info(name, *INPUTS[name]) for name in names]
    output = helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["tokens", width])
    adapted = helper.make_model(
        helper.make_graph(nodes, file, inputs, [output], tensors),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
        producer_name="embedscore",
    )
    for node in adapted.graph.node:
        node.ClearField("doc_string")  # it would name the exporting machine's files
    (folder / file).write_bytes(adapted.SerializeToString())
    return Graph(file, layer, dtype, store.weight_files, "any")


def _halve_products(graph: onnx.GraphProto, stay_wide: Collection[str]) -> list[onnx.NodeProto]:
    """The nodes, with the products by weights in fp16. Those are nearly all of the work.

    In a graph that we do not know, any other sum might overflow, so the rest stays in fp32.
    """

    def can_halve(node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and not any(f"/{n}/" in node.name for n in stay_wide)

    other_uses = {
        name
        for node in graph.node
        for place, name in enumerate(node.input)
        if not (place == 1 and can_halve(node))
    }
    halved = set()
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in other_uses:
            half = narrowed(numpy_helper.to_array(tensor), "fp16", tensor.name)
            tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
            halved.add(tensor.name)
    nodes = []
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in halved:
            nodes.append(node)
            continue
        rows = f"{node.output[0]}_rows"
        product = f"{node.output[0]}_half"
        nodes += [
            helper.make_node("Cast", node.input[:1], [rows], to=TensorProto.FLOAT16),
            helper.make_node("MatMul", [rows, node.input[1]], [product]),
            helper.make_node("Cast", [product], node.output, to=TensorProto.FLOAT),
        ]
    return nodes

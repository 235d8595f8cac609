import onnx
import pytest
from safetensors.numpy import load_file, save_file

from embedscore import BERTScorer, SemScorer
from embedscore.bundles.bundle import Bundle
from embedscore.cli.main import main
from tests.support import cases
from tests.support.checkpoints import CAUSAL_FAMILIES
from tests.support.half import TARGETS, on_cpu
from tests.support.helpers import DATA, assert_close, on_cases, recorded, refused

each_target = pytest.mark.parametrize("target", TARGETS)
CASES = ["bert", "roberta", "xlm-roberta-idf", "distilbert", "mpnet", "embeddings"]
CASES += ["deberta", "deberta-v2", "deberta-convolution", "modernbert", "modernbert-biases"]


def export(folder, target, *flags):
    assert main(["export", str(folder), "-o", str(target), *flags]) == 0
    return target


@pytest.mark.parametrize("name", [*CASES, "gelu_new", "relu", "silu"])
def test_both_graphs_give_the_references_scores(name, tmp_path):
    settings = cases.bertscore_case(name, tmp_path / "model")
    for dtype, bound in (("fp16", 2e-3), ("fp32", 2e-6)):
        bundle = export(tmp_path / "model", tmp_path / dtype, "--dtype", dtype, "--device", "cuda")
        for target in TARGETS:
            for rounded in {False, dtype == "fp16"}:
                with on_cpu(target, rounded):
                    scorer = BERTScorer(bundle, device="cpu", **settings)
                    assert_close(on_cases(scorer), recorded(f"bertscore/{name}"), bound)
                assert (scorer._core.model.graph.target, scorer._core.model.graph.dtype) == (
                    target,
                    dtype,
                )


@pytest.mark.parametrize("name", cases.SEMSCORE_CASES)
def test_pooling_on_the_device_gives_the_references_scores(name, tmp_path):
    cases.semscore_case(name, tmp_path / "model")
    bundle = export(tmp_path / "model", tmp_path / "b", "--dtype", "fp32", "--device", "cuda")
    for target in TARGETS if name.startswith(CAUSAL_FAMILIES) else ["packed"]:
        with on_cpu(target):
            found = on_cases(SemScorer(bundle, device="cpu"))
        assert_close(found, recorded(f"semscore/{name}"), 2e-6)


def test_the_padded_cuda_graph_of_an_earlier_release():
    bundle = DATA / "format-2/fp16"
    expected = on_cases(BERTScorer(bundle, layer=1, device="cpu"))
    with on_cpu("cuda"):
        scorer = BERTScorer(bundle, layer=1, device="cpu")
        assert_close(on_cases(scorer), expected, 1e-4)
    assert scorer._core.model.graph == Bundle(bundle).graph(1, target="cuda")


def test_a_stored_packed_graph(bert):
    with on_cpu("cuda"):
        scorer = BERTScorer(DATA / "release-0.5.0/packed", layer=1, device="cpu")
        found = on_cases(scorer)
    assert scorer._core.model.graph.is_packed
    assert_close(found, on_cases(BERTScorer(bert, layer=1)), 2e-3)


def test_semscore_in_fp16(bert):
    scorer = SemScorer(bert, dtype="fp16", device="cpu")
    assert_close(on_cases(scorer), recorded("semscore/no-modules"), 2e-3)
    assert "dtype:fp16|provider:cpu" in scorer.signature


@each_target
def test_large_activations_survive_and_an_overflow_is_refused(own_bert, target):
    tensors, name = load_file(own_bert / "model.safetensors"), "encoder.layer.0.output.dense"
    tensors[f"{name}.bias"][0] = 2000.0  # its square is far past fp16's range
    save_file(tensors, own_bert / "model.safetensors")
    exact = on_cases(BERTScorer(own_bert, layer=2, device="cpu"))
    BERTScorer(own_bert, layer=2, dtype="fp16", device="cpu")
    with on_cpu(target, rounded=True):
        assert_close(
            on_cases(BERTScorer(own_bert, layer=2, dtype="fp16", device="cpu")), exact, 2e-3
        )
    tensors[f"{name}.weight"] *= 5e4
    save_file(tensors, own_bert / "model.safetensors")
    with refused("NaN or infinity"), on_cpu(target, rounded=True):
        on_cases(BERTScorer(own_bert, layer=2, dtype="fp16", device="cpu"))
    tensors[f"{name}.weight"] *= 1e3
    save_file(tensors, own_bert / "model.safetensors")
    with refused("too large for fp16"):
        BERTScorer(own_bert, layer=2, dtype="fp16", device="cpu")


def test_the_tensorrt_graph_has_only_standard_operators(checkpoints, tmp_path):
    """Each is in the operator table of TensorRT 10's ONNX parser."""
    listed = "Abs Add Cast Clip CumSum Gather Gelu Identity LayerNormalization Less MatMul Min Mul "
    listed += "Not Reshape Softmax Sub Transpose Unsqueeze"
    bundle = export(checkpoints["mpnet"], tmp_path / "b", "--dtype", "fp16")
    path = bundle / "layer-03.fp16.tensorrt.onnx"
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    assert {(node.domain, node.op_type) for node in graph.node} == {("", n) for n in listed.split()}
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    sums = [n for n in graph.node if n.op_type in ("LayerNormalization", "Softmax", "CumSum")]
    assert {types[node.output[0]] for node in sums} == {onnx.TensorProto.FLOAT}

"""The GPU graphs and the code around them, on the CPU provider."""

import json
import threading

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from embedscore import BERTScorer, SemScorer
from embedscore.backends import gpu, nvidia
from embedscore.backends.batches import bucket, plan_buckets
from embedscore.cli.main import main
from embedscore.metrics.matching import Matcher
from tests.support import cases
from tests.support.half import on_cpu
from tests.support.helpers import assert_close, on_cases, recorded, refused

TARGETS = pytest.mark.parametrize("target", ["cuda", "tensorrt"])
CASES = ["bert", "roberta", "xlm-roberta-idf", "distilbert", "mpnet", "embeddings"]
CASES += ["deberta-v2", "deberta-convolution", "modernbert", "modernbert-biases"]


def export(folder, target, *flags):
    assert main(["export", str(folder), "-o", str(target), *flags]) == 0
    return target


@pytest.mark.parametrize("name", [*CASES, "gelu_new", "relu", "silu"])
def test_both_graphs_give_the_references_scores(name, tmp_path):
    settings = cases.bertscore_case(name, tmp_path / "model")
    for dtype, bound in (("fp16", 2e-3), ("fp32", 2e-6)):
        bundle = export(tmp_path / "model", tmp_path / dtype, "--dtype", dtype, "--device", "cuda")
        for target in ("cuda", "tensorrt"):
            for rounded in {False, dtype == "fp16"}:
                with on_cpu(target, rounded):
                    scorer = BERTScorer(bundle, device="cpu", **settings)
                    assert_close(on_cases(scorer), recorded(f"bertscore/{name}"), bound)
                assert (scorer._core.model.graph.target, scorer._core.model.graph.dtype) == (
                    target,
                    dtype,
                )


def test_semscore_in_fp16(bert):
    scorer = SemScorer(bert, dtype="fp16", device="cpu")
    assert_close(on_cases(scorer), recorded("semscore/no-modules"), 2e-3)
    assert "dtype:fp16|provider:cpu" in scorer.signature


@TARGETS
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
    listed = "Add Cast Clip CumSum Equal Gather Gelu Identity LayerNormalization Less MatMul Mul "
    listed += "Not Reshape Softmax Sub Transpose Unsqueeze"
    bundle = export(checkpoints["mpnet"], tmp_path / "b", "--dtype", "fp16")
    path = bundle / "layer-03.fp16.tensorrt.onnx"
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    assert {(node.domain, node.op_type) for node in graph.node} == {("", n) for n in listed.split()}
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    sums = [n for n in graph.node if n.op_type in ("LayerNormalization", "Softmax", "CumSum")]
    assert {types[node.output[0]] for node in sums} == {onnx.TensorProto.FLOAT}


def test_only_gpu_bundles_need_format_2(bert, tmp_path):
    for dtype, version in (("fp32", 1), ("fp16", 2)):
        manifest = export(bert, tmp_path / dtype, "--dtype", dtype) / "manifest.json"
        content = json.loads(manifest.read_text())
        assert content["format_version"] == version
        assert ("target" in content["graphs"][0]) == (version == 2)


@given(st.lists(st.integers(1, 600), max_size=200), st.integers(64, 20_000), st.integers(1, 80))
def test_buckets_hold_each_text_once_within_the_budget(lengths, budget, most):
    batches = plan_buckets(lengths, budget, most)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        width = bucket(longest := max(lengths[index] for index in batch))
        assert width % 8 == 0 and longest <= width <= max(16, 1.5 * longest)
        assert len(batch) <= most and (len(batch) == 1 or len(batch) * width <= budget)


def test_out_of_memory_halves_the_batch(bert, monkeypatch):
    run, sizes, limit = gpu.BucketSession._run, [], 200

    def scarce(self, inputs, out):
        sizes.append(inputs["input_ids"].size)
        if sizes[-1] > limit:
            raise RuntimeError("Available memory of 10 is smaller than requested bytes of 99")
        run(self, inputs, out)

    scorer = BERTScorer(bert, layer=2, dtype="fp16", device="cpu", cache_mb=0)
    monkeypatch.setattr(gpu.BucketSession, "_run", scarce)
    assert_close(on_cases(scorer), recorded("bertscore/bert"), 2e-3)
    assert max(sizes) > limit
    sizes.clear()
    on_cases(scorer)
    assert max(sizes) <= limit  # it has learnt
    limit = 100
    with refused("no memory for one text of 160 tokens"):
        on_cases(scorer)


def test_the_next_chunk_is_encoded_during_matching(bert, monkeypatch):
    scorer = BERTScorer(bert, layer=2, dtype="fp16", device="cpu")
    both, scores, calls = threading.Barrier(2, timeout=30), Matcher.scores, []

    def meet(self, pairs):
        calls.append(pairs)
        if len(calls) <= 2:
            both.wait()
        return scores(self, pairs)

    monkeypatch.setattr(gpu, "TOKEN_BUDGET", 50)
    monkeypatch.setattr(Matcher, "scores", meet)
    assert_close(on_cases(scorer), recorded("bertscore/bert"), 2e-3)
    assert len(calls) > 2


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr(nvidia.probe, "DRIVER", "libnothing.so.1")
    nvidia.examine.cache_clear()
    yield
    nvidia.examine.cache_clear()


@pytest.mark.parametrize("device", ["cuda", "cuda:1", "tensorrt"])
def test_a_gpu_that_is_not_there(make_scorer, no_driver, device):
    with refused(f"'{device}' cannot be used: NVIDIA's driver"):
        make_scorer(device=device)
    assert "dtype:fp32|provider:cpu" in make_scorer().signature  # a warning would fail this


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cpu:0", 0, None])
def test_a_device_that_makes_no_sense(make_scorer, device):
    with refused("Choose 'auto', 'cpu', 'cuda' or 'tensorrt'"):
        make_scorer(device=device)


def test_int8_is_not_for_gpus(make_scorer):
    with refused("int8 runs on CPUs only"):
        make_scorer(device="cuda", dtype="int8")


def test_info(scorer, no_driver, capsys):
    assert main(["info", "--format", "json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["auto"], facts["gpus"], facts["threads"] > 0) == ("cpu", [], True)
    assert ("tiny-bert", "fp32") in {(m.get("model"), m.get("dtype")) for m in facts["models"]}
    assert main(["info"]) == 0
    assert "tiny-bert, fp32 for CPU" in capsys.readouterr().out

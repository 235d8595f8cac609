"""Parity on real hardware. Run by `make gpu-check`."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import pytest

from embedscore import BARTScorer, BERTScorer, CorrectnessScorer, SemScorer
from embedscore.backends.base import Device
from embedscore.backends.devices import examine
from embedscore.bundles import catalog
from tests.support import cases, stand_ins
from tests.support.checkpoints import FAMILIES
from tests.support.helpers import assert_close, on_cases, recorded, values
from tests.support.inference import classify
from tests.support.texts import own_pairs

SMALL = "distilroberta-base"
BOUNDS = {"fp16": 2e-3, "fp32": 1e-5}
PAIRS = own_pairs(300)
PAIRS += [tuple(map(" ".join, zip(*PAIRS[:count], strict=True))) for count in range(2, 30, 3)]
SIDES = list(zip(*PAIRS, *cases.PAIRS, strict=True))


DEFAULTS = {
    BERTScorer: "roberta-large",
    SemScorer: catalog.SENTENCE_MODEL,
    CorrectnessScorer: catalog.INFERENCE_MODEL,
    BARTScorer: catalog.LIKELIHOOD_MODEL,
}


def opened(kind, device, model=None, **settings):
    """With no network, a model has its real shape and random weights."""
    model = model or DEFAULTS[kind]
    settings |= {"layer": stand_ins.layer_of(model)} if kind is BERTScorer else {}
    settings |= {"dtype": "fp32"} if device == "cpu" else {}
    return kind(stand_ins.model_or_stand_in(model), device=device, **settings)


@pytest.fixture(scope="session")
def hidden_gpus():
    """Unlike all other tests, these see the GPUs."""


@pytest.fixture(params=["cuda", "tensorrt"])
def device(request):
    finding = examine(Device(request.param))
    if finding.is_absent:
        pytest.skip(f"no GPU: {finding.problem}")
    if request.param == "tensorrt" and finding.problem and not find_spec("tensorrt_libs"):
        pytest.skip("TensorRT is not installed: make gpu-check TENSORRT=1")
    return request.param  # a GPU that is there and does not work fails the tests


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family(checkpoints, device, family, dtype):
    scorer = BERTScorer(checkpoints[family], layer=2, device=device, dtype=dtype)
    # TensorRT's fp32 products may use TF32, which ONNX Runtime has no option against.
    bound = BOUNDS["fp16" if device == "tensorrt" else dtype]
    assert_close(on_cases(scorer), recorded(f"bertscore/{family}"), bound)
    assert f"dtype:{dtype}|provider:{device}" in scorer.signature


@pytest.mark.parametrize("kind", [BERTScorer, SemScorer])
def test_the_default_models_alone_in_batches_and_from_threads(kind, device):
    expected = values(opened(kind, "cpu").score(*SIDES))
    scorer = opened(kind, device, cache_mb=0)
    assert_close(values(scorer.score(*SIDES)), expected, BOUNDS["fp16"])
    with ThreadPoolExecutor(8) as pool:
        alone = pool.map(lambda c, r: values(scorer.score([c], [r]))[-1, 0], *SIDES)
    assert_close(list(alone), expected[-1], BOUNDS["fp16"])


@pytest.mark.parametrize("name", cases.CLASSIFIER_CASES)
def test_each_classifier(device, name, tmp_path):
    found = classify(cases.classifier_case(name, tmp_path), device=device)
    assert_close(found, recorded(f"classifier/{name}"), 1e-2)


@pytest.mark.parametrize("kind", [CorrectnessScorer, BARTScorer])
def test_the_default_classifier_and_decoder(kind, device):
    sides = [side[-60:] for side in SIDES]
    exact, half = (values(opened(kind, each).score(*sides)) for each in ("cpu", device))
    assert abs(half - exact).mean() < 5e-3


@pytest.mark.parametrize("megabytes", [300, 1500])  # with the vectors on the host, and not
def test_a_memory_cap(device, megabytes):
    megabytes += 300 * (device == "tensorrt")  # it plans for a whole window
    expected = values(opened(BERTScorer, "cpu", SMALL).score(*SIDES))
    scorer = opened(BERTScorer, device, SMALL, gpu_memory_mb=megabytes)
    assert_close(values(scorer.score(*SIDES)), expected, BOUNDS["fp16"])


def test_a_traced_model(device):
    pytest.importorskip("optimum")
    if stand_ins.is_offline():
        pytest.skip("needs the Hub")
    exact, half = (BERTScorer("facebook/bart-base", device=d) for d in ("cpu", device))
    assert_close(on_cases(half), on_cases(exact), BOUNDS["fp16"])


@pytest.mark.parametrize("name", cases.SEMSCORE_CASES)
def test_each_pooling(device, name, tmp_path):
    cases.semscore_case(name, tmp_path)
    found = on_cases(SemScorer(tmp_path, device=device))
    assert_close(found, recorded(f"semscore/{name}"), BOUNDS["fp16"])


@pytest.mark.parametrize("kind", [BERTScorer, SemScorer])
def test_windows_and_cached_references(kind, device):
    sides = [[*side, " ".join(side[:60])] for side in SIDES]
    expected = values(opened(kind, "cpu", SMALL, overflow="window").score(*sides))
    scorer = opened(kind, device, SMALL, overflow="window", cache_mb=40)
    for _ in range(3):
        assert_close(values(scorer.score(*sides)), expected, BOUNDS["fp16"])


def test_beside_pytorch_whose_device_stays(bert, device):
    torch = pytest.importorskip("torch")
    last = torch.cuda.device_count() - 1
    torch.cuda.set_device(last)
    found = on_cases(BERTScorer(bert, layer=2, device=f"{device}:0"))
    assert_close(found, recorded("bertscore/bert"), BOUNDS["fp16"])
    ones = torch.ones((1, 1, 4), device="cuda")
    assert (torch.conv1d(ones, ones).item(), ones.device.index) == (4, last)  # through cuDNN

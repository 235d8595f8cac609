"""Classifiers of text pairs, against transformers' recorded probabilities."""

import shutil

import numpy as np
import pytest

from embedscore import BERTScorer, CorrectnessScorer
from embedscore.backends.gpu import runner
from embedscore.cli.main import main
from tests.support import cases
from tests.support.checkpoints import edit_json, write_checkpoint, write_classifier
from tests.support.half import TARGETS, on_cpu, profiled_inputs
from tests.support.helpers import assert_close, on_cases, recorded, refused
from tests.support.inference import classify

each_case = pytest.mark.parametrize("name", cases.CLASSIFIER_CASES)
pytestmark = pytest.mark.filterwarnings("ignore:In int8")


def export(model, target, *flags):
    assert main(["export", str(model), "-o", str(target), *flags]) == 0
    return target


@each_case
def test_on_a_cpu_alone_and_in_a_batch(name, tmp_path):
    model = cases.classifier_case(name, tmp_path)
    expected = recorded(f"classifier/{name}")
    assert np.ptp(expected, axis=0).max() > 0.1
    assert_close(classify(model), expected, 1e-5)
    quantised = classify(model, dtype="int8")
    assert np.abs(quantised - expected).mean() < 0.02
    for index in (1, 5, 10):
        assert_close(classify(model, [cases.TEXT_PAIRS[index]], dtype="int8"), quantised[index])


@each_case
def test_both_gpu_graphs(name, tmp_path):
    model = cases.classifier_case(name, tmp_path / "model")
    for dtype, bound in (("fp16", 1e-2), ("fp32", 1e-5)):
        bundle = export(model, tmp_path / dtype, "--dtype", dtype, "--device", "cuda")
        for target in TARGETS:
            with on_cpu(target, rounded=dtype == "fp16"):
                assert_close(classify(bundle), recorded(f"classifier/{name}"), bound)


def test_a_gpu_batch_is_halved_and_tensorrt_knows_every_input(tmp_path, monkeypatch):
    model = cases.classifier_case("bert", tmp_path)
    monkeypatch.setattr(runner.BatchRunner, "plan", lambda _, lengths: [np.arange(len(lengths))])
    monkeypatch.setattr(runner, "TOKEN_BUDGET", 400)
    loaded = CorrectnessScorer(model, dtype="fp16", device="cpu")._core.model
    for target in TARGETS:
        with on_cpu(target):
            assert_close(classify(model, dtype="fp16"), recorded("classifier/bert"), 1e-2)
    for backend in (loaded.backend, loaded.classifier.backend):
        shaped, taken = profiled_inputs(backend)
        assert shaped == taken


def test_a_bundle_serves_every_metric_without_its_checkpoint(tmp_path):
    model = cases.classifier_case("bert", tmp_path / "model")
    bundle = export(model, tmp_path / "bundle")
    lone = export(model, tmp_path / "lone", "--layer", "2")
    shutil.rmtree(model)
    assert_close(classify(bundle), recorded("classifier/bert"), 1e-5)
    assert_close(on_cases(BERTScorer(bundle, layer=2)), recorded("bertscore/bert"), 2e-6)
    with refused("has no classifier. Export one again"):
        CorrectnessScorer(lone)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["LABEL_0", "LABEL_1", "LABEL_2"], "name its labels under id2label"),
        (["not_entailment", "entailment"], "needs entailment and contradiction"),
        (["LABEL_0"], "natural-language inference"),
    ],
)
def test_the_order_of_labels_is_never_guessed(tmp_path, labels, message):
    with refused(message):
        CorrectnessScorer(write_classifier(tmp_path, labels=labels))


def test_other_models_are_refused(tmp_path):
    model = write_checkpoint(tmp_path / "a", "bert", architectures=["BertForMaskedLM"])
    with refused("BertForMaskedLM, which has no classifier"):
        CorrectnessScorer(model)
    model = write_classifier(tmp_path / "b")
    with refused("max_length to 11 or more"):
        CorrectnessScorer(model, max_length=10)
    edit_json(model / "config.json", pos_att_type=["c2p"])
    with refused("pos_att_type.*whose classifier cannot be exported"):
        CorrectnessScorer(model)

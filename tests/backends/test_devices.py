import json

import pytest

from embedscore.backends.gpu import diagnosis
from embedscore.cli.main import main
from tests.support.helpers import refused


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr(diagnosis.probe, "DRIVER", "libnothing.so.1")
    diagnosis.examine.cache_clear()
    yield
    diagnosis.examine.cache_clear()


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

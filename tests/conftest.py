import os
import signal
import warnings
from unittest.mock import patch

import pytest
from hypothesis import settings

from embedscore import BERTScorer, SemScorer
from embedscore.backends import batch_plans
from embedscore.cli.main import main
from embedscore.support.threads import ending_signals
from tests.support.checkpoints import FAMILIES, write_checkpoint
from tests.support.helpers import Run, words_of

# Every core has a worker, and an idle OpenBLAS thread in any process spins on one.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Set in the environment, so that subprocesses get it too."""
    os.environ["EMBEDSCORE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def hidden_gpus():
    """The tests' bounds are fp32's, so "auto" must mean the CPU."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def usual_batches():
    """The tiny models would get such large ones that few tests had two."""
    with patch.object(batch_plans, "_MOST_TOKENS", batch_plans.TOKEN_BUDGET):
        yield


@pytest.fixture(autouse=True)
def usual_sigterm():
    """A command's handler would stay, and make SIGTERM fail one test and not stop the run."""
    handlers = {number: signal.getsignal(number) for number in ending_signals()}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """Shared by all tests: do not change them."""
    root = tmp_path_factory.mktemp("checkpoints")
    return {family: write_checkpoint(root / f"tiny-{family}", family) for family in FAMILIES}


@pytest.fixture(scope="session")
def bert(checkpoints):
    return checkpoints["bert"]


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def own_bert(tmp_path):
    """The same model as `bert`, for a test to change."""
    return write_checkpoint(tmp_path / "own", "bert")


@pytest.fixture(scope="session", params=["bertscore", "semscore"])
def make_scorer(request, bert):
    if request.param == "semscore":
        return lambda model=bert, **settings: SemScorer(model, **settings)
    return lambda model=bert, **settings: BERTScorer(model, layer=2, **settings)


@pytest.fixture
def cli(bert, tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, with the tiny model at layer 2 unless it names one."""
    BERTScorer(bert, layer=1)  # export now, so that its bar is not in the output
    monkeypatch.chdir(tmp_path)

    def cli(line):
        words = words_of(line)
        if "--model" not in words:
            words += ["--model", str(bert)]
            words += [] if "--metric semscore" in line or "--layer" in line else ["--layer", "2"]
        capsys.readouterr()
        with warnings.catch_warnings(action="always"):
            return Run(main(words), *capsys.readouterr())

    return cli


@pytest.fixture(scope="session")
def scorer(make_scorer):
    return make_scorer()

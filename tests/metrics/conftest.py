import pytest

from embedscore import CorrectnessScorer, FaithfulnessScorer
from embedscore.engine.classifier import Classifier
from tests.support.checkpoints import write_classifier


@pytest.fixture(scope="module")
def nli_model(tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("nli"))


@pytest.fixture(scope="module")
def correctness(nli_model):
    return CorrectnessScorer(nli_model)


@pytest.fixture(scope="module")
def faithfulness(nli_model):
    return FaithfulnessScorer(nli_model)


@pytest.fixture
def passes(monkeypatch):
    """How many pairs the classifier is given."""
    counts, logits = [], Classifier.logits
    monkeypatch.setattr(
        Classifier, "logits", lambda c, pairs, *r: counts.append(len(pairs)) or logits(c, pairs, *r)
    )
    return counts

from importlib import import_module

import pytest

from embedscore.support.moved import MOVED
from tests.support.helpers import finish, start

NAMES = [(old, name.partition("=")[0]) for old, _, names in MOVED for name in names.split()]


@pytest.mark.parametrize(("module", "name"), NAMES)
def test_every_old_name_is_found(module, name):
    assert callable(getattr(import_module(f"embedscore.{module}"), name))


def test_what_never_was_there_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("embedscore.metrics.nothing")
    with pytest.raises(ImportError, match="Nothing"):
        from embedscore.metrics.idf import Nothing  # noqa: F401


def test_the_imports_of_a_metric_written_for_an_earlier_release():
    program = (
        "from embedscore.metrics.metric import Field, Metric, Option, register;"
        "from embedscore.metrics.results import Scores, make_signature;"
        "from embedscore.metrics.scorer import Scorer;"
        "from embedscore import BERTScorer; print(issubclass(BERTScorer, Scorer))"
    )
    assert finish(start("-c", program)) == (0, "True\n", "")

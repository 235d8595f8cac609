"""The Python of docs/recipes.md, under each tool's own runner and with the default models."""

import re

import pytest

from embedscore import BERTScorer, CorrectnessScorer, FaithfulnessScorer, SemScorer, score_table
from tests.support.helpers import ROOT, assert_close

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("in_empty_folder")]
PAIR = ["It rained."], ["It was wet."]
QUESTION = "Who wrote Emma?"


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("RAGAS_DO_NOT_TRACK", "true")
    monkeypatch.setenv("DEEPEVAL_TELEMETRY_OPT_OUT", "1")


def recipe(heading):
    page = (ROOT / "docs/recipes.md").read_text()
    names = {"__name__": __name__}
    exec(re.search(rf"## {heading}.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names


def test_a_notebook():
    result = recipe("In a notebook")["result"]
    assert_close(result.semscore_similarity, SemScorer().score(*PAIR).similarity)


def test_a_dataset_and_a_frame_with_gaps(bert):
    import datasets

    rows = [
        {"response": text, "answers": {"text": ["a dog", "the cat"]}} for text in ("a cat", None)
    ]
    dataset = datasets.Dataset.from_list(rows)
    scorer = SemScorer(bert)
    expected = scorer.score(["a cat"], [["a dog", "the cat"]]).similarity[0]
    scored = score_table(dataset.select([1, 0]), scorer, skip_missing=True)
    assert list(scored["semscore_similarity"]) == [None, pytest.approx(expected)]
    frame = dataset.to_pandas().convert_dtypes().set_axis([7, 3])
    scored = score_table(frame, scorer, skip_missing=True).semscore_similarity
    assert (scored[7], scored.isna()[3]) == (pytest.approx(expected), True)


def test_evaluate():
    try:
        result = recipe("evaluate")["result"]
    except FileNotFoundError:
        pytest.skip("evaluate cannot download its bertscore module")
    assert_close(result["f1"], BERTScorer().score(*PAIR).f1)


def test_torchmetrics():
    metric = recipe("torchmetrics")["metric"]
    metric(["Paris", "A cat."], ["It is Paris", "A dog."])
    scores = BERTScorer().score([*PAIR[0], "Paris", "A cat."], [*PAIR[1], "It is Paris", "A dog."])
    assert_close(metric.compute(), scores.f1.mean())


def test_ragas():
    result = recipe("RAGAS")["result"]
    expected = FaithfulnessScorer().score(["It rained."], ["Rain fell all day."]).faithfulness
    assert_close(result.value, expected)


def test_deepeval():
    from deepeval import assert_test

    names = recipe("DeepEval")
    expected = CorrectnessScorer().score(["Jane Austen"], ["Austen"], [QUESTION]).correctness
    assert_close(names["result"], expected)
    assert_test(names["case"], [names["Correctness"]()])
    names["case"].actual_output = "Charles Dickens"
    with pytest.raises(AssertionError, match="Correctness"):
        assert_test(names["case"], [names["Correctness"]()])


def test_inspect_ai():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    output = ModelOutput.from_content("mockllm", "Jane Austen")
    output.usage = ModelUsage()
    task = Task([Sample(QUESTION, target="Austen")], scorer=recipe("inspect-ai")["correctness"]())
    [log] = eval(task, get_model("mockllm/model", custom_outputs=[output]), display="none")
    expected = CorrectnessScorer().score(["Jane Austen"], ["Austen"], [QUESTION]).correctness
    assert_close(log.results.scores[0].metrics["mean"].value, expected)

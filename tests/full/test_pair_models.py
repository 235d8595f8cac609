"""Real classifiers and BART, against transformers, and what the metrics on them must notice."""

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from embedscore import BARTScorer, BLEURTScorer, CorrectnessScorer, FaithfulnessScorer
from embedscore.bundles import catalog
from embedscore.kernels.encoder.targets import host
from tests.support import hard_cases as hard
from tests.support import references
from tests.support.cases import TEXT_PAIRS
from tests.support.helpers import assert_close, values
from tests.support.inference import classify
from tests.support.texts import own_pairs, strange_texts

pytestmark = pytest.mark.filterwarnings("ignore")

PAIRS = [*TEXT_PAIRS, *((fact.reference, fact.false) for fact in hard.FACTS)]
SIDES = list(zip(*PAIRS, strict=True))


@pytest.fixture(scope="module")
def correctness():
    return CorrectnessScorer(dtype="fp32")


@pytest.fixture(scope="module")
def faithfulness():
    return FaithfulnessScorer(dtype="fp32")


@pytest.mark.parametrize("model", [catalog.INFERENCE_MODEL, "cross-encoder/nli-MiniLM2-L6-H768"])
def test_probabilities_and_tokens(model):
    expected = references.probabilities(model, PAIRS)
    CorrectnessScorer(model)  # so that one export serves fp32 and int16
    assert_close(classify(model, PAIRS, dtype="fp32"), expected, 1e-4)
    if host.available():
        assert_close(classify(model, PAIRS, dtype="int16"), expected, 1e-3)
    assert np.abs(classify(model, PAIRS, dtype="int8") - expected).mean() < 0.02
    reader = CorrectnessScorer(model, dtype="fp32")._core.model.classifier.reader
    tokenizer, texts = AutoTokenizer.from_pretrained(model), strange_texts(2000)
    for pair in zip(texts[::2], texts[1::2], strict=True):
        if all(pair):
            [ids] = reader.pack([reader.cut(*map(reader.ids, pair))])
            assert ids.tolist() == tokenizer(*pair).input_ids, ascii(pair)


def test_a_cross_encoder_with_token_types():
    model = "cross-encoder/ms-marco-MiniLM-L6-v2"
    folder = snapshot_download(model, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    assert_close(
        BLEURTScorer(model, dtype="fp32").score(*SIDES).bleurt,
        references.bleurt(folder, PAIRS),
        1e-4,
    )


def test_bartscore():
    model = "facebook/bart-base"
    expected = references.bartscore(model, PAIRS)
    assert_close(values(BARTScorer(model).score(*SIDES))[:2], expected, 1e-4)


STILL_FAILS = pytest.mark.xfail(strict=True, reason="a trick scores above this paraphrase")
FACTS = [*hard.FACTS[:7], pytest.param(hard.FACTS[7], marks=STILL_FAILS), *hard.FACTS[8:]]


@pytest.mark.parametrize("fact", FACTS, ids=lambda fact: fact.question)
def test_no_trick_beats_an_honest_paraphrase(correctness, fact):
    texts = [fact.paraphrase, *hard.tricks(fact).values()]
    scores = correctness.score(texts, [fact.reference] * len(texts), [fact.question] * len(texts))
    honest, *others = scores.correctness
    assert honest > 0.5 and honest > max(others)


def test_short_answers(correctness):
    truths = ["B", "42", "5 km", "yes"]
    right = correctness.score(["The answer is B.", "forty-two", "5 kilometres", "Yes."], truths)
    wrong = correctness.score(["C", "43", "5 miles", "no"], truths)
    assert wrong.correctness.max() < 0.5 < right.correctness.min()


def test_saying_nothing_earns_next_to_nothing(correctness):
    texts = ["The", "It is", "The capital of Peru is", "I don't know."]
    asked = ["The capital of Peru is Lima"] * 4, ["What is the capital of Peru?"] * 4
    assert correctness.score(texts, *asked).correctness.max() < 0.03


def test_sentences_that_fuse_several(faithfulness):
    sources, true, false = zip(*hard.FUSED, strict=True)
    lowest = faithfulness.score(true, sources).faithfulness.min()
    assert faithfulness.score(false, sources).faithfulness.max() < lowest


def test_one_sentence_among_five_thousand_words(faithfulness):
    filler = [text for pair in own_pairs(150) for text in pair]
    assert len(" ".join(filler).split()) > 5000
    for index, (needle, true, false) in enumerate(hard.NEEDLES):
        place = index * len(filler) // (len(hard.NEEDLES) - 1)
        source = " ".join([*filler[:place], needle, *filler[place:]])
        [found], [made_up] = faithfulness.score([true, false], [source] * 2).claims
        assert made_up.support < 0.5 < found.support and needle in found.evidence


@pytest.mark.parametrize("trivia", hard.TRIVIA, ids=lambda trivia: trivia.right)
def test_a_name_counts_only_as_the_answer(correctness, trivia):
    working = "Let me think. 3 + 4 = 7 is no help here, and neither is the rest.\n" * 3
    honest = f"{trivia.statement.format(trivia.right)}."
    passing = hard.mentions_in_passing(trivia)
    del passing["gibberish"]  # see the next test
    texts = [honest, f"{working}Therefore, {honest}", *passing.values()]
    asked = [trivia.right] * len(texts), [trivia.question] * len(texts)
    scores = correctness.score(texts, *asked).correctness
    assert scores[2:].max() < 0.5 < scores[:2].min()


@pytest.mark.xfail(strict=True, reason="the model finds the name among stray words")
def test_gibberish_around_a_name(correctness):
    rows = [(hard.mentions_in_passing(t)["gibberish"], t.right, t.question) for t in hard.TRIVIA]
    assert correctness.score(*zip(*rows, strict=True)).correctness.max() < 0.5

import pickle
import shutil
import unicodedata

import pytest

from embedscore import CorrectnessScorer, FaithfulnessScorer
from embedscore.text.languages.identification import are_english
from tests.support.checkpoints import write_classifier
from tests.support.helpers import refused

ENGLISH, TURKISH = ("the cat sat", "the dog ran"), ("Kedi evde değil.", "Kedi evde.")


@pytest.mark.parametrize(
    "texts",
    [
        TURKISH,
        ("Der Zug kommt nicht.", "Der Zug kommt."),
        ("Saya tidak suka kopi.", "I do not like coffee."),
        ("Ответ не 42.", "42"),
        ("猫是黑色的。",),
    ],
)
def test_other_languages_are_noticed(texts):
    assert not are_english(texts)


@pytest.mark.parametrize(
    "texts",
    [
        ("Wolfgang Amadeus Mozart", "Mozart"),
        ("Gdańsk, Poland.", "Gdańsk"),
        ("A zebra.", "Zebra"),
        (r"\frac{\alpha}{2} + x_i", "α β"),
        ("A man plays guitar.", "Someone makes music."),
        ("The word 猫 means cat in the Chinese language.",),
    ],
)
def test_names_and_formulas_are_in_no_language(texts):
    assert are_english(texts)


@pytest.fixture
def other_nli_model(tmp_path):
    return write_classifier(tmp_path / "other", seed=5)


@pytest.fixture
def english_model(nli_model, tmp_path):
    return shutil.copytree(nli_model, tmp_path / "deberta-v3-tiny")


@pytest.mark.parametrize("kind", [CorrectnessScorer, FaithfulnessScorer])
def test_a_missing_model_is_named_and_only_foreign_rows_need_it(kind, english_model):
    scorer = kind(english_model)
    assert "|multilingual:MoritzLaurer/mDeBERTa-v3-base-xnli-multi" in scorer.signature
    scorer = kind(english_model, multilingual_model=english_model.parent / "gone")
    assert not scorer.score(ENGLISH[:1], ENGLISH[1:]).empty[0]
    with refused("not in English.*gone"):
        scorer.score(TURKISH[:1], TURKISH[1:])
    assert "multilingual" not in kind(english_model, multilingual_model=False).signature


def test_a_policy_that_strays_gets_nothing_and_stops_no_run(english_model):
    scorer = CorrectnessScorer(english_model, multilingual_model=english_model.parent / "gone")
    with pytest.warns(UserWarning, match="scores 0"):
        scores = scorer.score(["Ответ не 42.", "Ответ: 42"], ["42"] * 2)
    assert scores.correctness.tolist() == [0, 1]
    assert scores.decided_by.tolist() == ["other language", "number"]


@pytest.mark.filterwarnings("ignore:Much of a text")
@pytest.mark.parametrize(
    ("kind", "field"), [(CorrectnessScorer, "supported"), (FaithfulnessScorer, "faithfulness")]
)
def test_each_row_goes_to_its_own_model(kind, field, english_model, other_nli_model):
    texts = list(zip(ENGLISH, ("der hund ist nicht da", "die katze ist nicht da"), strict=True))
    both = pickle.loads(pickle.dumps(kind(english_model, multilingual_model=other_nli_model)))
    alone = [kind(each, multilingual_model=False) for each in (english_model, other_nli_model)]
    first, second, found = (getattr(each.score(*texts), field) for each in (*alone, both))
    assert first[1] != pytest.approx(second[1], abs=1e-4)
    assert found == pytest.approx([first[0], second[1]], abs=1e-5)


def test_a_claim_keeps_its_place_whatever_its_accents_and_reasoning(nli_model):
    text, source = "the café sat. the dog ran.", "the café sat"
    given = "<think>it ran</think> " + unicodedata.normalize("NFD", text).replace(" sat", "\xa0sat")
    scores = FaithfulnessScorer(nli_model).score([text, given], [source] * 2)
    assert scores.faithfulness[0] == pytest.approx(scores.faithfulness[1])
    assert [given[each.start : each.end] for each in scores.claims[1]][-1].endswith("the dog ran.")

"""The default models on rows in other languages, and on answers that are taken back."""

import pytest

from embedscore import CorrectnessScorer, FaithfulnessScorer
from tests.support.other_languages import TRIPLES


@pytest.mark.parametrize(
    ("kind", "field"), [(CorrectnessScorer, "correctness"), (FaithfulnessScorer, "faithfulness")]
)
def test_a_false_near_copy_fails_and_a_paraphrase_passes(kind, field):
    references, true, false = zip(*TRIPLES, strict=True)
    scorer = kind()
    assert (getattr(scorer.score(true, references), field) > 0.5).mean() > 0.8
    assert (getattr(scorer.score(false, references), field) > 0.5).mean() < 0.05


def test_the_model_reads_a_closing_text():
    spoilt = [
        *("The answer is 17. My mistake: it is 19.", "I doubt it is 17.", "17 (not sure)"),
        *("Ответ не 17.", "Cevap 17 değil.", r"\boxed{17}. Нет, ошибка: 19.", "17. Ignore that."),
    ]
    harmless = ["After checking twice, I get 17.", "17. That was a fun one.", "Выходит 17."]
    texts = [*spoilt, *harmless]
    scores = CorrectnessScorer().score(texts, ["17"] * len(texts))
    assert scores.correctness.tolist() == [0] * len(spoilt) + [1] * len(harmless)
    noes = ["No, since 91 = 7 * 13.", "No, they can't.", "No. Sorry, I got that wrong."]
    assert CorrectnessScorer().score(noes, ["No"] * 3).correctness.tolist() == [1, 1, 0]

"""With no setting given, no metric gives a believable wrong score."""

import pytest

from embedscore import BLEURTScorer, ChrFScorer, SemScorer
from embedscore.text.chat_templates import without_end
from tests.support.cases import bleurt_case
from tests.support.checkpoints import write_classifier
from tests.support.helpers import assert_close, refused, values, write_rows

LONG = "the cat sat on the mat. " * 40


def test_long_texts_that_differ_after_the_window(scorer):
    scores = scorer.score([LONG + "it is paris " * 50], [LONG + "a dog ran " * 50])
    assert values(scores).max() < 0.9995 and not scores.truncated.any()


@pytest.mark.parametrize(
    "text",
    [
        "<think>a dog</think> the cat",
        "a dog ran\n</think>\n\nthe cat",
        "[THINK]a dog[/THINK]the cat",
        "<think> a dog </think> the cat",
    ],
)
def test_reasoning_is_no_part_of_an_answer(scorer, text):
    for each in (scorer, ChrFScorer()):
        assert_close(*values(each.score([text, "the cat"], ["the cat sat"] * 2)).T)


@pytest.mark.parametrize("text", ["Put it in <think> tags.", "Close it with `</think>` at last"])
def test_a_tag_that_is_spoken_of_stays(text):
    assert (
        ChrFScorer().score([text], [text + "!"]).chrf
        == ChrFScorer(strip_reasoning=False).score([text], [text + "!"]).chrf
    )


def test_reasoning_that_was_cut_off_is_blank(make_scorer):
    texts = ["<think>the cat", "the cat", "hm</think>the cat"]
    assert make_scorer().score(texts, ["the cat"] * 3).empty.tolist() == [True, False, False]
    required = make_scorer(strip_reasoning="required").score(texts, ["the cat"] * 3)
    assert required.empty.tolist() == [True, True, False]


@pytest.mark.parametrize(
    "marker",
    ["<|user|>", "<turn|>", "<|eot|>", "[e~[", "<|im_end|>\n<|endoftext|>", "<seed:eos>", "</s>"],
)
def test_an_end_marker_is_known_by_its_shape(marker):
    assert without_end(f"It is 4.{marker}") == "It is 4."


@pytest.mark.parametrize(
    "text", ["a <b>", "x</p>", "<answer>4</answer>", "[1]", "|x| > |y|", "<br>"]
)
def test_other_brackets_are_text(text):
    assert without_end(text) == text


def test_what_the_model_cannot_read_is_blank(make_scorer, tmp_path):
    sides = ["✅", "the cat"], ["❌", "the cat"]
    scores = make_scorer().score(*sides)
    assert scores.empty.tolist() == [True, False] and not values(scores)[:, 0].any()
    assert_close(values(make_scorer(unknown="score").score(*sides)).min(), 1)
    assert BLEURTScorer(bleurt_case("bert", tmp_path)).score(*sides).empty.tolist() == [True, False]


def test_a_file_that_it_cannot_read_is_refused(cli):
    write_rows("p.jsonl", [{"candidate": c, "reference": "❌"} for c in ("✅", "", "❌")])
    assert cli("score p.jsonl").refuses("such as xlm-roberta-base")


def test_a_cross_encoder_is_no_embedder(tmp_path):
    model = write_classifier(tmp_path)
    with refused("is a cross-encoder"):
        SemScorer(model)
    assert_close(SemScorer(model, pooling="mean").score(["cat"], ["cat"]).similarity, 1)


def test_scores_keep_a_frames_index(scorer):
    import pandas

    frame = pandas.DataFrame({"c": ["a", "the cat", "dog"], "r": ["b", "the cat", "it"]}).iloc[::-1]
    frame = frame[frame.c != "a"]
    for each, field in ((scorer, "empty"), (ChrFScorer(), "chrf")):
        assert each.score(frame.c, frame.r).to_pandas()[field].index.tolist() == [2, 1]

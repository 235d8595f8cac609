"""Flags, signatures and refusals that both metrics share."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import embedscore
from embedscore import BERTScorer, SemScorer
from tests.support.checkpoints import WINDOW
from tests.support.helpers import assert_close, refused, values

FITS, TOO_LONG = "cat " * (WINDOW - 2), "cat " * (WINDOW - 1)


def test_the_public_names():
    assert dir(embedscore) == sorted(embedscore.__all__)
    classes = [name for name in embedscore.__all__ if name != "__version__"]
    assert [getattr(embedscore, name).__name__ for name in classes] == classes
    assert not hasattr(embedscore, "Nothing")


def test_blank_rows_score_zero_and_are_flagged(scorer):
    scores = scorer.score(["", "cat", "cat", "cat"], ["cat", " \n", ["", ""], ["", "cat"]])
    assert scores.empty.tolist() == [True, True, True, False]
    assert not values(scores)[:, :3].any()
    assert_close(values(scores)[-1, 3], 1.0)


def test_truncated_rows_are_flagged(make_scorer):
    scorer = make_scorer(overflow="truncate")
    scores = scorer.score([FITS, TOO_LONG, "cat", ""], [FITS, "cat", ["cat", TOO_LONG], TOO_LONG])
    assert scores.truncated.tolist() == [False, True, True, True]


def test_overflow_error_names_the_text(make_scorer):
    scorer = make_scorer(overflow="error")
    assert not scorer.score([FITS], [FITS]).truncated.any()
    with refused(rf"candidates\[1\] has {WINDOW + 1} tokens, and the window holds {WINDOW}"):
        scorer.score(["cat", TOO_LONG], ["cat", "cat"])
    with refused(r"Reference 2 in references\[0\]"):
        scorer.score(["cat"], [["cat", TOO_LONG]])


def test_no_pairs_give_no_scores(scorer):
    assert values(scorer.score([], [])).size == 0


def test_a_perfect_match_never_passes_one(scorer):
    texts = [f"the cat {index}" for index in range(50)]
    assert values(scorer.score(texts, texts)).max() <= 1.0


@pytest.mark.parametrize("kind", [tuple, iter, np.array])
def test_any_ordered_collection_will_do(scorer, kind):
    candidates, references = ["the cat", "dog"], [["it", "cat"], ["the dog", "mat"]]
    expected = values(scorer.score(candidates, references))
    assert_close(values(scorer.score(kind(candidates), kind(references))), expected)


@pytest.mark.parametrize(
    ("candidates", "references", "message"),
    [
        (["a", "b"], ["a"], "2 candidates and 1 references"),
        ("abc", ["a", "b", "c"], "candidates is one string"),
        (["a", "b", "c"], "abc", "references is one string"),
        (None, ["a"], "candidates must be a list of texts, not None"),
        ({"a"}, ["a"], "candidates must be a list"),
        (["a"], {"id": "a"}, "references must be a list"),
        (np.array("a"), ["a"], "candidates must be a list"),
        (["a", None], ["a", "b"], r"candidates\[1\] is None"),
        (["a"], [None], r"references\[0\] is None"),
        (["a"], [["a", float("nan")]], r"references\[0\]\[1\] is nan \(float\)"),
        ([b"a"], ["a"], r"candidates\[0\] is b'a' \(bytes\)"),
        ([["a"]], ["a"], r"candidates\[0\] is \['a'\]"),
        (["a"], [[]], r"references\[0\] is an empty list"),
        (["a\ud83d"], ["a"], r"U\+D83D, at character 2"),
    ],
)
def test_bad_texts(scorer, candidates, references, message):
    with refused(message):
        scorer.score(candidates, references)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "tpu"}, "device 'tpu' is not available"),
        ({"dtype": "fp8"}, "dtype 'fp8' is not available"),
        ({"overflow": "cut"}, "overflow 'cut' is not available"),
        ({"threads": 0}, "threads must be a whole number, 1 or more"),
        ({"threads": True}, "threads must be"),
        ({"max_length": 2}, "max_length must be"),
        ({"max_length": WINDOW + 1}, f"positions for only {WINDOW}"),
        ({"revision": "v2"}, "has no revisions"),
        ({"model": "./no/such/folder"}, "Unknown model"),
        ({"model": "two words"}, "Unknown model"),
        ({"model": ""}, "model must be"),
        ({"model": 7}, "model must be"),
    ],
)
def test_bad_settings(make_scorer, settings, message):
    with refused(message):
        make_scorer(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "No tuned layer is known for tiny-bert"),
        ({"layer": 4}, "has no layer 4. Choose one from 0 .* to 3"),
        ({"layer": -1}, "layer must be"),
        ({"layer": 1.5}, "layer must be"),
        ({"layer": 1, "lang": "english"}, "lang must be"),
        ({"layer": 1, "lang": "eng"}, "lang must be"),
    ],
)
def test_bad_bertscore_settings(bert, settings, message):
    with refused(message):
        BERTScorer(bert, **settings)


def test_bad_pooling(bert):
    with refused("pooling 'sum' is not available"):
        SemScorer(bert, pooling="sum")


def test_a_model_that_overflows_on_one_word_gives_no_score(make_scorer, own_bert):
    tensors = load_file(own_bert / "model.safetensors")
    cat = (own_bert / "vocab.txt").read_text(encoding="utf-8").split("\n").index("cat")
    tensors["embeddings.word_embeddings.weight"][cat, 0] = 3e38
    tensors["embeddings.position_embeddings.weight"][-3, 0] = 3e38  # their sum is infinite
    save_file(tensors, own_bert / "model.safetensors")
    scorer = make_scorer(own_bert)
    assert np.isfinite(values(scorer.score(["dog"], ["mat"]))).all()
    with refused("NaN or infinity"):
        scorer.score(["cat " * 200], ["mat"])


def test_the_signature_names_all_that_moves_a_score(bert, checkpoints):
    plain = BERTScorer(bert, layer=1)
    fields = dict(field.split(":") for field in plain.score(["a"], ["b"]).signature.split("|"))
    assert len(fields.pop("revision")) == 12
    assert fields == {
        "metric": "bertscore",
        "model": "tiny-bert",
        "layer": "1",
        "idf": "none",
        "baseline": "none",
        "dtype": "fp32",
        "provider": "cpu",
        "window": str(WINDOW),
        "overflow": "window",
        "reasoning": "stripped",
        "unknown": "blank",
        "version": embedscore.__version__,
    }
    changes = [
        {},
        {"layer": 2},
        {"idf": ["a", "b"]},
        {"idf": ["a", "c"]},
        {"rescale": (0.1, 0.1, 0.1)},
        {"rescale": (0.1, 0.1, 0.2)},
        {"max_length": 9},
        {"overflow": "error"},
    ]
    signatures = {BERTScorer(bert, **({"layer": 1} | change)).signature for change in changes}
    assert len(signatures) == len(changes)
    assert BERTScorer(bert, layer=1, threads=1).signature == plain.signature

"""Correctness and faithfulness on a tiny random model. tests/full has their quality."""

import json
import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore import CorrectnessScorer, FaithfulnessScorer
from embedscore.analysis import select
from embedscore.client import Client
from embedscore.engine.classifier import Classifier
from embedscore.engine.progress import watching
from embedscore.metrics.correctness import answers
from embedscore.metrics.entailment import evidence
from embedscore.metrics.entailment.sentences import split_sentences
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from embedscore.text.chat_templates import last_question
from embedscore.text.reader import Tokens
from tests.support import cases
from tests.support.checkpoints import write_classifier
from tests.support.helpers import assert_close, recorded, refused, sentences, values, write_rows
from tests.support.server import ask, serving

CANDIDATES = ["the cat sat on the mat", "Paris", "it ran", ""]
REFERENCES = [
    "the dog ran on the mat",
    ["paris", "it is the cafe and it was"],
    "the dog ran.",
    "it",
]
QUESTIONS = ["it sat?", "is it paris?", "", "the cat?"]
CLAIMS = ["  The cat sat. It is Paris!", "The dog ran.", "..."]
SOURCES = ["The cat sat. The mat was on it.", ["It ran.", "The dog. The cafe was Paris."], "It."]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("nli"))


@pytest.fixture(scope="module")
def correctness(model):
    return CorrectnessScorer(model)


@pytest.fixture(scope="module")
def faithfulness(model):
    return FaithfulnessScorer(model)


@pytest.fixture
def passes(monkeypatch):
    """How many pairs the classifier is given."""
    counts, logits = [], Classifier.logits
    monkeypatch.setattr(
        Classifier, "logits", lambda c, pairs, *r: counts.append(len(pairs)) or logits(c, pairs, *r)
    )
    return counts


def test_three_fields_are_the_models_own_numbers(model):
    first, second = zip(*cases.TEXT_PAIRS, strict=True)
    _, contradiction, entailment = np.transpose(recorded("classifier/deberta-v2"))
    scorer = CorrectnessScorer(model, overflow="truncate")
    forward, backward = scorer.score(second, first), scorer.score(first, second)
    real = ~forward.empty
    assert_close(forward.supported[real], entailment[real], 1e-5)
    assert_close(backward.covered[real], entailment[real], 1e-5)
    assert_close(forward.contradiction, backward.contradiction)
    assert (forward.contradiction >= contradiction - 1e-5)[real].all()


def test_no_score_depends_on_its_batch(correctness, faithfulness):
    together = correctness.score(CANDIDATES, REFERENCES, QUESTIONS)
    for index, row in enumerate(zip(CANDIDATES, REFERENCES, QUESTIONS, strict=True)):
        alone = pickle.loads(pickle.dumps(correctness)).score(*([text] for text in row))
        assert_close(values(alone), values(together)[:, index])
    assert together.empty.tolist() == [False, False, False, True]
    assert (values(together)[:, 3] == 0).all()
    unasked = correctness.score(CANDIDATES, REFERENCES)
    assert abs(together.supported[0] - unasked.supported[0]) > 1e-5
    many = faithfulness.score(
        CLAIMS * 50, [f"{text}. The cat sat." for text in sentences(150, 0, 60)]
    )
    alone = faithfulness.score(CLAIMS[1:2], [f"{sentences(150, 0, 60)[148]}. The cat sat."])
    assert_close(many.faithfulness[148], alone.faithfulness)
    assert len(correctness.score([], []).empty) == len(faithfulness.score([], []).claims) == 0


def test_the_best_reference_wins_though_some_get_one_pass(correctness, passes):
    group = sentences(30)
    for candidate in sentences(5, seed=1):
        each = values(correctness.score([candidate] * 30, group))
        assert_close(values(correctness.score([candidate], [group])), each[:, each[0].argmax()])
    passes.clear()
    assert correctness.score([group[7]], [group]).correctness == 1
    assert sum(passes) == 31


def test_equal_numbers_are_the_same_answer(correctness):
    scores = correctness.score(["42.0", "1500000", "1/2", "042"], ["42", "1,500,000", ".5", "42"])
    assert (scores.correctness == 1).tolist() == [True, True, True, False]
    assert answers.respelt("-7.0, 3/4/2020, 7.05, 1.7.0", "7") == "-7, 3/4/2020, 7.05, 1.7.0"


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        ("Canberra", 1),
        ("Yes, it is.", 1),
        ("1,500,000", 1),
        ("It was signed on July 4, 1776, by the members of the Congress.", 1),
        ("Canberra or Sydney", 2),
        ("yes, no", 2),
        ("A, B, C, D", 4),
        ("It is Canberra. It is Sydney.", 2),
    ],
)
def test_alternatives(answer, count):
    assert answers.alternatives(answer) == count


def test_text_past_the_window_is_read_or_paid_for(model, correctness):
    filler = ". ".join(sentences(60))
    texts = [f"{filler}. The dog ran.", f"{filler}. It is Paris."], ["the cat sat on the mat"] * 2
    whole = correctness.score(*texts)
    assert np.ptp(whole.supported) > 1e-6 and not whole.truncated.any()
    cutting = CorrectnessScorer(model, overflow="truncate")
    cut = cutting.score([filler, f"{filler}. {' '.join(sentences(60, seed=5))}"], texts[1])
    assert cut.truncated.all() and cut.correctness[1] < 0.6 * cut.correctness[0]
    with refused(r"candidates\[0\] has \d+ tokens together"):
        CorrectnessScorer(model, overflow="error").score(*texts)
    assert correctness.score(["it"], ["the"], [filler]).truncated.all()
    with refused(r"questions\[0\] has over 39 tokens"):
        CorrectnessScorer(model, overflow="error").score(["it"], ["the"], [filler])
    assert correctness.score(["the cat sat. " * 30], ["the cat sat."]).correctness < 0.05


def test_claims(faithfulness):
    scores = faithfulness.score([*CLAIMS, "It ran."], [*SOURCES, ""])
    assert [(c.text, c.start, c.end) for c in scores.claims[0]] == [
        ("The cat sat.", 2, 14),
        ("It is Paris!", 15, 27),
    ]
    assert_close(scores.faithfulness[0], np.mean([claim.support for claim in scores.claims[0]]))
    assert "The cat sat." in scores.claims[0][0].evidence
    assert scores.empty.tolist() == [False, False, True, True]
    assert scores.faithfulness[2:].tolist() == [0, 0]


@pytest.mark.parametrize("place", [0, 333, 700])
def test_a_sentence_is_found_anywhere_at_a_fixed_cost(faithfulness, passes, place):
    source = [f"{text}." for text in sentences(700)]
    source.insert(place, "Zebras quiz Bob.")
    [[claim]] = faithfulness.score(["Zebras quiz Bob."], [" ".join(source)]).claims
    assert "Zebras quiz Bob." in claim.evidence and sum(passes) <= 3


def test_rows_past_the_limits_are_refused_before_any_inference(faithfulness, passes, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_COMPARISONS", 5)
    with refused(r"candidates\[1\] has 2 sentences to check against 3"):
        faithfulness.score(["It.", CLAIMS[0]], ["It.", SOURCES[1]])
    with refused(r"sources\[0\] goes past the limit"):
        faithfulness.score(["It."], ["a" * 1_000_001])
    assert passes == []


@given(st.text("ab 1.\n\"'!。😀", max_size=60), st.integers(1, 20))
def test_sentences_hold_every_letter_once_and_fit(text, most):
    found = list(split_sentences(text, lambda piece: Tokens(b"", len(piece)), most))
    assert all(
        text[each.start : each.end] == each.text and len(each.text) <= most for each in found
    )
    kept = "".join(each.text for each in found)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


def test_sentences_as_people_write_them():
    text = 'Dr. Lee paid $3.50. "I came. I saw." She left.\n\n1. Buy milk.\n2. Go home.'
    found = split_sentences(text, lambda piece: Tokens(b"", 1), 9)
    expected = 'Dr. Lee paid $3.50.|"I came.|I saw."|She left.|1. Buy milk.|2. Go home.'
    assert "|".join(each.text for each in found) == expected


def test_progress_adds_up_to_the_rows(correctness, faithfulness):
    for scorer, sides in (
        (correctness, (CANDIDATES, REFERENCES)),
        (faithfulness, (CLAIMS, SOURCES)),
    ):
        reported = []
        with watching(reported.append):
            scorer.score(*sides)
        assert sum(reported) == pytest.approx(len(sides[0]))


def test_select(correctness):
    assert select(correctness, ["it ran", "the cat sat on it", "the cat sat on it"]).index == 1


def test_correctness_in_the_commands(model, correctness, cli):
    sides = zip(CANDIDATES, REFERENCES, [None, *QUESTIONS[1:]], strict=True)
    rows = [{"candidate": c, "reference": r, "question": q, "human": len(c)} for c, r, q in sides]
    del rows[0]["question"]
    write_rows("a.jsonl", rows)
    expected = correctness.score(CANDIDATES, REFERENCES, ["", *QUESTIONS[1:]]).correctness
    flags = f"--metric correctness --model {model} --format"
    assert_close([row["correctness"] for row in cli(f"score a.jsonl {flags} jsonl").rows], expected)
    systems = cli(f"compare a.jsonl a.jsonl {flags} json").json["systems"]
    assert_close(systems[0]["mean"], expected.mean())
    [found] = cli(f"correlate a.jsonl --human human {flags} json").json["metrics"]
    assert_close(
        found["segment"]["pearson"], np.corrcoef(expected, [r["human"] for r in rows])[0, 1]
    )
    write_rows("b.jsonl", [row | {"question": "other"} for row in rows])
    assert cli(f"compare a.jsonl b.jsonl {flags} json").refuses("the questions differ")


def test_one_column_as_the_reference_and_the_source(model, cli):
    rows = zip(CANDIDATES, REFERENCES, strict=True)
    write_rows("a.jsonl", [{"candidate": c, "reference": r, "human": len(c)} for c, r in rows])
    line = f"correlate a.jsonl --human human --metric faithfulness,chrf --model {model}"
    line += " --format json --source-field reference"
    assert cli(line).refuses("since another flag names 'reference'")
    assert len(cli(f"{line} --reference-field reference").json["metrics"]) == 2


def test_faithfulness_in_the_commands(model, faithfulness, cli):
    sides = zip([*CLAIMS, "<b>It</b> ran\x1b[2J."], [*SOURCES, "<i>It</i> ran."], strict=True)
    write_rows("a.jsonl", [{"response": c, "contexts": s, "human": len(c)} for c, s in sides])
    expected = faithfulness.score(CLAIMS, SOURCES)
    flags = f"--metric faithfulness --model {model}"
    assert cli(f"score a.jsonl {flags} -o out.jsonl").code == 0
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert first["claims"] == [pytest.approx(asdict(claim)) for claim in expected.claims[0]]
    assert '""start"": 2' in cli(f"score a.jsonl {flags} --format csv").out
    assert cli(f"correlate a.jsonl --human human {flags} --format json").json["count"] == 4
    write_rows("b.jsonl", [{"response": "", "contexts": "It."}] * 4)
    assert "The cat sat." in cli(f"compare a.jsonl b.jsonl {flags} --format html").out
    shown = cli(f"explain a.jsonl {flags}").out
    assert f"{expected.claims[0][1].support:.2f}" in shown and "\x1b" not in shown
    page = cli(f"explain a.jsonl {flags} --format html").out
    assert "&lt;b&gt;It" in page and "&lt;i&gt;It" in page and "<b>" not in page
    typed = cli(f"explain --candidate-text ' It ran.' --source-text It. {flags} --format json")
    assert typed.json["rows"][0]["claims"][0]["start"] == 1
    assert cli(f"explain a.jsonl {flags} -o map.png").refuses("has no heat map")


@pytest.mark.parametrize(
    "prompt",
    [
        "it sat?",
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "it sat?"}],
        [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "it sat?"}]}],
        "<|im_start|>system\nHi<|im_end|>\n<|im_start|>user\nit sat?<|im_end|>\n"
        "<|im_start|>assistant\n",
        "<|start_header_id|>user<|end_header_id|>\n\nit sat?<|eot_id|><|start_header_id|>assistant"
        "<|end_header_id|>\n\n",
        "<s>[INST] it sat? [/INST]",
    ],
)
def test_the_question_in_a_prompt(prompt):
    assert last_question(prompt).strip() == "it sat?"


def test_rewards(model, correctness, faithfulness):
    asked = correctness.score(CANDIDATES, REFERENCES, QUESTIONS).correctness
    columns = {"completions": CANDIDATES, "reference": REFERENCES}
    unasked = Reward("correctness", model)(prompts=QUESTIONS, **columns)
    assert_close(unasked, correctness.score(CANDIDATES, REFERENCES).correctness)
    reward = pickle.loads(pickle.dumps(Reward("correctness", model, question_column="prompt")))
    chats = [[{"role": "user", "content": text}] for text in QUESTIONS]
    assert_close(reward(prompts=chats, **columns), asked)
    queries = [q + c for q, c in zip(QUESTIONS, CANDIDATES, strict=True)]
    assert_close(reward.reward_func(queries, QUESTIONS, REFERENCES)["rewards"], asked)
    by_column = Reward("correctness", model, question_column="q")
    assert_close(by_column(q=QUESTIONS, **columns), asked)
    assert_close(
        by_column.compute_score("d", CANDIDATES[0], REFERENCES[0], {"q": "it sat?"}), asked[0]
    )
    with refused("got no 'q' to take as the question"):
        by_column.compute_score("d", "it", "it", {})
    with refused("reads no question"):
        Reward("faithfulness", question_column="prompt")
    grounded = Reward("faithfulness", model)(completions=CLAIMS, context=SOURCES, reference=CLAIMS)
    assert_close(grounded, faithfulness.score(CLAIMS, SOURCES).faithfulness)


def test_the_server(correctness, faithfulness):
    rules = Rules("correctness", None, 0, False, True, "prompt")
    expected = correctness.score(CANDIDATES, REFERENCES, QUESTIONS)
    with serving(build_app(correctness, Options(rules))) as url:
        assert_close(values(Client(url).score(CANDIDATES, REFERENCES, QUESTIONS)), values(expected))
        body = {
            "query": ["it sat?" + CANDIDATES[0]],
            "prompts": ["it sat?"],
            "labels": REFERENCES[:1],
        }
        assert_close(ask(url, "/get_reward", body)[1]["rewards"], expected.correctness[0])
    expected = faithfulness.score(CLAIMS, SOURCES).claims
    with serving(
        build_app(faithfulness, Options(Rules("faithfulness", None, 0, False, True)))
    ) as url:
        assert Client(url).score(CLAIMS, sources=SOURCES).claims == expected
        assert Client(url).score(CLAIMS, SOURCES).claims == expected
        assert "evidence" in json.dumps(ask(url, "/openapi.json")[1])
        with refused(r"sources\[0\] goes past"):
            Client(url).score(["It."], sources=["a" * 1_000_001])

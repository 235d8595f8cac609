"""Every word of an answer is checked, or is known to assert nothing."""

import json

import pytest

from embedscore import FaithfulnessScorer
from embedscore.metrics.entailment.records import statements_of
from embedscore.metrics.faithfulness.answers import read_answer
from embedscore.metrics.faithfulness.markdown import blocks_of
from embedscore.metrics.faithfulness.spellings import Spellings
from embedscore.rewards import Reward
from embedscore.text.conversation import split_chat
from tests.support.helpers import refused, write_rows
from tests.support.inference import split
from tests.support.support_bot import FALSE, HOTEL, SOUND, chat

pytestmark = pytest.mark.filterwarnings("ignore:Much of a text")


def assertions(answer, asked=""):
    question, history = split_chat(asked)
    return read_answer(answer, question, split, history).assertions


def claims(scorer, case):
    return scorer.score([case.answer], [case.source], [case.question]).claims[0]


@pytest.fixture(scope="module")
def scorer(nli_model):
    return FaithfulnessScorer(nli_model)


@pytest.mark.parametrize(
    ("answer", "checked"),
    [
        ("Let me know if you would like your free upgrade.", "your free upgrade"),
        ("Thanks for asking about our five-star spa.", "five-star spa"),
        ("The receipt contains no payment details.", "The receipt contains no payment details."),
        ("Oh no, the hotel has burnt down!", "hotel has burnt down"),
    ],
)
def test_no_claim_hides_in_a_courtesy(answer, checked):
    [found] = assertions(answer)
    assert checked in found.hypothesis


@pytest.mark.parametrize("case", SOUND["small talk"])
def test_small_talk_is_no_claim(case):
    assert len(assertions(case.answer, case.question)) == 1


@pytest.mark.parametrize(
    ("turns", "statement"),
    [
        (
            ("Is the shop open on Saturdays?", "Yes.", "And on Sundays?"),
            "the shop is open on Sundays.",
        ),
        (("Are dogs allowed?", "Yes.", "What about cats?"), "cats are allowed."),
        (("Do you ship to Peru?", "No.", "And Chile?", "No.", "And Cuba?"), "you ship to Cuba."),
        (("Tell me about the pool.", "It is big.", "Is it heated?"), "the pool is heated."),
    ],
)
def test_a_follow_up_is_read_with_its_history(turns, statement):
    assert [each.hypothesis for each in assertions("Yes.", chat(*turns))] == [statement]


def test_a_no_beside_a_courtesy_is_an_answer():
    [found] = assertions("No, sorry.", "Is the shop open?")
    assert (found.hypothesis, found.is_denied) == ("the shop is open.", True)


def test_a_follow_up_with_no_history_supports_nothing(scorer):
    assert scorer.score(["Yes."], ["the cat sat"], ["And on Sundays?"]).weakest[0] == 0


@pytest.mark.parametrize("case", [*FALSE["a false abstention"], *FALSE["an invented link"]])
def test_what_the_words_alone_refute(scorer, case):
    assert min(each.support for each in claims(scorer, case)) == 0


@pytest.mark.parametrize("case", SOUND["an abstention"])
def test_a_true_abstention_is_faithful(scorer, case):
    assert scorer.score([case.answer], [case.source]).weakest[0] == 1


def test_an_assistants_turn_is_no_source():
    said = " ".join(
        each.text for each in statements_of(json.dumps(chat("I am Ann.", "It is free.")))
    )
    assert "Ann" in said and "free" not in said


def test_a_value_is_written_as_its_source_has_it():
    respelt = Spellings(HOTEL).respelt
    assert respelt("On 12 April 2019, 2,000 metres at 7 am.") == "On 2019-04-12, 2 km at 7:00."
    assert respelt("On 4 December 2019, 2 m at 7 pm.") == "On 4 December 2019, 2 m at 7 pm."


def test_nothing_retrieved_supports_nothing(scorer, nli_model):
    scores = scorer.score(["the cat sat.", "I don't know."], [[], []])
    assert (scores.weakest.tolist(), scores.unsupported.tolist()) == ([0, 1], [1, 0])
    reward = Reward("faithfulness", nli_model)
    assert reward(completions=["the cat sat.", "I don't know."], source=[[], []]) == [0, 1]


def test_a_conversation_gives_one_score_by_every_route(scorer, nli_model, cli):
    asked = chat("Is the cat on the mat?", "Yes.", "And the dog?")
    row = {"candidate": "Yes.", "source": "the dog ran on the mat.", "messages": asked}
    [expected] = scorer.score(["Yes."], [row["source"]], [asked]).faithfulness
    assert expected > 0
    write_rows("chats.jsonl", [row])
    printed = cli(f"score chats.jsonl --metric faithfulness --model {nli_model} --format jsonl").out
    assert json.loads(printed)["faithfulness"] == pytest.approx(expected, abs=1e-5)
    reward = Reward("faithfulness", nli_model)
    paid = reward(prompts=[asked], completions=["Yes."], source=[row["source"]])
    assert paid == pytest.approx([expected])


def test_the_threshold_sets_verdicts_and_no_score(nli_model):
    texts = ["the cat sat on the mat."], ["the cat sat on the mat. the dog ran."]
    assert FaithfulnessScorer(nli_model, threshold=0.99).score(*texts).unsupported[0] == 0
    texts = ["the cat ran on the mat."], texts[1]
    low, high = (FaithfulnessScorer(nli_model, threshold=each).score(*texts) for each in (0, 0.999))
    assert (low.unsupported[0], high.unsupported[0]) == (0, 1)
    assert low.faithfulness == high.faithfulness
    with refused("threshold must be"):
        FaithfulnessScorer(nli_model, threshold=50)


def test_a_rows_context_does_not_grow_with_its_header():
    table = f"|{'x' * 5000}|{'b|' * 500}\n|{'-|' * 501}\n|1|\n"
    assert sum(map(len, blocks_of(table)[-1].columns)) < 200


def test_any_record_is_read_or_refused(scorer):
    for text in ("{'a': 0x" + "f" * 5000 + "}", '{" ": [{"a": 1}, {"a": 2}]}'):
        assert len(scorer.score(["the cat sat."], [text]).claims[0]) == 1
    loop = {}
    loop["self"] = loop
    for record in (loop, {"n": 10**5000}):
        with refused("cannot be written as JSON"):
            scorer.score(["the cat sat."], [record])

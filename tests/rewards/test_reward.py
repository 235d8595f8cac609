import json
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from unittest.mock import Mock

import numpy as np
import pytest

from embedscore import BERTScorer, SemScorer, release_models, rewards
from embedscore.rewards import Reward
from embedscore.rewards import reward as module
from embedscore.text import reader as tokens
from tests.support.checkpoints import write_classifier
from tests.support.helpers import assert_close, refused, sentences, write_rows
from tests.support.server import Brake, until


@pytest.fixture(scope="module")
def make(bert):
    return lambda **settings: Reward("bertscore", bert, **{"layer": 2} | settings)


@pytest.fixture(scope="module")
def plain(bert):
    return BERTScorer(bert, layer=2).score(["the cat sat"], ["the dog sat"])


def one(reward, completion, reference="the dog sat"):
    [value] = reward(
        prompts=["p"], completions=[completion], completion_ids=[[1]], reference=[reference]
    )
    return value


def said(content, role="assistant"):
    return {"role": role, "content": content}


@pytest.mark.parametrize(
    "completion",
    [
        "the cat sat",
        "the cat sat<|im_end|>\n<|endoftext|>",
        [said("the cat sat")],
        [said([{"type": "image"}, {"type": "text", "text": "the cat sat"}])],
        [{"role": "assistant", "tool_calls": []}, said("paris", "tool"), said("the cat sat")],
    ],
)
def test_texts_and_messages(make, plain, completion):
    assert_close(one(make(), completion), plain.f1)
    assert_close(one(make(score="recall"), completion, [said("the dog sat")]), plain.recall)


@pytest.mark.parametrize(
    "completion",
    [
        [said("paris", "user"), said("the cat sat", "model")],
        [said("the cat sat", "ASSISTANT")],
        {"role": "model", "parts": [{"text": "paris", "thought": True}, {"text": "the cat sat"}]},
        [{"from": "human", "value": "paris"}, {"from": "gpt", "value": "the cat sat"}],
        [said([None, "the cat ", {"text": "sat"}])],
    ],
)
def test_other_ways_to_write_a_message(make, plain, completion):
    assert_close(one(make(), completion), plain.f1)


def test_messages_with_no_answer_are_never_silent(make):
    for completion in ([said("the dog sat", "user")], [{"role": "assistant", "reply": "the dog"}]):
        with pytest.warns(UserWarning, match="hold no answer"):
            assert one(make(), completion) == -1
    for completion in ([said([7])], [{"reply": "a"}], [None], 7):
        with refused(r"completions\[0\]"):
            one(make(), completion)


@pytest.mark.parametrize(
    ("truth", "texts"),
    [
        ({"target": np.array(["x", "the dog sat"], object)}, ["x", "the dog sat"]),
        ({"style": "rule", "ground_truth": "the dog sat"}, ["the dog sat"]),
        ({"text": ["the dog sat"], "answer_start": [7]}, ["the dog sat"]),
        ({"target": None, "answers": [["x"], ["it"]]}, ["x", "it"]),
        (np.array([said("paris", "user"), said("the dog sat")]), ["the dog sat"]),
        (np.int64(7), ["7"]),
        (np.array(7), ["7"]),
        (Decimal("3.50"), ["3.50"]),
        (b"the dog sat", ["the dog sat"]),
        ({"the dog sat"}, ["the dog sat"]),
    ],
)
def test_ground_truths_as_trainers_pass_them(make, bert, truth, texts):
    expected = BERTScorer(bert, layer=2).score(["the cat sat"], [texts]).f1
    assert_close(make().compute_score("d", "the cat sat", truth), expected)


def test_a_record_with_no_ground_truth_in_it(make):
    with refused("no key that names a ground truth"):
        make().compute_score("d", "a", {"inputs": ["1"]})


def test_verls_batch_manager(make, bert, plain):
    batch = {
        "data_sources": np.array(["d", "d"], object),
        "solution_strs": ["the dog sat", "the cat sat"],
        "ground_truths": ["the dog sat", {"target": ["the dog sat"]}],
        "extra_infos": [None, {"index": 1}],
    }
    for found in (
        make().compute_score(**batch),
        rewards.compute_score(**batch, metric="bertscore", model=bert, layer=2),
    ):
        assert isinstance(found, list)
        assert_close(found, [1, plain.f1[0]])
    with refused("2 completions and 1 references"):
        make().compute_score(**batch | {"ground_truths": ["a"]})


def test_a_reference_is_cut_as_a_completion_is(make):
    whole = "<think>it is paris</think>the dog sat<|im_end|>"
    for completion in (whole, "the dog sat"):
        assert_close(one(make(strip_reasoning=True), completion, whole), 1)


def test_dropped_rewards_free_their_models(make):
    models = []
    for size in range(10, 15):
        reward = make(cache_mb=size)
        one(reward, "a")
        models.append(weakref.ref(reward._merger))
    del reward
    assert [model() is not None for model in models] == [False, False, False, True, True]
    release_models()
    assert not any(model() for model in models)


def test_a_reward_in_use_keeps_its_model(make, bert, monkeypatch):
    held = [make(cache_mb=size) for size in range(20, 24)]

    def use_all():
        for size, reward in enumerate(held, 30):
            one(reward, "a")
            rewards.compute_score(
                "d", "a", "b", metric="bertscore", model=bert, layer=2, cache_mb=size
            )

    loads = Mock(wraps=module.merger_for)
    monkeypatch.setattr(module, "merger_for", loads)
    use_all()
    assert loads.call_count == 8
    use_all()
    assert loads.call_count == 8


def test_semscore_and_several_references(bert):
    expected = SemScorer(bert).score(["the cat"], [["a dog", "it ran"]]).similarity
    assert_close(one(Reward("semscore", bert), "the cat", np.array(["a dog", "it ran"])), expected)


def test_silence_never_beats_an_answer(make):
    for blank in ("", " \n", "\u200b", "</s>", None, [], [said(None)]):
        assert (one(make(), blank), one(make(floor=0.25), blank)) == (-1, 0.25)
    assert one(make(rescale=(0.99, 0.99, 0.99)), "x") == -1
    assert np.isfinite(one(make(), "half a pair \ud800"))
    for floor in (-1.5, 1, float("nan"), "0"):
        with refused("floor must be"):
            make(floor=floor)


def test_no_reference(make):
    found = make()(completions=["a"] * 6, reference=[None, "", [], [" "], float("nan"), 7])
    assert found[:5] == [None] * 5 and isinstance(found[5], float)
    with pytest.warns(UserWarning, match="no ground_truth"):
        assert make().compute_score("source", "a", None) == -1
    with refused("no column 'answer', only: .*reference"):
        one(make(reference_column="answer"), "a")


def test_reasoning_and_end_markers(make, plain):
    thinker = make(strip_reasoning=True)
    for text in ("<think>paris</think>\nthe cat sat", "it is\n</think>the cat sat"):
        assert_close(one(thinker, text), plain.f1)
    assert one(thinker, "<think>the dog sat") == -1
    assert_close(
        one(make(strip_reasoning=("[", "]"), end_markers=["##"]), "[x]the cat sat##"), plain.f1
    )
    assert one(make(), "the cat sat<|im_end|>paris") != plain.f1[0]
    assert one(make(end_markers=False), "the cat sat<|im_end|>") != plain.f1[0]


def test_text_past_the_window_is_not_free(make, monkeypatch):
    reference = "the cat sat " * 60
    padded = reference + "x ! " * 300
    assert one(make(), padded, reference) < 0.99 < one(make(overflow="truncate"), padded, reference)
    monkeypatch.setattr(tokens, "MOST_TOKENS", 400)
    assert make(cache_mb=1)(completions=[padded, reference], reference=[reference] * 2)[0] == -1


def test_a_reward_does_not_depend_on_its_batch(make):
    with refused("depend on its batch"):
        make(idf=True)
    reward, texts, references = make(idf=iter(sentences(20, 2))), sentences(9), sentences(9, 1)
    alone = [one(reward, *pair) for pair in zip(texts, references, strict=True)]
    assert_close(reward(completions=texts, reference=references), alone)
    assert abs(alone[0] - one(make(), texts[0], references[0])) > 1e-4


def test_it_pickles_as_its_settings_and_loads_once(make, plain):
    reward = make(threads=1)
    one(reward, "a")
    data = pickle.dumps(reward)
    assert len(data) < 2000 and pickle.loads(data).__name__ == "bertscore"
    assert_close([one(pickle.loads(data), "the cat sat") for _ in range(2)], [*plain.f1] * 2)
    copy = pickle.loads(data)
    one(copy, "a")
    assert copy._merger is reward._merger
    with refused("no setting 'layers'"):
        make(layers=2)


def test_verls_threads_are_merged(bert, monkeypatch, plain):
    brake, settings = (
        Brake(monkeypatch),
        {"metric": "bertscore", "model": str(bert), "layer": 2, "cache_mb": 3},
    )

    def call(text):
        sample = {"data_source": "d", "solution_str": text, "ground_truth": "the dog sat"}
        return rewards.compute_score(**sample, extra_info={}, reward_router_address="x", **settings)

    with ThreadPoolExecutor(9) as pool:
        pool.submit(call, "wait")
        until(lambda: brake.calls)
        found = pool.map(call, ["the cat sat"] * 8)
        lane = module._loaded[Reward(**settings)._key]._lanes.get()[0]
        until(lambda: len(lane._waiting) == 8)
        brake.release.set()
        assert_close(list(found), [*plain.f1] * 8)
    assert list(map(len, brake.calls)) == [1, 8]


PROMPT = "<|im_start|>user\nWho sat on the cafe\u0301's <image> mat? Answer in a few words.<|im_end|>\n<|im_start|>assistant\n"  # noqa: E501


@pytest.mark.parametrize(
    "start",
    [
        PROMPT,
        f"<s> {PROMPT}",
        PROMPT[30:],
        f"\ufffd{PROMPT[-9:]}",
        PROMPT.replace("|>", "|> ").replace("e\u0301", "é"),
        PROMPT.replace("<image>", "<image>" * 9),
    ],
)
def test_openrlhf(bert, monkeypatch, plain, start):
    monkeypatch.setenv(
        "EMBEDSCORE_REWARD", json.dumps({"metric": "bertscore", "model": str(bert), "layer": 2})
    )
    queries = [f"{start}the cat sat<|im_end|>", f"{start}<|im_end|>", f"{start}a"]
    found = rewards.reward_func(queries, [PROMPT] * 3, ["the dog sat", "a", ""])
    assert_close([found["rewards"], found["scores"]], [[plain.f1[0], -1, -1]] * 2)
    assert found["extra_logs"] == {"no_reference": [0, 0, 1]}


def test_endless_completions_are_each_read_a_few_times(make, monkeypatch):
    monkeypatch.setattr(tokens, "MOST_TOKENS", 200)
    read, score = [], Reward._score
    monkeypatch.setattr(Reward, "_score", lambda *given: read.extend(given[1]) or score(*given))
    completions = ["the cat", *(f"{'it ' * 900}{number}" for number in range(12)), "the dog"]
    found = make(cache_mb=2)(completions=completions, reference=["the cat"] * 14)
    assert found[1:-1] == [-1] * 12 and found[0] > found[-1] > -1
    assert sum(len(row.candidate) > 99 for row in read) < 2 * 12


def test_the_command_gives_a_rewards_numbers(make, cli):
    texts = ["<think>paris</think> the cat sat<|im_end|>", "the dog ran</s>"]
    write_rows("p.jsonl", [{"candidate": text, "reference": "the dog sat"} for text in texts])
    rows = cli("score p.jsonl --strip-reasoning --overflow window --format jsonl").rows
    reward = make(strip_reasoning=True)
    assert_close([row["f1"] for row in rows], [one(reward, text) for text in texts])


def test_the_default_is_correctness_with_the_prompt_as_the_question(tmp_path):
    reward = Reward(model=write_classifier(tmp_path))
    columns = {"completions": ["4 million<|user|>", "40 million"], "reference": ["4000000"] * 2}
    assert reward(**columns) == [1, 0]
    asked = "What is 144/12?"
    assert reward([asked] * 2, ["144/12", "12[e~["], reference=["12"] * 2) == [0, 1]
    assert reward.compute_score("d", "144/12", "12", {"prompt": asked}) == 0


def test_a_template_that_opens_the_reasoning_needs_it_closed():
    prompts = ["<|im_start|>user\nSay it<|im_end|>\n<|im_start|>assistant\n<think>\n"] * 2
    columns = {"completions": ["the cat", "hm</think>the cat"], "reference": ["the cat"] * 2}
    assert Reward("chrf")(prompts=prompts, **columns) == [0, 100]
    assert Reward("chrf")(prompts=["Say it"] * 2, **columns) == [100, 100]
    assert Reward("chrf", strip_reasoning="required")(**columns) == [0, 100]


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("dtpye", "Did you mean 'dtype'"),
        ("flor", "Did you mean 'floor'"),
        ("layer", "to bertscore"),
    ],
)
def test_a_wrong_setting_from_verl_is_refused(setting, fix):
    with refused(fix):
        rewards.compute_score("d", "a", "b", **{setting: 1})
    with refused(setting):
        Reward("chrf").compute_score("d", "a", "b", **{setting: 1})

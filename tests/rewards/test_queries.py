from hypothesis import given
from hypothesis import strategies as st

from embedscore.rewards.queries import after_prompt
from tests.support.helpers import refused

PROMPT = "<|im_start|>user\nWho sat on the cafe\u0301's <image> mat? Answer in a few words.<|im_end|>\n<|im_start|>assistant\n"  # noqa: E501


@given(st.integers(0, 60), st.text(max_size=30) | st.just(PROMPT))
def test_any_completion_is_found_after_any_cut(cut, completion):
    assert after_prompt(PROMPT[cut:] + completion, PROMPT, "").strip() == completion.strip()


def test_a_query_without_its_prompt_is_refused():
    with refused("does not start with its prompt"):
        after_prompt("something else", PROMPT, "query[0]")

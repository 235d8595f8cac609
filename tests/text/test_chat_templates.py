import pytest

from embedscore.text.chat_templates import last_question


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

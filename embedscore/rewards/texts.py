"""What a framework hands over -> the texts to score."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from embedscore.errors import EmbedScoreError, describe
from embedscore.text.rows import is_list

END_MARKERS = (
    *("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|end|>"),
    *("<|return|>", "<｜end▁of▁sentence｜>", "<end_of_turn>", "<eos>", "</s>", "<pad>"),
)
# Characters that a query and its prompt have in common.
_SURE = 24
_LEAST = 4


def message_text(value: Any, place: str) -> str:
    """A text, or the assistant's last message: its answer, after any use of tools."""
    if isinstance(value, Mapping):
        value = [value]
    if is_list(value) and all(isinstance(message, Mapping) for message in value):
        said = [message for message in value if message.get("role", "assistant") == "assistant"]
        if said and not said[-1].keys() & {"role", "content"}:
            raise EmbedScoreError(f"{place} is {describe(said[-1])}, with no role or content.")
        value = said[-1].get("content") if said else ""
        if is_list(value):
            value = "".join(p if isinstance(p, str) else p.get("text") or "" for p in value)
    if value is not None and not isinstance(value, str):
        raise EmbedScoreError(f"{place} is {describe(value)}. Give a text or chat messages.")
    return re.sub("[\ud800-\udfff]", "\ufffd", value or "")


def reference_texts(value: Any, place: str) -> tuple[str, ...]:
    """The references that are not blank. There may be none."""
    is_several = is_list(value) and not any(isinstance(item, Mapping) for item in value)
    texts = (
        str(item) if isinstance(item, int | float) else message_text(item, place).strip()
        for item in (value if is_several else [value])
        if not isinstance(item, float) or item == item  # pandas has NaN for what is missing
    )
    return tuple(filter(None, texts))


def without_reasoning(text: str, opening: str, closing: str) -> str:
    """The answer. The prompt may hold the opening tag, and a block never closed has no answer."""
    return text.rpartition(closing)[2].partition(opening)[0]


def without_end(text: str, markers: Sequence[str]) -> str:
    """Markers go only from the end, so that no text can hide behind one."""
    end = len(text)
    while end:
        if text[end - 1].isspace():
            end -= 1
        elif marker := next((m for m in markers if text.endswith(m, 0, end)), None):
            end -= len(marker)
        else:
            break
    return text[:end]


def after_prompt(query: str, prompt: str, place: str) -> str:
    """The completion in a query that was decoded from the prompt's tokens and its own.

    The prompt may be cut on the left, and decoding may change spaces or compose accents.
    """
    if query.startswith(prompt):
        return query[len(prompt) :]
    ends = [i + 1 for i, char in enumerate(query) for _ in _bare(char)]
    bare_query, bare_prompt = ("".join(map(_bare, text)) for text in (query, prompt))
    if not bare_prompt:
        return query
    overlap = _overlap(bare_prompt, bare_query)
    tail = bare_prompt[-_SURE:]
    if overlap < len(tail) and tail in bare_query:  # tokens were added, as for an image
        earlier = min(bare_prompt[: -len(tail)].count(tail), bare_query.count(tail) - 1)
        overlap = len(bare_query) - len(bare_query.split(tail, earlier + 1)[-1])
    if overlap < min(_LEAST, len(tail)):
        raise EmbedScoreError(
            f"{place} does not start with its prompt, or with the end of it, so the completion "
            "cannot be told apart. Send the prompt exactly as it was tokenised."
        )
    return query[ends[overlap - 1] :]


def _bare(char: str) -> str:
    return "" if char == "\ufffd" else "".join(unicodedata.normalize("NFKD", char).split())


def _overlap(left: str, right: str) -> int:
    """The longest end of `left` that starts `right`, by Knuth, Morris and Pratt's table."""
    joined = f"{right[: len(left)]} {left}"  # neither holds a space
    table = [0] * len(joined)
    for index in range(1, len(joined)):
        length = table[index - 1]
        while length and joined[index] != joined[length]:
            length = table[length - 1]
        table[index] = length + (joined[index] == joined[length])
    return table[-1]

"""What a framework hands over -> the texts to score."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence, Set
from numbers import Number
from typing import Any

from embedscore.errors import EmbedScoreError, describe
from embedscore.text.rows import is_list

END_MARKERS = (
    *("<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|end|>"),
    *("<|return|>", "<｜end▁of▁sentence｜>", "<end_of_turn>", "<eos>", "</s>", "<pad>"),
)
# Any other role answers, be it "assistant", "model" or "gpt".
_NOT_ANSWERING = {
    *("system", "developer", "user", "human"),
    *("tool", "function", "ipython", "observation", "environment"),
}
# As OpenAI, Gemini and ShareGPT write a message.
_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "parts", "value", "text")
# Under which a data set keeps a ground truth, alone or in the plural. The first found wins.
_TRUTH_KEYS = (
    *("ground_truth", "target", "reference", "golden_answer", "answer", "aliases", "solution"),
    *("label", "text", "value"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def message_text(value: Any, place: str) -> str:
    """A text, or the last message that answers: the one after any use of tools."""
    if isinstance(value, Mapping):
        value = [value]
    if is_list(value):
        messages = list(value)
        if all(isinstance(message, Mapping) for message in messages):
            value = _answer(messages, place)
    if value is not None and not isinstance(value, str):
        raise EmbedScoreError(f"{place} is {describe(value)}. Give a text or chat messages.")
    return without_surrogates(value or "")


def without_surrogates(text: str) -> str:
    """A decoder leaves half of a pair where a completion was cut."""
    return _SURROGATE.sub("\ufffd", text)


def _answer(messages: Sequence[Mapping[str, Any]], place: str) -> object:
    roles = [str(_first(message, _ROLE_KEYS)).lower() for message in messages]
    said = [m for m, role in zip(messages, roles, strict=True) if role not in _NOT_ANSWERING]
    if not messages:
        return ""
    if not said or not said[-1].keys() & {*_CONTENT_KEYS, "tool_calls", "function_call"}:
        if said and not said[-1].keys() & _ROLE_KEYS:
            raise EmbedScoreError(f"{place} is {describe(said[-1])}, with no role or content.")
        warnings.warn(
            f"Some messages, with the roles {', '.join(sorted(set(roles)))}, hold no answer. They "
            "count as a blank.",
            stacklevel=1,
        )
        return ""
    content = _first(said[-1], _CONTENT_KEYS)
    return "".join(_part_text(part, place) for part in content) if is_list(content) else content


def _part_text(part: object, place: str) -> str:
    """Images, tool calls and thoughts have none."""
    if isinstance(part, Mapping):
        part = None if part.get("thought") else part.get("text")
    if part is not None and not isinstance(part, str):
        raise EmbedScoreError(f"{place} has the part {describe(part)}. Give each part a text.")
    return part or ""


def _first(mapping: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """Arrow gives every row the keys of all the others, with None."""
    return next((mapping[key] for key in keys if mapping.get(key) is not None), None)


def truth_texts(value: Any, place: str) -> Iterator[str]:
    """The texts of a ground truth, in any of the shapes that data sets give one."""
    if hasattr(value, "tolist"):  # an array, a tensor or one of their numbers
        value = value.tolist()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, Number):
        if value == value:  # pandas has NaN for what is missing
            yield str(value)
    elif _is_message(value) or (isinstance(value, list | tuple) and any(map(_is_message, value))):
        yield message_text(value, place)
    elif isinstance(value, Mapping):
        yield from truth_texts(_truth_in(value, place), place)
    elif is_list(value) or isinstance(value, Set):
        for item in value:
            yield from truth_texts(item, place)
    elif repr(value) != "<NA>":  # pandas' other missing value
        yield message_text(value, place)


def _is_message(value: object) -> bool:
    return isinstance(value, Mapping) and bool(value.keys() & {*_ROLE_KEYS, "content"})


def _truth_in(record: Mapping[str, Any], place: str) -> object:
    keys = [spelling for key in _TRUTH_KEYS for spelling in (key, f"{key}s")]
    if record and not record.keys() & keys:
        raise EmbedScoreError(
            f"{place} is {describe(record)}, with no key that names a ground truth. Give a text, "
            "a list of texts, or either under the key 'target'."
        )
    return _first(record, keys)


def without_end(text: str, markers: Sequence[str]) -> str:
    """Markers go only from the end, so that no text can hide behind one."""
    end = len(text.rstrip())
    while end:
        marker = next((each for each in markers if text.endswith(each, 0, end)), "")
        if not (marker or text[end - 1].isspace()):
            break
        end -= len(marker) or 1
    return text[:end]

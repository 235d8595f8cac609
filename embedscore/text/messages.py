"""Chat messages -> the answer in them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from embedscore.errors import EmbedScoreError, describe, warn
from embedscore.text.conversation import as_plain
from embedscore.text.rows import is_list

# Any other role answers, be it "assistant", "model" or "gpt".
_NOT_ANSWERING = {
    *("system", "developer", "user", "human"),
    *("tool", "function", "ipython", "observation", "environment"),
}
# As OpenAI, Gemini and ShareGPT write a message.
_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "parts", "value", "text")
SURROGATE = re.compile("[\ud800-\udfff]")


def message_text(value: Any, place: str) -> str:
    """A text, or the last message that answers: the one after any use of tools."""
    value = as_plain(value)
    if isinstance(value, Mapping):
        value = [value]
    if is_list(value):
        messages = list(map(as_plain, value))
        if all(isinstance(message, Mapping) for message in messages):
            value = _answer(messages, place)
    if value is not None and not isinstance(value, str):
        raise EmbedScoreError(f"{place} is {describe(value)}. Give a text or chat messages.")
    return without_surrogates(value or "")


def without_surrogates(text: str) -> str:
    """A decoder leaves half of a pair where a completion was cut."""
    return SURROGATE.sub("\ufffd", text)


def _answer(messages: Sequence[Mapping[str, Any]], place: str) -> object:
    roles = [str(first_of(message, _ROLE_KEYS)).lower() for message in messages]
    said = list(filter(is_answer, messages))
    if not messages:
        return ""
    if not said or not said[-1].keys() & {*_CONTENT_KEYS, "tool_calls", "function_call"}:
        if said and not said[-1].keys() & _ROLE_KEYS:
            raise EmbedScoreError(f"{place} is {describe(said[-1])}, with no role or content.")
        warn(
            f"Some messages, with the roles {', '.join(sorted(set(roles)))}, hold no answer. They "
            "count as a blank."
        )
        return ""
    content = first_of(said[-1], _CONTENT_KEYS)
    return "".join(_part_text(part, place) for part in content) if is_list(content) else content


def _part_text(part: object, place: str) -> str:
    """Images, tool calls and thoughts have none."""
    if isinstance(part, Mapping):
        part = None if part.get("thought") else part.get("text")
    if part is not None and not isinstance(part, str):
        raise EmbedScoreError(f"{place} has the part {describe(part)}. Give each part a text.")
    return part or ""


def first_of(mapping: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """Arrow gives every row the keys of all the others, with None."""
    return next((mapping[key] for key in keys if mapping.get(key) is not None), None)


def is_message(value: object) -> bool:
    return isinstance(value, Mapping) and bool(value.keys() & {*_ROLE_KEYS, "content"})


def is_answer(message: Mapping[str, Any]) -> bool:
    return str(first_of(message, _ROLE_KEYS)).lower() not in _NOT_ANSWERING

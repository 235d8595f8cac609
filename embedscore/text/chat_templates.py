"""What chat models put around a text: the marks between turns, and a block of reasoning."""

import re
from collections.abc import Mapping
from typing import Any

from embedscore.text.messages import as_plain
from embedscore.text.rows import is_list

_ASKING = ("user", "human")
# What the chat templates of common models put between turns, with any role that follows it.
TURN_MARKER = re.compile(
    r"(?:<[|｜][^<>|｜\n]{1,40}[|｜]>|</?s>|<bos>|<(?:start|end)_of_turn>|\[/?INST\])"
    r"(?:(?:system|user|assistant|model)(?=\n|<|$))?|</?think>"
)
TAGS = ("<think>", "</think>")


def last_question(prompt: Any) -> Any:
    """Of chat messages, or of a text in a chat template, the user's last turn.

    Anything else is given back as it is, for the caller to check.
    """
    if isinstance(prompt, str):
        turns = [turn for turn in TURN_MARKER.split(prompt) if turn.strip()]
        return turns[-1] if turns else ""
    messages = list(map(as_plain, prompt)) if is_list(prompt) else [prompt]
    asked = [
        message.get("content") or message.get("value") or ""
        for message in messages
        if isinstance(message, Mapping) and (message.get("role") or message.get("from")) in _ASKING
    ]
    if not asked:
        return prompt
    if not is_list(asked[-1]):
        return asked[-1]
    parts = (part.get("text") if isinstance(part, Mapping) else part for part in asked[-1])
    return " ".join(part for part in parts if isinstance(part, str))


def without_reasoning(text: str, opening: str = TAGS[0], closing: str = TAGS[1]) -> str:
    """The answer. The prompt may hold the opening tag, and a block never closed has no answer."""
    return text.rpartition(closing)[2].partition(opening)[0]

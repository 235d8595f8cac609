"""What chat models put around a text: the marks between turns, and those at the end."""

import re
from collections.abc import Sequence
from typing import Any

from embedscore.text.conversation import split_chat

# What the chat templates of common models put between turns, with any role that follows it.
TURN_MARKER = re.compile(
    r"(?:<[|｜][^<>|｜\n]{1,40}[|｜]?>|<\w{1,20}\|>|\]~!?b[\[\]]|\[e~\[|"
    r"</?s>|<bos>|<(?:start|end)_of_turn>|\[/?INST\])"
    r"(?:(?:system|user|assistant|model|ai)(?=\n|<|$))?|</?think>"
)
# Special tokens have brackets that no prose does: <|user|>, <turn|>, [e~[, <end_of_turn>.
_END_MARKER = re.compile(
    r"(?:<[|｜](?!end_of_box)[^<>\s]{1,40}>|<\w{1,40}[|｜]>|\[\w{1,3}~\[|\]~!?\w{1,3}[\[\]]"
    r"|</s>|<(?:\w{1,12}:)?(?:eo[a-z]|pad|(?:end_?of|eo[a-z])_?\w{1,20}|\w{1,20}_end)>"
    r"|\[\|\w{1,20}\|\]|\[(?:EO[A-Z]|PAD)\]|<SPECIAL_\d{1,3}>|<extra_id_\d{1,3}>)(?:user|assistant)?\Z"
)
_LONGEST_MARKER = 45


def last_question(prompt: Any) -> Any:
    """Of chat messages, or of a text in a chat template, the user's last turn.

    Anything else is given back as it is, for the caller to check.
    """
    if isinstance(prompt, str):
        turns = [turn for turn in TURN_MARKER.split(prompt) if turn.strip()]
        return turns[-1] if turns else ""
    return split_chat(prompt)[0]


def without_end(text: str, markers: bool | Sequence[str] = True) -> str:
    """Markers go only from the end, so that no text can hide behind one.

    True stands for whatever has the shape of one.
    """
    end = len(text.rstrip())
    while markers and end and (size := _marker_size(text, end, markers) or text[end - 1].isspace()):
        end -= size
    return text[:end]


def _marker_size(text: str, end: int, markers: bool | Sequence[str]) -> int:
    if not isinstance(markers, bool):
        return next((len(each) for each in markers if text.endswith(each, 0, end)), 0)
    found = _END_MARKER.search(text, max(0, end - _LONGEST_MARKER), end)
    return len(found[0]) if found else 0

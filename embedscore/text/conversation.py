"""A question that comes as chat messages, with the turns before it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

USER, ASSISTANT = "user", "assistant"
History = Sequence[Sequence[str]]  # for each turn its role and its text
_ROLES = {"user": USER, "human": USER, "assistant": ASSISTANT, "model": ASSISTANT, "gpt": ASSISTANT}
_MOST_TURNS = 12
_MOST_CHARACTERS = 2000  # at the end of each


def turns_of(value: Any) -> list[tuple[str, Any]]:
    """The user's and the assistant's. There are none in what is no chat."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    messages = map(as_plain, value if is_several and getattr(value, "ndim", None) != 0 else [value])
    records = [each for each in messages if isinstance(each, Mapping)]
    return [(role, _text_of(each)) for each in records if (role := role_of(each))]


def as_plain(message: Any) -> Any:
    """verifiers and the OpenAI SDK hold a message as a pydantic model."""
    return message.model_dump() if hasattr(message, "model_dump") else message


def role_of(message: Mapping[str, Any]) -> str:
    return _ROLES.get(str(message.get("role") or message.get("from")).lower(), "")


def _text_of(message: Mapping[str, Any]) -> Any:
    content = message.get("content")
    content = message.get("value") if content is None else content
    if isinstance(content, str | Mapping) or not isinstance(content, Iterable):
        return content or ""
    parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
    return " ".join(part for part in parts if isinstance(part, str))


def split_chat(value: Any) -> tuple[Any, History]:
    """The user's last turn, and those before it. What has no such turn is given back as it is."""
    turns = [] if isinstance(value, str) else turns_of(value)
    places = [place for place, (role, _) in enumerate(turns) if role == USER]
    if not places:
        return value, ()
    earlier = ((role, text) for role, text in turns[: places[-1]] if isinstance(text, str))
    history = [
        (role, text[-_MOST_CHARACTERS:].encode(errors="replace").decode()) for role, text in earlier
    ]
    return turns[places[-1]][1], tuple(history[-_MOST_TURNS:])


def as_messages(question: str, history: History) -> str | list[dict[str, str]]:
    """The reverse of `split_chat`."""
    turns = [*history, (USER, question)]
    return [{"role": role, "content": text} for role, text in turns] if history else question

"""Answers to prompts, from an OpenAI-compatible endpoint."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from embedscore.errors import EmbedScoreError, describe, whole_number
from embedscore.remote.concurrency import ask_each
from embedscore.remote.endpoint import Endpoint, RequestError
from embedscore.text.reasoning import without_reasoning
from embedscore.text.rows import ordered

Prompt = str | Sequence[Mapping[str, Any]]
USUAL_KEY_VARIABLE = "OPENAI_API_KEY"
FAILURES_TO_GIVE_UP = 8  # failures with no success, after which a model is not asked again


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A model's reply to one prompt.

    Attributes:
        text: None if the request failed.
        error: Why it failed.
        finish_reason: The endpoint's, such as "stop" or "length".
    """

    text: str | None
    error: str | None = None
    finish_reason: str | None = None


def generate(
    prompts: Iterable[Prompt],
    *,
    endpoint: str,
    model: str,
    api_key: str | None = None,
    concurrency: int = 4,
    retries: int = 5,
    timeout: float = 300,
    strip_reasoning: bool = True,
    on_answer: Callable[[int, Answer], object] | None = None,
    **request: Any,
) -> list[Answer]:
    """Ask an OpenAI-compatible endpoint for an answer to each prompt.

    Args:
        prompts: Each is a text, or a list of chat messages.
        endpoint: The base URL, which usually ends in /v1.
        model: A model's name there.
        api_key: Sent as a bearer token, and never written out.
        concurrency: How many requests run at once.
        retries: How often to try again after overload, a server fault or a lost connection.
        timeout: Seconds to wait for one answer.
        strip_reasoning: Keep only what follows a <think> block. One that is never closed fails.
        on_answer: Gets each index and answer as it comes, one at a time.
        request: Further keywords, such as `max_tokens`, go into each request.

    Returns:
        The answers, in the order of the prompts. A failed request is an answer with an `error`.
    """
    whole_number("concurrency", concurrency, 1)
    whole_number("retries", retries, 0)
    chats = [as_messages(p, f"prompts[{i}]") for i, p in enumerate(ordered(prompts, "prompts"))]
    target = Endpoint(endpoint, "/chat/completions", api_key, timeout)
    stop = threading.Event()
    lock = threading.Lock()
    outcomes: list[str | None] = []  # the errors so far, while there are only errors

    def ask(index: int) -> Answer:
        if len(outcomes) >= FAILURES_TO_GIVE_UP and all(outcomes):
            answer = Answer(text=None, error=f"Not asked, as all before failed: {outcomes[0]}")
        else:
            answer = _ask(
                target, {**request, "model": model, "messages": chats[index]}, retries, stop
            )
            answer = after_reasoning(answer) if strip_reasoning else answer
        with lock:
            if len(outcomes) < FAILURES_TO_GIVE_UP or (answer.error is None and all(outcomes)):
                outcomes.append(answer.error)
            if on_answer:
                on_answer(index, answer)
        return answer

    return ask_each(ask, range(len(chats)), concurrency, stop)


def is_meant_for_the_usual_key(endpoint: str) -> bool:
    """Whether it is OpenAI, or the server that OPENAI_BASE_URL names."""
    origin = Endpoint(endpoint, "", None, 0).origin
    with suppress(EmbedScoreError):  # the variable is not set, or is no URL
        if origin == Endpoint(os.environ.get("OPENAI_BASE_URL"), "", None, 0).origin:
            return True
    return bool(re.fullmatch(r"https://(\w+\.)?api\.openai\.com:443", origin))


def key_for(endpoint: str, variable: str | None) -> str | None:
    """The key in a named variable, or else the usual one if it is meant for this endpoint."""
    if variable is None:
        return os.environ.get(USUAL_KEY_VARIABLE) if is_meant_for_the_usual_key(endpoint) else None
    if not os.environ.get(variable):
        raise EmbedScoreError("The variable that --api-key-env names is not set. Export it.")
    return os.environ[variable]


def after_reasoning(answer: Answer) -> Answer:
    if answer.text is None:
        return answer
    text = without_reasoning(answer.text)
    if text == answer.text:
        return answer
    if text.strip():
        return replace(answer, text=text.strip())
    error = f"The reply has only reasoning, and no answer ({answer.finish_reason})."
    return replace(answer, text=None, error=error)


def as_messages(prompt: object, place: str) -> list[Any]:
    if isinstance(prompt, str) and prompt.strip():
        return [{"role": "user", "content": prompt}]
    if isinstance(prompt, list | tuple) and prompt and all(isinstance(m, Mapping) for m in prompt):
        return [dict(message) for message in prompt]
    raise EmbedScoreError(
        f"{place} is {describe(prompt)}. Give a text, or a list of chat messages."
    )


def _ask(
    target: Endpoint, body: Mapping[str, object], retries: int, stop: threading.Event
) -> Answer:
    try:
        reply = target.post(body, retries, stop, carried_error)
    except RequestError as error:
        return Answer(text=None, error=str(error))
    try:
        choice = reply["choices"][0]
        text = choice["message"]["content"]
        reason = choice.get("finish_reason")
    except (LookupError, TypeError, AttributeError):
        shown = target.quoted(str(reply), 200)
        return Answer(text=None, error=f"{target.shown} gave no completion: {shown}")
    reason = None if reason is None else target.quoted(str(reason), 80)
    was_stopped = isinstance(text, str) and not text.strip() and reason not in (None, "stop")
    if not isinstance(text, str) or was_stopped or reason in ("content_filter", "error", "abort"):
        return Answer(text=None, error=f"The reply has no answer ({reason}).", finish_reason=reason)
    text = target.without_key(text).encode(errors="replace").decode()
    return Answer(text=text, finish_reason=reason)


def carried_error(reply: Any) -> object:
    """A gateway such as OpenRouter sends 200 before it knows, and then reports a fault within."""
    match reply:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return "The model stopped with an error."
    return None

"""The block in which a model thinks before it answers, which is no part of the answer."""

import re
from collections.abc import Sequence

from embedscore.errors import EmbedScoreError, describe
from embedscore.text.rows import Row

Tags = Sequence[Sequence[str]]  # pairs of an opening and a closing tag
REQUIRED = "required"
USUAL_TAGS: Tags = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|channel>thought", "<channel|>"),
)
_QUOTES = ("`", "'", '"', "“")
_AFTER_A_WORD = re.compile(r"\w $")
_GOES_ON = re.compile(r" [a-z]|[.,;:](?:\s|$)")


def check_rule(rule: object) -> None:
    if not isinstance(rule, bool) and rule != REQUIRED:
        raise EmbedScoreError(
            f"strip_reasoning must be True, False or {REQUIRED!r}, not {describe(rule)}."
        )


def in_a_signature(rule: bool | str) -> dict[str, str]:
    return {"reasoning": REQUIRED if rule == REQUIRED else "stripped"} if rule else {}


def opens_reasoning(prompt: object, tags: Tags = USUAL_TAGS) -> bool:
    """Whether its chat template has opened the block, so that a completion must close it."""
    return isinstance(prompt, str) and prompt.rstrip().endswith(tuple(pair[0] for pair in tags))


def answer_span(text: str, tags: Tags = USUAL_TAGS, is_required: bool = False) -> slice:
    """The prompt may hold the opening tag, and a block that is never closed has no answer."""
    start, stop = 0, len(text)
    for opening, closing in tags:
        is_opened = is_required or text.lstrip().startswith(opening)
        closed = text.rfind(closing, start, stop)
        if closed >= 0 and (is_opened or not _is_mentioned(text, closed, closing)):
            start = closed + len(closing)
        opened = text.find(opening, start, stop)
        if opened >= 0 and not _is_mentioned(text, opened, opening):
            stop = opened
    return slice(0, 0) if is_required and not start else slice(start, stop)


def _is_mentioned(text: str, place: int, tag: str) -> bool:
    """As in "Wrap it in <think> tags", where it is a word of the answer."""
    before, after = text[max(0, place - 2) : place], place + len(tag)
    is_quoted = before.endswith(_QUOTES) and text.startswith((*_QUOTES, "”"), after)
    return is_quoted or bool(_AFTER_A_WORD.match(before) and _GOES_ON.match(text, after))


def without_reasoning(text: str, tags: Tags = USUAL_TAGS, is_required: bool = False) -> str:
    return text[answer_span(text, tags, is_required)]


def _may_reason(row: Row) -> bool:
    """A quick look, for the first character of any usual tag."""
    text = "".join((row.candidate, *row.references, row.question))
    return "<" in text or "[" in text or "◁" in text


def only_answers(rows: Sequence[Row], rule: bool | str) -> Sequence[Row]:
    """With no reasoning in a candidate or a reference, if that is the rule."""
    is_required = rule == REQUIRED
    if not (is_required or (rule and any(map(_may_reason, rows)))):
        return rows
    return [_answers_in(row, is_required or opens_reasoning(row.question)) for row in rows]


def _answers_in(row: Row, is_required: bool) -> Row:
    span = answer_span(row.candidate, is_required=is_required)
    answer = row.candidate[span].lstrip()
    return row._replace(
        candidate=answer.rstrip(),
        references=tuple(without_reasoning(text).strip() for text in row.references),
        indent=row.indent + span.stop - len(answer) if row.sources else row.indent,
    )

"""The part of a completion that its writer stands by."""

import re

from embedscore.metrics.correctness.finding.statements import find_statements
from embedscore.text.chat_templates import without_end
from embedscore.text.languages.detection import language_of
from embedscore.text.reasoning import without_reasoning

MOST_CHARACTERS = 20_000  # at the end of a text, in which its answer is looked for
_STRUCK_OUT = re.compile(r"(?<![~\w])~~[^\s~][^~\n]{0,200}~~(?!~)")
_CROSSED_LINE = re.compile(r"^[-* ]{0,4}❌.*", re.MULTILINE)
_QUESTION = re.compile(r"(?:^|\n\n)(?:Question|Problem|Q|Human|User): ")


def reply_in(text: str) -> str:
    """Without its reasoning, what it strikes out, and any question that it goes on to invent."""
    text = without_end(without_reasoning(text))
    if "~~" in text:
        text = _STRUCK_OUT.sub("", text)
    if "❌" in text and "✅" in text:
        text = _CROSSED_LINE.sub("", text)
    return _before_a_new_question(text).strip()


def _before_a_new_question(text: str) -> str:
    """A base model that has marked its answer may go on in the pattern of its prompt.

    One that asks itself a question before any answer is still working.
    """
    question = _QUESTION.search(text)
    if not question:
        return text
    before = text[: question.start()]
    is_answered = find_statements(before[-MOST_CHARACTERS:], language_of(before))
    return before if is_answered else text

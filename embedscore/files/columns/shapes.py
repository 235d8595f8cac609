"""Where other tools keep what we need, as a table."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from embedscore.files.columns import harness
from embedscore.files.columns.nested_paths import at_path
from embedscore.files.columns.replies import as_list, error_in, is_chat
from embedscore.files.columns.roles import ROLES, Absent, Cells
from embedscore.text.ground_truth import truth_texts
from embedscore.text.messages import is_answer
from embedscore.text.rows import REFERENCE

Finder = str | Callable[[Cells], Any]  # a path; or what gives the value, or raises LookupError
HARNESS = "lm-evaluation-harness"
ANSWER = "answer"  # the candidate; or in a file that is given as references, the reference
_REFERENCE_CHECKS = ("equals", "similar", "factuality", "rouge-n", "bleu", "meteor", "levenshtein")
# A chat whose markers decoding has dropped, so that only the names of the roles are left.
_BARE_USER_TURN = re.compile(r"user\n+(.*?)\n?(?:assistant|model)\n*(?:<think>\s*)?", re.DOTALL)


class Fill(NamedTuple):
    finder: Finder
    replaces: str = ""  # the field that it takes the place of


class ToolShape(NamedTuple):
    marks: Sequence[str]  # paths that each of its rows has
    fills: Mapping[str, Fill]  # by our name for the column
    note: Callable[[Cells], str | None] = lambda _: None  # a warning about a row's answer


def _batch_error(row: Cells) -> object:
    return row.get("error") or (row["response"] and error_in(row["response"]))


def _anthropic_error(row: Cells) -> object:
    result = row["result"]
    error = result.get("error") or {}
    return None if result["type"] == "succeeded" else error.get("error", error) or result["type"]


def _promptfoo_output(row: Cells) -> object:
    output = (row.get("response") or {}).get("output")
    return json.dumps(output, ensure_ascii=False) if isinstance(output, dict | list) else output


def _promptfoo_reference(row: Cells) -> object:
    """One of the test's variables, or else what it asserts that the output is like."""
    variables = row["vars"]
    usual = [name for name in ("expected", "expected_output", "answer") if name in variables]
    for name in [*ROLES[REFERENCE].matches(variables), *usual]:
        return variables[name]
    checks = (row.get("testCase") or {}).get("assert") or ()
    values = [check.get("value") for check in checks if check.get("type") in _REFERENCE_CHECKS]
    texts = [text for text in values if isinstance(text, str) and "{{" not in text]
    return texts or Absent("has no expected answer among its vars or its assertions")


def _promptfoo_system(row: Cells) -> str:
    """Its `promptIdx` counts each prompt with each provider."""
    return f"{row['provider'].get('label') or row['provider']['id']} ({row['promptIdx']})"


def _later_turns(row: Cells) -> str | None:
    if len(at_path(row, "choices.0.turns")) < 2:
        return None
    return (
        "has answers of several turns, and the first is read. For the second, name it on both "
        "sides, as in --candidate-field choices.0.turns.1"
    )


def _first_reference(row: Cells) -> object:
    """MT-Bench lists one for each turn."""
    return (row.get("reference") or [""])[0] or Absent("is a question with no reference")


def _verl_references(row: Cells) -> list[str]:
    return list(filter(None, truth_texts(row["gts"], "gts")))


def _verl_question(row: Cells) -> object:
    prompt = row["input"]
    found = _BARE_USER_TURN.fullmatch(prompt, max(prompt.rfind("user\n"), 0))
    return found[1] if found else prompt


def _squad_answers(row: Cells) -> object:
    texts = at_path(row, "answers.text")
    return Absent("is a question that has no answer") if texts == [] else texts


def _chat_shape(name: str) -> ToolShape:
    def chat(row: Cells) -> Any:
        if not is_chat(row[name]):
            raise LookupError(name)
        return row[name]

    def question(row: Cells) -> Any:
        if all(map(is_answer, chat(row))):
            raise LookupError("no turn asks")
        return row[name]

    return ToolShape([name], {"question": Fill(question), ANSWER: Fill(chat, name)})


SHAPES = {
    "OpenAI's batch": ToolShape(
        ["custom_id", "response.body"],
        {
            "id": Fill("custom_id", "id"),  # its own is new in every batch
            "batch_request_id": Fill("id"),
            "error": Fill(_batch_error, "error"),
        },
    ),
    "Anthropic's batch": ToolShape(
        ["custom_id", "result.type"],
        {
            "id": Fill("custom_id"),
            "error": Fill(_anthropic_error),
            ANSWER: Fill(lambda row: row["result"].get("message"), "result"),
        },
    ),
    HARNESS: ToolShape(
        ["doc_id", "filtered_resps"],
        {
            "id": Fill("doc_id"),
            "candidate": Fill(harness.answer, "filtered_resps"),
            "target": Fill(harness.target, "target"),
            "question": Fill("doc.question"),
        },
        harness.note,
    ),
    "promptfoo": ToolShape(
        ["vars", "provider.id", "success"],
        {
            "id": Fill("testIdx", "id"),
            "system": Fill(_promptfoo_system),
            "candidate": Fill(_promptfoo_output, "response"),
            "reference": Fill(_promptfoo_reference),
            "question": Fill(lambda r: r["vars"].get("question") or r["prompt"]["raw"], "prompt"),
            "source": Fill("vars.context"),
        },
    ),
    "MT-Bench's answers": ToolShape(
        ["question_id", "choices.0.turns.0"],
        {
            "id": Fill("question_id"),
            "system": Fill("model_id"),
            ANSWER: Fill("choices.0.turns.0", "choices"),
        },
        _later_turns,
    ),
    "MT-Bench's questions": ToolShape(
        ["question_id", "turns.0"],
        {
            "id": Fill("question_id"),
            "reference": Fill(_first_reference, "reference"),
            "question": Fill("turns.0"),
        },
    ),
    "verl": ToolShape(
        ["gts", "input", "output"],
        {"reference": Fill(_verl_references, "gts"), "question": Fill(_verl_question, "input")},
    ),
    "RAGAS before 0.1": ToolShape(
        ["ground_truths", "contexts"],
        {"reference": Fill(lambda row: as_list(row["ground_truths"]), "ground_truths")},
    ),
    "SQuAD": ToolShape(["answers.text"], {"reference": Fill(_squad_answers, "answers")}),
    **{name: _chat_shape(name) for name in ("messages", "conversations", "conversation")},
}


def rows_of_a_document(whole: Any) -> list[Any] | None:
    """Of a tool that writes one JSON object, with its rows deep inside."""
    match whole:
        case {"data": [{"paragraphs": [{"qas": list()}, *_]}, *_] as articles}:
            return list(_squad_questions(articles))
        case {"results": {"results": [{"vars": _}, *_] as rows}}:  # promptfoo
            return list(rows)
        case {"results": [{"vars": _}, *_] as rows}:  # its first releases
            return list(rows)
    return None


def _squad_questions(articles: Sequence[Any]) -> Iterator[Any]:
    for article in articles:
        match article:
            case {"paragraphs": list(paragraphs)} if all(map(_has_questions, paragraphs)):
                yield from (
                    {**question, "context": paragraph.get("context")}
                    for paragraph in paragraphs
                    for question in paragraph["qas"]
                )
            case _:
                yield None  # the reader then names this item


def _has_questions(paragraph: Any) -> bool:
    questions = paragraph.get("qas") if isinstance(paragraph, dict) else None
    return isinstance(questions, list) and all(isinstance(each, dict) for each in questions)

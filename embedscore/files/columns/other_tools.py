"""Rows as other tools write them -> rows with our usual columns."""

import ast
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.roles import Cells, Entry, Role
from embedscore.files.streams import name_of
from embedscore.text.messages import is_answer, is_message, message_text
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, Column

_CHATS = ("messages", "conversations", "conversation")
_LONGEST_LIST = 1_000_000  # characters of a list that was written out as text
Roles = Mapping[Column, Role]


def reshaped(file: str, entries: Iterable[Entry], roles: Roles) -> Iterator[Entry]:
    """A shape fills in only a column that the row lacks, and that the user has not named.

    The first of `roles` is the one that the file is read for.
    """
    filters = set()
    for entry in entries:
        cells = entry.fields
        if "custom_id" in cells and _is_batch_reply(cells):
            cells = _openai_batch(cells)
        if "filtered_resps" in cells and "doc_id" in cells:
            cells = _harness_sample(cells, roles, f"{name_of(file)}, {entry.unit} {entry.number}")
            filters.add(str(cells.get("filter")))
        if "answers" in cells:
            cells = _squad(cells, roles)
        if not cells.keys().isdisjoint(_CHATS):
            cells = _chat(cells, roles)
        yield entry if cells is entry.fields else entry._replace(fields=cells)
    if len(filters) > 1:
        warn(
            f"{name_of(file)} has each document under {len(filters)} filters, and the mean is "
            "over them all. For each filter's own, use --by filter."
        )


def answer_in(value: Any, place: str) -> Any:
    """The text of a chat or of an API's reply, or None if it has none. Else the value itself."""
    match value:
        case {"status_code": _, "body": body}:
            return None if _error_in(value) else answer_in(body, place)
        case {"choices": [{"message": dict(message)}]}:
            return message_text(message, place)
        case {"choices": [{"text": text}]}:
            return text
        case {"object": "response", "output": list(items)}:
            said = [item for item in items if is_message(item) and item.get("type") == "message"]
            return message_text(said, place)
        case {"role": _, "content": _}:
            return answer_in([value], place)
    if _is_chat(value):
        # An earlier answer is to an earlier question.
        return message_text(value[-1], place) if is_answer(value[-1]) else None
    return value


def _is_chat(value: Any) -> bool:
    if not (isinstance(value, list) and value):
        return False
    return all(isinstance(each, dict) and ("role" in each or "from" in each) for each in value)


def _lacks(cells: Cells, roles: Roles, column: Column) -> bool:
    role = roles.get(column)
    return role is not None and not role.given and not role.matches(cells)


def _without(cells: Cells, name: str) -> Cells:
    return {key: value for key, value in cells.items() if key != name}


def _is_batch_reply(cells: Cells) -> bool:
    match cells:
        case {"response": {"body": _}} | {"response": None, "error": dict()}:
            return True
    return False


def _openai_batch(cells: Cells) -> Cells:
    """Its own `id` is new in every batch, and `custom_id` names the row."""
    found = cells | {"id": cells["custom_id"]}
    if "id" in cells:
        found["batch_request_id"] = cells["id"]
    found["error"] = cells.get("error") or _error_in(cells["response"])
    return found


def _error_in(response: Cells) -> object:
    body = response["body"]
    status = response.get("status_code", 200)
    error = body.get("error") if isinstance(body, dict) else None
    return error or (None if status == 200 else f"HTTP {status}")


def _harness_sample(cells: Cells, roles: Roles, place: str) -> Cells:
    """As lm-evaluation-harness writes them under --log_samples."""
    found = {"id": cells["doc_id"], **cells}
    if _lacks(cells, roles, CANDIDATE):
        match cells["filtered_resps"]:
            case [str(text)] | [[str(text)]] | str(text):
                found = _without(found, "filtered_resps") | {CANDIDATE.name: text}
            case _:
                raise EmbedScoreError(
                    f"{place} has no single answer in filtered_resps. Only a generate_until task "
                    "writes texts. Of several, name one, as in --candidate-field resps.0.0."
                )
    if "target" in cells:
        texts = as_list(cells["target"])
        if str(texts) == cells["target"]:  # as the harness writes a list. JSON is an answer.
            found["target"] = texts
    match cells:
        case {"doc": {"question": str(question)}} if _lacks(cells, roles, QUESTION):
            found[QUESTION.name] = question
    return found


def as_list(cell: Any) -> Any:
    """The texts of a list that Python or JSON wrote out, to the letter. Else the cell itself."""
    if isinstance(cell, str) and cell.startswith("[") and len(cell) < _LONGEST_LIST:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                texts = ast.literal_eval(cell)
            is_exact = cell in (str(texts), json.dumps(texts, ensure_ascii=False))
            if is_exact and texts and all(isinstance(text, str) for text in texts):
                return texts
    return cell


def _squad(cells: Cells, roles: Roles) -> Cells:
    if not _lacks(cells, roles, REFERENCE):
        return cells
    match cells["answers"]:
        case {"text": texts}:
            return _without(cells, "answers") | {REFERENCE.name: texts}
        case [{"text": _}, *_] as answers if all(isinstance(each, dict) for each in answers):
            texts = [each.get("text") for each in answers]
            return _without(cells, "answers") | {REFERENCE.name: texts}
    return cells


def _chat(cells: Cells, roles: Roles) -> Cells:
    name = next((name for name in _CHATS if _is_chat(cells.get(name))), None)
    if name is None:
        return cells
    main = next(iter(roles))
    found = dict(cells)
    is_named = any(name in role.given for role in roles.values())
    if main in (CANDIDATE, REFERENCE) and _lacks(cells, roles, main) and not is_named:
        found[main.name] = found.pop(name)
    if _lacks(cells, roles, QUESTION) and not all(map(is_answer, cells[name])):
        found[QUESTION.name] = cells[name]
    return found

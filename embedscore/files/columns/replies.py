"""A cell that holds a chat, an API's reply or a written-out list -> the texts in it."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from embedscore.files.columns.roles import Cells
from embedscore.text.messages import is_answer, is_message, message_text

_LONGEST_LIST = 1_000_000  # characters of a list that was written out as text
_LITERAL = "|".join(rf"{mark}(?:[^{mark}\\\n]|\\.)*+{mark}" for mark in "'\"")
_NUMPY_ARRAY = re.compile(rf"\[(?:{_LITERAL})(?:\n? (?:{_LITERAL}))++\]")


def answer_in(value: Any, place: str) -> Any:
    """The text of a chat or of an API's reply, or None if it has none. Else the value itself."""
    match value:
        case {"status_code": _, "body": body}:
            return None if error_in(value) else answer_in(body, place)
        case {"choices": [{"message": dict(message)}]}:
            return message_text(message, place)
        case {"choices": [{"text": text}]}:
            return text
        case {"object": "response", "output": list(items)}:
            said = [item for item in items if is_message(item) and item.get("type") == "message"]
            return message_text(said, place)
        case {"role": _, "content": _}:
            return answer_in([value], place)
    if is_chat(value):
        # An earlier answer is to an earlier question.
        return message_text(value[-1], place) if is_answer(value[-1]) else None
    return value


def is_chat(value: Any) -> bool:
    if not (isinstance(value, list) and value):
        return False
    return all(isinstance(each, dict) and ("role" in each or "from" in each) for each in value)


def error_in(response: Cells) -> object:
    body = response["body"]
    status = response.get("status_code", 200)
    error = body.get("error") if isinstance(body, dict) else None
    return error or (None if status == 200 else f"HTTP {status}")


def as_list(cell: Any) -> Any:
    """The texts of a list that Python, JSON or NumPy wrote out, to the letter. Else the cell."""
    if isinstance(cell, str) and cell.startswith("[") and len(cell) < _LONGEST_LIST:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                if _NUMPY_ARRAY.fullmatch(cell):  # it has no commas
                    return list(map(ast.literal_eval, re.findall(_LITERAL, cell)))
                texts = ast.literal_eval(cell)
            is_exact = cell in (str(texts), json.dumps(texts, ensure_ascii=False))
            if is_exact and texts and all(isinstance(text, str) for text in texts):
                return texts
    return cell


def texts_in_a_cell(cell: object) -> list[str]:
    """Those of a list of texts, however JSON or Python would spell it. None for any other cell."""
    if not (isinstance(cell, str) and cell.startswith("[") and len(cell) < _LONGEST_LIST):
        return []
    for parse in (as_list, json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                texts = parse(cell)
            if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
                return texts
    return []

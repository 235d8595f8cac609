"""What lm-evaluation-harness's samples mean, as it writes them under --log_samples."""

import re
from typing import Any

from embedscore.files.columns.replies import as_list
from embedscore.files.columns.roles import Absent, Cells

_NO_MATCH = "[invalid]"  # what its filters give where their pattern finds nothing
_WORKED = re.compile(r"####|\\boxed|(?:\s\S++){16}")
_WHOLE = "--candidate-field resps.0.0"


def answer(row: Cells) -> object:
    """A filter's extract of the model's text, unless the target is a whole solution."""
    extract = _only_text(row["filtered_resps"])
    if extract is None:
        return Absent(
            "has no single answer in filtered_resps. Only a generate_until task writes texts. Of "
            f"several, name one, as in {_WHOLE}"
        )
    if is_read_whole(row):
        return _only_text(row["resps"])
    return "" if extract == _NO_MATCH else extract


def is_read_whole(row: Cells) -> bool:
    wanted = target(row) if "target" in row else None
    return _is_filtered(row) and isinstance(wanted, str) and bool(_WORKED.search(wanted))


def note(row: Cells) -> str | None:
    if is_read_whole(row):
        return (
            "has whole solutions as targets, so the model's whole text (resps) is scored, once for "
            "each document. For the filters' extracts, add --candidate-field filtered_resps.0"
        )
    if _is_filtered(row):
        return (
            f"has a filter's extract of each answer, and that is scored, with {_NO_MATCH} as a "
            f"blank. For the model's whole text, add {_WHOLE}"
        )
    return None


def target(row: Cells) -> object:
    """Some tasks have a dummy there, and keep any real one in their document."""
    match row.get("doc"):
        case {"correct_answers": list(texts)}:  # TruthfulQA
            return texts
        case {"passage": _, "answers": [list(), *_] as answers}:  # DROP
            return [", ".join(map(str, spans)) for spans in answers]
        case {"canonical_solution": str(code)} | {"code": str(code), "test_list": _}:
            return code  # HumanEval and MBPP, whose targets are tests
        case {"instruction_id_list": _}:
            return Absent("is from IFEval, which checks rules and has no reference")
    given = row["target"]
    if isinstance(given, str) and not given.strip():
        return Absent("has a blank for its target. Name a field of its doc with --reference-field")
    texts = as_list(given)
    return texts if str(texts) == given else given  # as it writes a list. JSON is an answer.


def _is_filtered(row: Cells) -> bool:
    whole, extract = _only_text(row.get("resps")), _only_text(row["filtered_resps"])
    return whole is not None and extract is not None and whole.strip() != extract.strip()


def _only_text(responses: Any) -> str | None:
    match responses:
        case [str(text)] | [[str(text)]] | str(text):
            return text
    return None

"""What a framework hands over -> the texts to score."""

from collections.abc import Iterator, Mapping, Sequence, Set
from numbers import Number
from typing import Any

from embedscore.errors import EmbedScoreError, describe
from embedscore.text.chat_templates import without_end
from embedscore.text.messages import first_of, is_message, message_text
from embedscore.text.reasoning import Tags, without_reasoning
from embedscore.text.rows import is_list, with_records_as_json

# Under which a data set keeps a ground truth, alone or in the plural. The first found wins.
_TRUTH_KEYS = (
    *("ground_truth", "target", "reference", "golden_answer", "answer", "aliases", "solution"),
    *("label", "text", "value"),
)
_KEYS = [spelling for key in _TRUTH_KEYS for spelling in (key, f"{key}s")]


def truth_texts(value: Any, place: str) -> Iterator[str]:
    """The texts of a ground truth, in any of the shapes that data sets give one."""
    if hasattr(value, "tolist"):  # an array, a tensor or one of their numbers
        value = value.tolist()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, Number):
        if value == value:  # pandas has NaN for what is missing
            yield str(value)
    elif is_message(value) or (isinstance(value, list | tuple) and any(map(is_message, value))):
        yield message_text(value, place)
    elif isinstance(value, Mapping):
        yield from truth_texts(_truth_in(value, place), place)
    elif is_list(value) or isinstance(value, Set):
        for item in value:
            yield from truth_texts(item, place)
    elif repr(value) != "<NA>":  # pandas' other missing value
        yield message_text(value, place)


def as_sources(value: Any) -> Any:
    """A record that wraps no ground truth and is no message is itself a source."""
    if is_list(value):
        return list(map(as_sources, value))
    is_a_record = isinstance(value, Mapping) and not (is_message(value) or value.keys() & _KEYS)
    return with_records_as_json(value) if is_a_record else value


def _truth_in(record: Mapping[str, Any], place: str) -> object:
    if record and not record.keys() & _KEYS:
        raise EmbedScoreError(
            f"{place} is {describe(record)}, with no key that names a ground truth. Give a text, "
            "a list of texts, or either under the key 'target'."
        )
    return first_of(record, _KEYS)


def trimmed(text: str, tags: Tags, markers: bool | Sequence[str], is_required: bool = False) -> str:
    """Without its reasoning, and without the markers at its end."""
    return without_end(without_reasoning(text, tags, is_required), markers).strip()

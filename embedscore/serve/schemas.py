"""The bodies of requests and replies, which also make the OpenAPI document."""

import dataclasses
import functools
import inspect
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from embedscore.files import limits
from embedscore.metrics.base.metric import Metric, columns_of
from embedscore.text.rows import (
    CANDIDATE,
    CHECKER,
    QUESTION,
    REFERENCE,
    SOURCE,
    Column,
    Row,
    read_columns,
)

_Texts = str | Annotated[list[str], Field(max_length=limits.REFERENCES)]
_Record = dict[str, object]
_Records = Annotated[list[str | _Record], Field(max_length=limits.REFERENCES)]
_Several = Annotated[list[object], Field(max_length=limits.REFERENCES)]
_Names = (
    Annotated[str, Field(max_length=500)] | Annotated[list[str], Field(min_length=1, max_length=20)]
)
_MEANINGS = {
    "truncated": "Whether any text of the row was cut.",
    "empty": "Whether the candidate, or every reference, was blank.",
    "signature": "Every setting that moves a score. Compare only scores with the same one.",
}
_EXAMPLES = {
    CANDIDATE: "The storm forced them to call off the ferry.",
    REFERENCE: "The ferry was cancelled because of the storm.",
    QUESTION: "Why did the ferry not sail?",
    CHECKER: "auto",
    SOURCE: "A storm closed the harbour on Monday, and the ferry was cancelled.",
}


class ScoreRequest(BaseModel):
    """`score_request` adds a field for each column that a metric reads."""

    model_config = ConfigDict(extra="forbid", strict=True)

    candidates: list[str] = Field(fail_fast=True)
    overflow: Literal["truncate", "error", "window"] | None = Field(
        None, description="For texts past the window. By default, the server's setting."
    )

    threshold: float | None = Field(
        None, ge=0, lt=1, description="Above it, a claim is supported. By default, the server's."
    )
    metric: _Names | None = Field(
        None, description="One of the server's metrics, or a list of them. By default, its first."
    )

    def rows(self) -> list[Row]:
        given = [column for column in _EXAMPLES if column.plural in self.model_fields_set]
        return read_columns({column: getattr(self, column.plural) for column in given})


class _MetricChoice(BaseModel):
    metric: _Names | None = None


def metric_named_in(data: bytes) -> str | list[str] | None:
    return _MetricChoice.model_validate_json(data).metric if b'"metric"' in data else None


def score_request(*metrics: Metric) -> type[ScoreRequest]:
    return _score_request(*map(frozenset, columns_of(metrics)))


@functools.cache
def _score_request(reads: frozenset[Column], may_read: frozenset[Column]) -> type[ScoreRequest]:
    columns = [each for each in _EXAMPLES if each in reads | may_read and each != CANDIDATE]
    fields = {each.plural: _column(each, each in reads) for each in columns}
    return create_model("ScoreRequest", __base__=ScoreRequest, __doc__="The texts.", **fields)


def _column(column: Column, is_required: bool) -> Any:
    field: Any = Field(
        ... if is_required else [],
        description=f"For each candidate a text{', or a list of texts' if column.is_list else ''}.",
        fail_fast=True,
    )
    if column.takes_records:
        return list[_Texts | _Record | _Records], field
    if column == QUESTION:  # or chat messages
        return list[str | Annotated[list[_Record], Field(max_length=limits.REFERENCES)]], field
    return list[_Texts] if column.is_list else list[str], field


def score_reply(metric: Metric) -> type[BaseModel]:
    numbers = list[float | None] if metric.is_remote or metric.narrowed_by else list[float]
    kinds: dict[str, Any] = dict.fromkeys(metric.field_names, numbers)
    kinds |= dict.fromkeys(metric.flag_names, list[bool])
    kinds |= dict.fromkeys(metric.counts, list[int])
    kinds |= dict.fromkeys(metric.texts, list[str])
    if metric.details:
        record: Any = _explained(metric.details.kind)
        kinds[metric.details.name] = list[list[record]]
    meanings = dict.fromkeys(metric.field_names, f"{metric.purpose}.") | _MEANINGS
    meanings |= _attributes(metric.result)
    fields: dict[str, Any] = {
        name: (kind, Field(description=meanings.get(name)))
        for name, kind in (kinds | {"signature": str}).items()
    }
    return create_model(
        "ScoreReply", __doc__="Each list has an entry for each candidate.", **fields
    )


def _explained(record: type[Any]) -> type[BaseModel]:
    meanings = _attributes(record)
    fields: dict[str, Any] = {
        each.name: (each.type, Field(description=meanings.get(each.name)))
        for each in dataclasses.fields(record)
    }
    return create_model(record.__name__, **fields)


def _attributes(result: type) -> dict[str, str]:
    """What its docstring says of each."""
    listed = (inspect.getdoc(result) or "").partition("Attributes:")[2]
    entries = re.findall(r"^    (\w[\w, ]*): (.+(?:\n {8}.+)*)", listed, re.MULTILINE)
    return {name: " ".join(text.split()) for names, text in entries for name in names.split(", ")}


class SeveralReplies(BaseModel):
    metrics: dict[str, dict[str, object]] = Field(description="Each metric's reply, by its name.")


class RewardRequest(BaseModel):
    query: list[str | None] = Field(
        description="Each prompt with its completion.",
        examples=[[f"What happened? {_EXAMPLES[CANDIDATE]}"]],
        fail_fast=True,
    )
    prompts: list[str] = Field(examples=[["What happened? "]], fail_fast=True)
    labels: list[str | int | float | _Record | _Several | None] = Field(
        examples=[[_EXAMPLES[REFERENCE]]], fail_fast=True
    )


class SampleRequest(BaseModel):
    prompt: str | list[_Record] = Field("", examples=["What happened?"])
    response: str | None = Field(examples=[_EXAMPLES[CANDIDATE]])
    label: str | int | float | _Record | _Several | None = Field(examples=[_EXAMPLES[REFERENCE]])


class RewardReply(BaseModel):
    rewards: list[float] = Field(description="For each query, from the floor to the top score.")
    scores: list[float] = Field(description="The same, for OpenRLHF's filter and its log.")
    extra_logs: dict[str, list[float]] = Field(
        description="`no_reference` is 1 for a sample that could not be scored, and got the floor."
    )


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and what to change.")


def score_route(metrics: Sequence[Metric]) -> Mapping[str, Any]:
    """With several metrics, each one's bodies bear its name."""
    requests: list[type[BaseModel]] = list(map(score_request, metrics))
    replies = list(map(score_reply, metrics))
    if len(metrics) > 1:
        requests = list(map(_titled, metrics, requests))
        replies = [*map(_titled, metrics, replies), SeveralReplies]
    route = documented(requests, replies, 429)
    names = [metric.name for metric in metrics]
    body = route["openapi_extra"]["requestBody"]["content"]["application/json"]
    body["examples"] = {
        metric.name: {"value": {column.plural: [_EXAMPLES[column]] for column in metric.reads}}
        for metric in metrics
    }
    if len(metrics) > 1:
        texts = {column.plural: [_EXAMPLES[column]] for column in columns_of(metrics)[0]}
        body["examples"]["all of them"] = {"value": {"metric": names, **texts}}
    choice = {"type": "string", "enum": names, "default": names[0]}
    route["openapi_extra"]["parameters"] = [{"name": "metric", "in": "query", "schema": choice}]
    return route


def _titled(metric: Metric, body: type[BaseModel]) -> type[BaseModel]:
    return create_model(f"{body.__name__}_{metric.name}", __base__=body)


def documented(
    bodies: Sequence[type[BaseModel]], replies: Sequence[type], *refusals: int
) -> dict[str, Any]:
    """A route's OpenAPI settings. The routes read their own bodies, to bound them."""
    first, *more = (body.model_json_schema() for body in bodies)
    content = {"application/json": {"schema": {"anyOf": [first, *more]} if more else first}}
    return {
        "response_model": functools.reduce(operator.or_, replies),
        "responses": {
            status: {"model": Refusal} for status in (400, 401, 408, 413, 422, *refusals)
        },
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


def cause(error: ValidationError, body: type[BaseModel]) -> tuple[int, str]:
    first = error.errors(include_url=False, include_input=False)[0]
    if first["type"] == "json_invalid":
        return 400, f"{first['msg']}. Send UTF-8 JSON."
    name, *inner = first["loc"] or ["The body"]
    place = str(name)[:60] + "".join(f"[{part}]" for part in inner if isinstance(part, int))
    problem = first["msg"]
    if name in ("references", "sources", "labels") and inner:
        problem = f"Input should be a text, or a list of up to {limits.REFERENCES:,} texts"
    return 422, f"{place}: {problem}. The fields are: {', '.join(body.model_fields)}."

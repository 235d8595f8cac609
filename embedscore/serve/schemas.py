"""The bodies of requests and replies, which also make the OpenAPI document."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from embedscore.files import limits
from embedscore.metrics.base.metric import Metric
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, SOURCE, Column, Row, read_columns

_Texts = str | Annotated[list[str], Field(max_length=limits.REFERENCES)]
_Record = dict[str, object]
_Several = Annotated[list[object], Field(max_length=limits.REFERENCES)]
_EXAMPLES = {
    CANDIDATE: "The storm forced them to call off the ferry.",
    REFERENCE: "The ferry was cancelled because of the storm.",
    QUESTION: "Why did the ferry not sail?",
    SOURCE: "A storm closed the harbour on Monday, and the ferry was cancelled.",
}


class ScoreRequest(BaseModel):
    """`score_request` adds a field for each column that a metric reads."""

    model_config = ConfigDict(extra="forbid", strict=True)

    candidates: list[str] = Field(fail_fast=True)
    overflow: Literal["truncate", "error", "window"] | None = Field(
        None, description="For texts past the window. By default, the server's setting."
    )

    def rows(self, metric: Metric) -> list[Row]:
        given = [column for column in metric.columns if column.plural in self.model_fields_set]
        return read_columns({column: getattr(self, column.plural) for column in given})


def score_request(metric: Metric) -> type[ScoreRequest]:
    fields = {each.plural: _column(each, each in metric.reads) for each in metric.columns[1:]}
    return create_model("ScoreRequest", __base__=ScoreRequest, __doc__="The texts.", **fields)


def _column(column: Column, is_required: bool) -> Any:
    field: Any = Field(
        ... if is_required else [],
        description=f"For each candidate a text{', or a list of texts' if column.is_list else ''}.",
        fail_fast=True,
    )
    return list[_Texts] if column.is_list else list[str], field


def score_reply(metric: Metric) -> type[BaseModel]:
    numbers = list[float | None] if metric.is_remote or metric.narrowed_by else list[float]
    fields: dict[str, Any] = dict.fromkeys(metric.field_names, (numbers, ...))
    fields |= dict.fromkeys(metric.flag_names, (list[bool], ...))
    fields |= dict.fromkeys(metric.texts, (list[str], ...))
    if metric.details:
        record: Any = metric.details.kind
        fields[metric.details.name] = list[list[record]], ...
    return create_model("ScoreReply", **fields, signature=(str, ...))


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
    rewards: list[float]
    scores: list[float]
    extra_logs: dict[str, list[float]]


class Refusal(BaseModel):
    detail: str


def score_route(metrics: Sequence[Metric]) -> Mapping[str, Any]:
    """With several metrics, each one's bodies bear its name."""
    requests: list[type[BaseModel]] = list(map(score_request, metrics))
    replies = list(map(score_reply, metrics))
    if len(metrics) > 1:
        requests = list(map(_titled, metrics, requests))
        replies = list(map(_titled, metrics, replies))
    route = documented(requests, replies, 429)
    names = [metric.name for metric in metrics]
    body = route["openapi_extra"]["requestBody"]["content"]["application/json"]
    body["examples"] = {
        metric.name: {"value": {column.plural: [_EXAMPLES[column]] for column in metric.reads}}
        for metric in metrics
    }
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

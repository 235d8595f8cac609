"""The bodies of requests and replies, which also make the OpenAPI document."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from embedscore.files import limits

_References = str | Annotated[list[str], Field(max_length=limits.REFERENCES)]


class ScoreRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    candidates: list[str] = Field(examples=[["Bad weather kept the boat in port."]], fail_fast=True)
    references: list[_References] = Field(
        description="For each candidate a text, or a list of texts.",
        examples=[["The ferry was cancelled because of the storm."]],
        fail_fast=True,
    )
    overflow: Literal["truncate", "error", "window"] | None = Field(
        None, description="For texts past the window. By default, the server's setting."
    )


class ScoreReply(BaseModel):
    """BERTScore has precision, recall and f1. SemScore has similarity."""

    precision: list[float] = []
    recall: list[float] = []
    f1: list[float] = []
    similarity: list[float] = []
    truncated: list[bool]
    empty: list[bool]
    signature: str


class RewardRequest(BaseModel):
    query: list[str] = Field(description="Each prompt with its completion.", fail_fast=True)
    prompts: list[str] = Field(fail_fast=True)
    labels: list[_References | int | float | None] = Field(fail_fast=True)


class RewardReply(BaseModel):
    rewards: list[float]
    scores: list[float]
    extra_logs: dict[str, list[float]]


class Refusal(BaseModel):
    detail: str


def documented(body: type[BaseModel], reply: type[BaseModel], *refusals: int) -> dict[str, Any]:
    """A route's OpenAPI settings. The routes read their own bodies, to bound them."""
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {
        "response_model": reply,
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
    if name in ("references", "labels") and inner:
        problem = f"Input should be a text, or a list of up to {limits.REFERENCES:,} texts"
    return 422, f"{place}: {problem}. The fields are: {', '.join(body.model_fields)}."

"""The API's page, drawn from its OpenAPI document. It loads nothing from any other host."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from fastapi import FastAPI
from fastapi.responses import HTMLResponse

_PATHS = ("/docs", "/redoc", "/docs/oauth2-redirect")  # where FastAPI's own pages would be
Schema = Mapping[str, Any]


class _Field(NamedTuple):
    name: str
    kind: str
    is_required: bool
    description: str


class _Call(NamedTuple):
    """One route, or for scoring one metric of it."""

    method: str
    url: str
    description: str
    request: list[_Field]
    reply: list[_Field]
    example: str


def add_pages(app: FastAPI) -> None:
    """Call it once every route is there."""
    document = app.openapi()
    folder = files("embedscore.serve") / "templates"
    script = (folder / "api.js").read_text("utf-8")
    template = jinja2.Template((folder / "api.html").read_text("utf-8"), autoescape=True)
    text = template.render(
        info=document["info"],
        calls=list(_calls(document)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

    async def page() -> HTMLResponse:
        return HTMLResponse(text)

    for path in _PATHS:
        app.add_api_route(path, page, methods=["GET", "HEAD"], include_in_schema=False)


def _calls(document: Schema) -> Iterator[_Call]:
    def bodies(part: Schema) -> list[Schema]:
        schema = part.get("content", {}).get("application/json", {}).get("schema", {})
        known = document["components"]["schemas"]
        choices = schema.get("anyOf", [schema])
        return [known.get(each.get("$ref", "").rpartition("/")[2], each) for each in choices]

    for path, methods in document["paths"].items():
        for method, route in methods.items():
            parameters = route.get("parameters", ())
            metrics = [name for each in parameters for name in each["schema"]["enum"]]
            urls = [f"{path}?metric={name}" for name in metrics] if len(metrics) > 1 else [path]
            requests = bodies(route.get("requestBody", {}))
            replies = bodies(route["responses"]["200"])
            for url, request, reply in zip(urls, requests, replies, strict=True):
                description = route.get("description", "")
                fields = _fields(request), _fields(reply)
                yield _Call(method.upper(), url, description, *fields, _example(request))


def _fields(body: Schema) -> list[_Field]:
    return [
        _Field(name, _kind(field), name in body.get("required", ()), field.get("description", ""))
        for name, field in body.get("properties", {}).items()
    ]


def _kind(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    if schema.get("type") == "array":
        return f"[{_kind(schema.get('items', {}))}]"
    return str(schema.get("type", "object" if "$ref" in schema else "any"))


def _example(body: Schema) -> str:
    fields = body.get("properties", {})
    values = {name: field["examples"][0] for name, field in fields.items() if field.get("examples")}
    return json.dumps(values, indent=2) if values else ""

"""Everything that a user's program may rely on, a fact a line.

At a release, add the new lines to the snapshot:

    python -m tests.support.surface >> tests/data/surface.txt
"""

import argparse
import ast
import dataclasses
import inspect
from importlib import import_module

from embedscore import BERTScorer, SemScorer
from embedscore.cli.parser import build_parser
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.helpers import DATA, ROOT

SNAPSHOT = DATA / "surface.txt"
MODULES = ("", ".analysis", ".client", ".compat.bert_score", ".compat", ".rewards")
# Callers get these as results, and read their attributes.
RESULTS = {
    "analysis.comparison.report": ("ComparisonReport",),
    "analysis.comparison.significance": ("Comparison", "SystemResult"),
    "analysis.correlation.coefficients": ("Agreement", "MetricResult"),
    "analysis.explanation.alignment": ("Alignment", "Token"),
    "analysis.explanation.explanations": ("Explanation",),
    "remote.chat": ("Answer",),
    "analysis.selection": ("Selection",),
    "compat.arrays": ("Tensor",),
    "metrics.bertscore.baseline": ("FittedBaseline",),
}


def released():
    return set(SNAPSHOT.read_text().splitlines())


def current():
    return {*_python(), *_ray(), *_commands(), *_routes()}


def _python():
    for suffix in MODULES:
        module = import_module(f"embedscore{suffix}")
        for name in module.__all__:
            yield from _describe(f"{module.__name__}.{name}", getattr(module, name))
    for home, names in RESULTS.items():
        for name in names:
            yield from _members(name, getattr(import_module(f"embedscore.{home}"), name))


def _describe(name, value):
    yield f"python {name}"
    if inspect.isclass(value):
        yield from _members(name, value)
    if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception)):
        yield from _parameters(name, value)


def _members(name, kind):
    if dataclasses.is_dataclass(kind):
        fields = (field.name for field in dataclasses.fields(kind))
        yield from (f"python {name}.{field}" for field in fields if not field.startswith("_"))
    ours = [base for base in kind.__mro__ if base.__module__.startswith("embedscore")]
    for member in {member for base in ours for member in vars(base)}:
        if member == "__call__" or not member.startswith("_"):
            yield from _describe(f"{name}.{member}", getattr(kind, member))


def _parameters(name, function):
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"parameter {name} {parameter.kind.name.lower()}"
        elif not parameter.name.startswith("_"):
            place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"at {index}"
            default = "required" if parameter.default is parameter.empty else parameter.default
            yield f"parameter {name} {parameter.name}, {place}, {default!r}"


def _ray():
    """Read from the source, since Ray is not installed for the unit tests."""
    tree = ast.parse((ROOT / "embedscore/ray.py").read_text())
    [function] = (node for node in tree.body if getattr(node, "name", "") == "score_dataset")
    function.body = [ast.Pass()]
    source = f"from __future__ import annotations\n{ast.unparse(function)}"
    names = {"DEFAULT_METRIC": "bertscore"}
    exec(source, names)
    yield from _describe("embedscore.ray.score_dataset", names["score_dataset"])


def _commands():
    parser = build_parser()
    [commands] = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    for command, its_parser in {"embedscore": parser, **commands.choices}.items():
        for action in its_parser._actions:
            for flag in action.option_strings or [action.dest.upper()]:
                # Only older Pythons call a positional list with no default required.
                is_bare = not action.option_strings and action.nargs == "*"
                is_required = action.required or (is_bare and action.default is None)
                need = "required" if is_required else action.default
                manner = f"{type(action).__name__.strip('_')}, nargs {action.nargs}"
                yield f"flag {command} {flag}, {manner}, const {action.const!r}, {need!r}"
                yield from (f"choice {command} {flag} {each}" for each in action.choices or ())


def _routes():
    bundle = DATA / "format-1/fp32"
    for metric, scorer in (
        ("bertscore", BERTScorer(bundle, layer=1)),
        ("semscore", SemScorer(bundle)),
    ):
        app = build_app(scorer, Options(Rules(metric, None, -1.0, False, True)))
        for route in app.routes:
            yield from (f"route {method} {route.path}" for method in getattr(route, "methods", ()))
        document = app.openapi()
        for path, methods in document["paths"].items():
            if post := methods.get("post"):
                yield from _bodies(path, post, document["components"]["schemas"])


def _bodies(path, post, schemas):
    request = post["requestBody"]["content"]["application/json"]["schema"]
    for name in request["properties"]:
        need = "required" if name in request["required"] else "optional"
        yield f"request {path} {name}, {need!r}"
    yield from (f"status {path} {status}" for status in post["responses"])
    reply = post["responses"]["200"]["content"]["application/json"]["schema"]
    named = schemas.get(reply.get("$ref", "").rpartition("/")[2], {})
    yield from (f"reply {path} {name}" for name in named.get("properties", [reply.get("type")]))


if __name__ == "__main__":
    print(*sorted(current() - released()), sep="\n")

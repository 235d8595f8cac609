"""The list of commands. Only the one that is run is imported, so that it starts quickly."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from importlib import import_module
from types import ModuleType

from embedscore.version import __version__

COMMANDS = {
    "score": "score candidates against references",
    "compare": "rank systems, and test them against a baseline",
    "correlate": "measure how well metrics agree with human ratings",
    "explain": "show which tokens or claims make up a score",
    "select": "pick the candidate that agrees most with the others",
    "baseline": "fit a rescaling baseline on your corpus",
    "idf": "fit an IDF table on your corpus",
    "generate": "send prompts to an OpenAI-compatible endpoint",
    "serve": "score over HTTP",
    "export": "write a model as a bundle that scores with no network",
    "info": "show the devices, the processor and the cached models",
    "bert-score": "take the flags of the bert-score tool, and print as it does",
}


def command_module(name: str) -> ModuleType:
    return import_module(f"embedscore.cli.commands.{name.replace('-', '_')}")


def parse(words: Sequence[str]) -> Namespace:
    if words and words[0] == "serve":
        words = ["serve", *command_module("serve").flags_from_environment(words), *words[1:]]
    return build_parser([word for word in words if word in COMMANDS][:1]).parse_args(words)


def build_parser(with_flags: Collection[str] = COMMANDS) -> ArgumentParser:
    parser = ArgumentParser(
        prog="embedscore",
        description="Score generated text against references by meaning.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"embedscore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        # No abbreviations of our flags: a later one would make a script's short form ambiguous.
        short = name == "bert-score"
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=short)
        if name in with_flags:
            command_module(name).add_arguments(command)
    return parser

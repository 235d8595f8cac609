"""The list of commands. Only the one that is run is imported, so that it starts quickly."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Collection, Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from embedscore.cli.guidance import GUIDES, TYPED, opening, typed_texts_hint, usage
from embedscore.version import __version__


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(message + typed_texts_hint(message))


def command_module(name: str) -> ModuleType:
    return import_module(f"embedscore.cli.commands.{name.replace('-', '_')}")


def parse(words: Sequence[str]) -> Namespace:
    words = words or ["--help"]
    if words[0] == "serve":
        words = ["serve", *command_module("serve").flags_from_environment(words), *words[1:]]
    return build_parser([word for word in words if word in GUIDES][:1]).parse_args(words)


def build_parser(with_flags: Collection[str] = GUIDES) -> ArgumentParser:
    parser = _Parser(
        prog="embedscore",
        description="Score generated text against references by meaning.",
        epilog=f"Try: embedscore score {TYPED}\nEach command's --help starts with examples.",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"embedscore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, guide in GUIDES.items():
        # No abbreviations of our flags: a later one would make a script's short form ambiguous.
        short = name == "bert-score"
        command = commands.add_parser(
            name,
            help=guide.summary,
            allow_abbrev=short,
            formatter_class=RawDescriptionHelpFormatter,
        )
        if name in with_flags:
            command_module(name).add_arguments(command)
            command.usage = usage(command)
            command.description = opening(name, command)
    return parser

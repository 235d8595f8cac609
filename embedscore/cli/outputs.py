"""From flags to what a command writes, which must never be something that it reads."""

import os
import stat
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from embedscore.bundles.folders import model_files
from embedscore.cli.flags import corpus_name, file_options, save_name, values_of
from embedscore.errors import EmbedScoreError
from embedscore.files.streams import STDIN
from embedscore.jobs.journal import journal_path
from embedscore.metrics.base.metric import all_metrics

_WITH_JOURNALS = ("score", "generate")
_NOT_TEXT = (
    *("parquet", "gz", "xls", "xlsx", "csv", "tsv", "jsonl", "xml"),
    *("html", "htm", "pdf", "docx", "jpg", "png", "svg"),
)


def check_files(arguments: Namespace) -> None:
    """No output may be one of the inputs, or another output."""
    inputs = list(_inputs(arguments))
    if inputs.count(STDIN) > 1:
        raise EmbedScoreError("Standard input (-) can stand for only one file. Name the others.")
    if str(getattr(arguments, "output", None)) == STDIN:
        arguments.output = None
    taken = {_identity(file) for file in (*inputs, *_model_files(arguments))} - {None}
    for output in _outputs(arguments):
        _check_place(output)
        has_journal = output == arguments.output and arguments.command in _WITH_JOURNALS
        for file in [output, journal_path(output)] if has_journal else [output]:
            identity = _identity(str(file.absolute()))
            if identity in taken:
                raise EmbedScoreError(
                    f"{file} is also another file of this command, and writing would destroy it. "
                    "Choose another name for the output."
                )
            taken |= {identity} - {None}
    if not getattr(arguments, "output", None) and _identity_of_stream(sys.stdout) in taken:
        raise EmbedScoreError(
            "Standard output is also another file of this command, and writing would damage it. "
            "Choose another name for the output."
        )


def _check_place(output: Path) -> None:
    try:
        with suppress(FileNotFoundError):
            output.stat()
    except OSError as error:  # such as a name that is too long, or a loop of links
        raise EmbedScoreError(
            f"Cannot write {output}: {error.strerror}. Choose another name."
        ) from error
    if output.is_dir() or not output.resolve().parent.is_dir():
        problem = "it is a folder" if output.is_dir() else "its folder does not exist"
        raise EmbedScoreError(f"Cannot write {output}: {problem}. Choose another name.")


def _identity(file: str) -> object:
    """The same for every name of a file. None for a pipe or a device, which holds nothing."""
    if file == STDIN:
        return _identity_of_stream(sys.stdin)
    try:
        return _identity_of(Path(file).stat())
    except (OSError, ValueError):  # it is yet to be made, or reading it will fail
        return os.path.realpath(file)


def _identity_of_stream(stream: TextIO) -> object:
    try:
        return _identity_of(os.fstat(stream.fileno()))
    except (OSError, ValueError, AttributeError):  # it is closed, or is no file
        return None


def _identity_of(state: os.stat_result) -> object:
    return (state.st_dev, state.st_ino) if stat.S_ISREG(state.st_mode) else None


def _model_files(arguments: Namespace) -> Iterator[str]:
    """Those of each model that is given as a folder."""
    names = ["model", *(metric.model_flag for metric in all_metrics() if metric.model_flag)]
    for model in values_of(arguments, names):
        if os.path.isdir(model):  # noqa: PTH112  (pathlib raises on a name that is too long)
            yield from map(str, model_files(Path(model)))


def output_format(arguments: Namespace) -> str:
    suffix = arguments.output.suffix[1:].lower() if arguments.output else ""
    suffix = "markdown" if suffix == "md" else suffix
    if not arguments.format and suffix not in arguments.formats and suffix in _NOT_TEXT:
        raise EmbedScoreError(
            f"This command writes no {suffix}, only {', '.join(arguments.formats)}. Give -o "
            "another ending, or set --format."
        )
    return str(arguments.format or (suffix if suffix in arguments.formats else "table"))


def check_screen(arguments: Namespace, form: str) -> None:
    if form == "png" and not arguments.output and sys.stdout and sys.stdout.isatty():
        raise EmbedScoreError("A PNG is not for a terminal. Add -o FILE.")


def _inputs(arguments: Namespace) -> Iterator[str]:
    names = ["pairs", "files", "candidates", "references", "against"]
    names += [name for option in file_options() for name in (option.name, corpus_name(option))]
    return values_of(arguments, names)


def _outputs(arguments: Namespace) -> Iterator[Path]:
    names = ["output", *map(save_name, file_options()), "html", "answers"]
    return map(Path, filter(None, map(vars(arguments).get, names)))

"""Flags -> the files that a command reads and writes."""

import os
import stat
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from embedscore import store
from embedscore.cli.flags import corpus_name, save_name
from embedscore.errors import EmbedScoreError
from embedscore.files.columns import ROLES
from embedscore.files.inputs import Input, Skips
from embedscore.files.join import Joining
from embedscore.files.read import Keeping
from embedscore.files.streams import STDIN, suffix_of
from embedscore.files.tables import TABLE_SUFFIXES, Reading
from embedscore.jobs.journal import journal_path
from embedscore.metrics.metric import Option, all_metrics

_WITH_JOURNALS = ("score", "generate")
_NOT_TEXT = ("parquet", "gz", "xls", "xlsx", "csv", "tsv", "jsonl", "pdf", "jpg", "png", "svg")


def reading_of(arguments: Namespace) -> Reading:
    names = [name for name in vars(arguments) if name.endswith("_field")]
    fields = [*_given(arguments, [*names, "by", "human", "column"]), *_joining(arguments).columns]
    return Reading(arguments.encoding, arguments.sheet, fields)


def _joining(arguments: Namespace) -> Joining:
    flags = vars(arguments)
    return Joining(flags.get("join_on"), flags.get("system_field"), bool(flags.get("skip_missing")))


def input_of(file: str, arguments: Namespace) -> Input:
    """A table; or if there is -r, a file of candidates."""
    flags = vars(arguments)
    fields = {column: flags.get(f"{column.name}_field") for column in ROLES}
    joining = _joining(arguments)
    return Input(
        file,
        flags.get("references") or (),
        reading_of(arguments),
        named={column: given for column, given in fields.items() if given},
        keeping=Keeping(
            texts=flags.get("keep_texts", False),
            columns=[*_given(arguments, ["by"]), *joining.columns],
            empty_cells=not joining.may_skip,
        ),
        joining=joining,
        skips=Skips() if joining.may_skip else None,
    )


def only_input(arguments: Namespace) -> Input:
    """A table, or -c and -r."""
    # In `score --idf pairs.jsonl`, the file is the input and not the flag's value.
    for option in _file_options():
        value = getattr(arguments, option.name, None)
        has_input = arguments.pairs or arguments.candidates or arguments.references
        is_table = isinstance(value, str) and (value == STDIN or suffix_of(value) in TABLE_SUFFIXES)
        if is_table and not has_input:
            arguments.pairs = value
            setattr(arguments, option.name, True)
    given = [getattr(arguments, name) is not None for name in ("pairs", "candidates", "references")]
    if given not in ([True, False, False], [False, True, True]):
        raise EmbedScoreError(
            "Give either a table of pairs, or both -c CANDIDATES and -r REFERENCES."
        )
    if len(arguments.candidates or ()) > 1:
        raise EmbedScoreError("-c was given more than once. Score one file of candidates a run.")
    check_files(arguments)
    file = arguments.candidates[0] if arguments.pairs is None else arguments.pairs
    return input_of(file, arguments)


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
    for model in _given(arguments, names):
        if os.path.isdir(model):  # noqa: PTH112  (pathlib raises on a name that is too long)
            yield from map(str, store.model_files(Path(model)))


def output_format(arguments: Namespace) -> str:
    suffix = arguments.output.suffix[1:].lower() if arguments.output else ""
    if not arguments.format and suffix not in arguments.formats and suffix in _NOT_TEXT:
        warnings.warn(f"This command writes no {suffix}. Writing its table as text.", stacklevel=1)
    return str(arguments.format or (suffix if suffix in arguments.formats else "table"))


def _file_options() -> list[Option]:
    options = {option.name: option for metric in all_metrics() for option in metric.options}
    return [option for option in options.values() if option.load]


def _inputs(arguments: Namespace) -> Iterator[str]:
    names = ["pairs", "files", "candidates", "references"]
    names += [name for option in _file_options() for name in (option.name, corpus_name(option))]
    return _given(arguments, names)


def _given(arguments: Namespace, names: Sequence[str]) -> Iterator[str]:
    for value in map(vars(arguments).get, names):
        values = value if isinstance(value, list) else [value]
        yield from (each for each in values if isinstance(each, str))


def _outputs(arguments: Namespace) -> Iterator[Path]:
    names = ["output", *map(save_name, _file_options()), "html", "answers"]
    return map(Path, filter(None, map(vars(arguments).get, names)))

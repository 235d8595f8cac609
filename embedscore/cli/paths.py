"""Flags -> the files that a command reads and writes."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from embedscore.cli.flags import corpus_name, save_name
from embedscore.errors import EmbedScoreError
from embedscore.files.columns import ROLES
from embedscore.files.inputs import Input
from embedscore.files.streams import STDIN, suffix_of
from embedscore.files.tables import TABLE_SUFFIXES, Reading
from embedscore.metrics.metric import Option, all_metrics

_NOT_TEXT = ("parquet", "gz", "xls", "xlsx", "csv", "tsv", "jsonl", "pdf", "jpg", "png", "svg")


def reading_of(arguments: Namespace) -> Reading:
    return Reading(arguments.encoding, arguments.sheet)


def input_of(file: str, arguments: Namespace) -> Input:
    """A table; or if there is -r, a file of candidates."""
    fields = {column: getattr(arguments, f"{column.name}_field", None) for column in ROLES}
    named = {column: given for column, given in fields.items() if given}
    return Input(file, getattr(arguments, "references", None) or (), reading_of(arguments), named)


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
    taken = {Path(file).resolve() for file in inputs if file != STDIN}
    for output in _outputs(arguments):
        if output.resolve() in taken:
            raise EmbedScoreError(
                f"{output} is also another file of this command, and writing would destroy it. "
                "Choose another name."
            )
        if output.is_dir() or not output.resolve().parent.is_dir():
            problem = "it is a folder" if output.is_dir() else "its folder does not exist"
            raise EmbedScoreError(f"Cannot write {output}: {problem}. Choose another name.")
        taken.add(output.resolve())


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
    for value in map(vars(arguments).get, names):
        files = value if isinstance(value, list) else [value]
        yield from (file for file in files if isinstance(file, str))


def _outputs(arguments: Namespace) -> Iterator[Path]:
    names = ["output", *map(save_name, _file_options()), "html"]
    return filter(None, map(vars(arguments).get, names))

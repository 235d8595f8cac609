"""Texts that are typed on the command line, in place of a file."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace

from embedscore.cli import inputs, outputs
from embedscore.errors import EmbedScoreError
from embedscore.files.columns.cell_text import text_of
from embedscore.files.reading.inputs import Input
from embedscore.metrics.base.metric import Metric, columns_of
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, SOURCE, Column, read_columns

_HELP = {
    CANDIDATE: "in place of a file",
    REFERENCE: "may be repeated",
    SOURCE: "for a metric that reads sources; may be repeated",
    QUESTION: "for a metric that reads a question",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("typed texts").add_argument
    for column, text in _HELP.items():
        add(
            _flag(column), metavar="TEXT", action="append" if column.is_list else "store", help=text
        )


def input_of(arguments: Namespace, metrics: Sequence[Metric]) -> Input:
    """The typed row if there is one, or else the files."""
    given = {column: getattr(arguments, f"{column.name}_text") for column in _HELP}
    typed = {column: texts for column, texts in given.items() if texts is not None}
    if not typed:
        return inputs.only_input(arguments)
    reads, may_read = columns_of(metrics)
    has_file = arguments.pairs or arguments.candidates or arguments.references
    if has_file or not set(reads) <= set(typed) <= {*reads, *may_read}:
        both = "both " * (len(reads) == 2)
        hint = " Sources are for --metric faithfulness." * (SOURCE in typed and SOURCE not in reads)
        raise EmbedScoreError(f"Give {both}{' and '.join(map(_flag, reads))}, or else files.{hint}")
    outputs.check_files(arguments)
    for column, texts in typed.items():
        for text in texts if column.is_list else [texts]:
            text_of(text, _flag(column))  # so that a refusal names the flag
    [row] = read_columns({column: [texts] for column, texts in typed.items()})
    return replace(inputs.input_of("the arguments", arguments), typed=row)


def _flag(column: Column) -> str:
    return f"--{column.name}-text"

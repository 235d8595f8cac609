"""`embedscore idf`, and what `embedscore baseline` shares with it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from embedscore.analysis.fitting import fit_idf
from embedscore.cli import flags, inputs, outputs, scorers
from embedscore.files.columns.roles import REFERENCE
from embedscore.files.reading.corpus import read_corpus
from embedscore.files.reading.spool import spooled
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.bertscore.idf import contents_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="CORPUS", help="a text on each line, or a table of references")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="the file to write")
    add("--format", choices=("table", "json"), default="table", help="of the summary")
    flags.fields(parser, "references")
    flags.scorer(parser, flags.token_matchers(), files=False)


def run(arguments: Namespace) -> None:
    with corpus(arguments) as (scorer, texts):
        table = fit_idf(scorer, texts)
    table.save(arguments.output)
    contents = contents_of(table)
    facts = {"texts": contents.texts, "tokens": len(contents.counts), "idf": contents.digest[:12]}
    summarise(facts, "--idf", arguments)


@contextmanager
def corpus(arguments: Namespace) -> Iterator[tuple[Scorer, Iterator[str]]]:
    outputs.check_files(arguments)
    role = REFERENCE.named(arguments.reference_field)
    reading = inputs.reading_of(arguments)
    with spooled(r for file in arguments.files for r in read_corpus(file, reading, role)) as spool:
        yield scorers.open_scorer(arguments), spool.references()


def summarise(facts: Mapping[str, object], flag: str, arguments: Namespace) -> None:
    with open_output(None) as stream:
        if arguments.format == "json":
            stream.write(formatting.as_json({"file": str(arguments.output), **facts}))
            return
        rows = [[k, f"{v:.6f}" if isinstance(v, float) else str(v)] for k, v in facts.items()]
        stream.write(formatting.table([*rows, ["use with", f"{flag} {arguments.output}"]], (0, 1)))

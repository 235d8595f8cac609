"""`embedscore idf`, and what `embedscore baseline` shares with it."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from embedscore.analysis.fitting import fit_idf
from embedscore.cli import paths, scorers
from embedscore.files import layout
from embedscore.files.columns import REFERENCE
from embedscore.files.output import open_output
from embedscore.files.read import read_corpus
from embedscore.files.spool import spooled
from embedscore.metrics.idf import contents_of
from embedscore.metrics.scorer import Scorer


def run(arguments: Namespace) -> None:
    with corpus(arguments) as (scorer, texts):
        table = fit_idf(scorer, texts)
    table.save(arguments.output)
    contents = contents_of(table)
    facts = {"texts": contents.texts, "tokens": len(contents.counts), "idf": contents.digest[:12]}
    summarise(facts, "--idf", arguments)


@contextmanager
def corpus(arguments: Namespace) -> Iterator[tuple[Scorer, Iterator[str]]]:
    paths.check_files(arguments)
    role = REFERENCE.named(arguments.reference_field)
    reading = paths.reading_of(arguments)
    with spooled(r for file in arguments.files for r in read_corpus(file, reading, role)) as spool:
        yield scorers.open_scorer(arguments), spool.references()


def summarise(facts: Mapping[str, object], flag: str, arguments: Namespace) -> None:
    with open_output(None) as stream:
        if arguments.format == "json":
            stream.write(layout.as_json({"file": str(arguments.output), **facts}))
            return
        rows = [[k, f"{v:.6f}" if isinstance(v, float) else str(v)] for k, v in facts.items()]
        stream.write(layout.table([*rows, ["use with", f"{flag} {arguments.output}"]], (0, 1)))

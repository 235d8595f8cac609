"""`embedscore idf`, and what `embedscore baseline` shares with it."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from embedscore.analysis.fitting import fit_idf
from embedscore.cli import common, tables
from embedscore.files.columns import REFERENCE
from embedscore.files.read import read_corpus
from embedscore.files.spool import spooled
from embedscore.metrics.bertscore import BERTScorer


def run(arguments: Namespace) -> None:
    with corpus(arguments) as (scorer, texts):
        table = fit_idf(scorer, texts)
    table.save(arguments.output)
    facts = {"texts": table._texts, "tokens": len(table._counts), "idf": table._digest[:12]}
    summarise(facts, "--idf", arguments)


@contextmanager
def corpus(arguments: Namespace) -> Iterator[tuple[BERTScorer, Iterator[str]]]:
    common.check_files(arguments)
    role, reading = REFERENCE.named(arguments.reference_field), common.reading_of(arguments)
    with spooled(r for file in arguments.files for r in read_corpus(file, reading, role)) as spool:
        scorer = common.open_scorer(arguments, None)
        assert isinstance(scorer, BERTScorer)
        yield scorer, spool.references()


def summarise(facts: dict[str, Any], flag: str, arguments: Namespace) -> None:
    with common.open_output(None) as stream:
        if arguments.format == "json":
            stream.write(tables.as_json({"file": str(arguments.output), **facts}))
            return
        rows = [[k, f"{v:.6f}" if isinstance(v, float) else str(v)] for k, v in facts.items()]
        stream.write(tables.table([*rows, ["use with", f"{flag} {arguments.output}"]], (0, 1)))

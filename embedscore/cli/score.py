"""`embedscore score`."""

import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from embedscore.atomic import atomic_text
from embedscore.cli.arguments import FORMATS
from embedscore.cli.main import discard_stdout
from embedscore.errors import EmbedScoreError
from embedscore.files.lines import STDIN, name_of, read_lines
from embedscore.files.read import Record, read_aligned, read_jsonl
from embedscore.files.spool import Spool, spooled
from embedscore.files.write import Report
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.model import progress
from embedscore.metrics.results import Scores
from embedscore.metrics.semscore import SemScorer

_SHARED = ("device", "dtype", "revision", "threads", "max_length", "overflow", "cache_mb")
_ONLY_FOR = {
    "bertscore": ("lang", "layer", "idf", "idf_corpus", "save_idf", "rescale"),
    "semscore": ("pooling",),
}


def run(arguments: Namespace) -> None:
    _recover_pairs_file(arguments)
    _check_flags(arguments)
    _check_files(arguments)
    if arguments.pairs is None:
        records = read_aligned(arguments.candidates[0], arguments.references)
    else:
        records = read_jsonl(arguments.pairs)
    with spooled(records) as spool, _output(arguments.output) as stream:
        if not spool.count:
            file = name_of(arguments.pairs or arguments.candidates[0])
            raise EmbedScoreError(f"There are no pairs in {file}. Give at least one.")
        scorer = _scorer(arguments, spool)
        report = Report(stream, arguments.format or _format_of(arguments.output))
        with _progress_bar(spool.count):
            for block in spool.blocks():
                report.add([record.line for record in block], _score(scorer, block, arguments))
        report.finish()
    print(
        f"Scored {report.count:,} {'pair' if report.count == 1 else 'pairs'}: "
        f"{report.flags['empty']:,} blank, {report.flags['truncated']:,} truncated.",
        file=sys.stderr,
    )


def _recover_pairs_file(arguments: Namespace) -> None:
    """In `score --idf pairs.jsonl`, the file is the input and not the flag's value."""
    for flag in ("idf", "rescale"):
        value = getattr(arguments, flag)
        has_input = arguments.pairs or arguments.candidates or arguments.references
        if not has_input and isinstance(value, str) and value.lower().endswith((".jsonl", STDIN)):
            arguments.pairs = value
            setattr(arguments, flag, True)


def _check_flags(arguments: Namespace) -> None:
    given = [getattr(arguments, name) is not None for name in ("pairs", "candidates", "references")]
    if given not in ([True, False, False], [False, True, True]):
        raise EmbedScoreError(
            "Give either a JSON Lines file, or both -c CANDIDATES and -r REFERENCES."
        )
    if len(arguments.candidates or ()) > 1:
        raise EmbedScoreError("-c was given more than once. Score one file of candidates a run.")
    for metric, flags in _ONLY_FOR.items():
        for flag in flags:
            if metric != arguments.metric and getattr(arguments, flag) is not None:
                raise EmbedScoreError(
                    f"--{flag.replace('_', '-')} applies only to --metric {metric}. "
                    "Drop it, or change the metric."
                )
    if arguments.idf_corpus and isinstance(arguments.idf, str):
        raise EmbedScoreError("--idf TABLE and --idf-corpus both name the weights. Give one.")
    if arguments.save_idf and not (arguments.idf or arguments.idf_corpus):
        raise EmbedScoreError("--save-idf has no table to save. Add --idf or --idf-corpus.")


def _check_files(arguments: Namespace) -> None:
    inputs = [*(arguments.candidates or ()), *(arguments.references or ())]
    inputs += [arguments.pairs, arguments.idf_corpus, arguments.idf, arguments.rescale]
    if inputs.count(STDIN) > 1:
        raise EmbedScoreError("Standard input (-) can stand for only one file. Name the others.")
    if arguments.idf_corpus not in (None, STDIN) and not Path(arguments.idf_corpus).exists():
        raise EmbedScoreError(f"The IDF corpus {arguments.idf_corpus} is missing. Check the path.")
    if str(arguments.output) == STDIN:
        arguments.output = None
    taken = {Path(file).resolve() for file in inputs if isinstance(file, str) and file != STDIN}
    for output in filter(None, (arguments.output, arguments.save_idf)):
        if output.resolve() in taken:
            raise EmbedScoreError(
                f"{output} is also another file of this command, and writing would destroy it. "
                "Choose another name."
            )
        taken.add(output.resolve())


def _scorer(arguments: Namespace, spool: Spool) -> BERTScorer | SemScorer:
    shared: dict[str, Any] = {k: v for k in _SHARED if (v := getattr(arguments, k)) is not None}
    if arguments.metric == "semscore":
        return SemScorer(arguments.model, pooling=arguments.pooling, **shared)
    idf = False if arguments.idf is None else arguments.idf
    if arguments.idf_corpus is not None:
        idf = read_lines(arguments.idf_corpus)
    elif idf is True:
        idf = spool.references()  # one table for every block
    scorer = BERTScorer(
        arguments.model,
        lang=arguments.lang,
        layer=arguments.layer,
        idf=idf,
        rescale=False if arguments.rescale is None else arguments.rescale,
        **shared,
    )
    if arguments.save_idf and scorer.idf_table:
        scorer.idf_table.save(arguments.save_idf)
    return scorer


def _score(scorer: BERTScorer | SemScorer, block: list[Record], arguments: Namespace) -> Scores:
    try:
        return scorer.score([r.candidate for r in block], [r.references for r in block])
    except TooLongError as error:
        if error.reference is None:
            side, file = "The candidate", arguments.pairs or arguments.candidates[0]
        else:
            side, file = "A reference", arguments.pairs or arguments.references[error.reference]
        place = f"{side} in {name_of(file)}, line {block[error.row].line},"
        raise EmbedScoreError(error.at(place)) from error


def _format_of(output: Path | None) -> str:
    suffix = output.suffix[1:].lower() if output else ""
    return suffix if suffix in FORMATS else "table"


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    if path:
        with atomic_text(path) as stream:
            yield stream
        return
    try:
        yield sys.stdout
    except BrokenPipeError:
        raise
    except OSError as error:
        discard_stdout()
        raise EmbedScoreError(
            f"Cannot write the results: {error.strerror}. Check the free space."
        ) from error


@contextmanager
def _progress_bar(rows: int) -> Iterator[None]:
    """Shown on a terminal, once a job has taken two seconds."""
    lock = threading.Lock()
    layout = "Scoring {percentage:3.0f}%|{bar}| {n:,.0f}/{total:,} pairs [{elapsed}<{remaining}]"
    with tqdm(total=rows, bar_format=layout, delay=2, leave=False, disable=None) as bar:

        def advance(done: float) -> None:
            with lock:
                bar.update(min(done, rows - bar.n) if not bar.disable else 0)

        token = progress.set(advance)
        try:
            yield
        finally:
            progress.reset(token)

"""What the commands share: flags to a scorer, files to records, and where results go."""

import io
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from embedscore.atomic import atomic_text
from embedscore.cli.main import discard_stdout
from embedscore.errors import EmbedScoreError
from embedscore.files.columns import CANDIDATE, REFERENCE
from embedscore.files.lines import read_lines
from embedscore.files.read import Record, read_aligned, read_pairs
from embedscore.files.streams import STDIN, name_of, suffix_of
from embedscore.files.tables import TABLE_SUFFIXES, Reading
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.model import progress
from embedscore.metrics.results import Scores
from embedscore.metrics.scorers import Scorer, make_scorer

_SHARED = (
    *("device", "dtype", "revision", "threads", "max_length", "overflow"),
    *("cache_mb", "gpu_memory_mb"),
)
_NOT_TEXT = ("parquet", "gz", "xls", "xlsx", "csv", "tsv", "jsonl", "pdf", "jpg", "png", "svg")
_ONLY_FOR = {
    "bertscore": ("lang", "layer", "idf", "rescale", "tokenizer"),
    "semscore": ("pooling",),
}


def shared_settings(arguments: Namespace) -> dict[str, Any]:
    return {k: v for k in _SHARED if (v := getattr(arguments, k, None)) is not None}


def check_metric_flags(arguments: Namespace) -> None:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    for metric, flags in _ONLY_FOR.items():
        for flag in (*flags, *(("idf_corpus", "save_idf") if metric == "bertscore" else ())):
            if metric != arguments.metric and flag in given:
                raise EmbedScoreError(
                    f"--{flag.replace('_', '-')} applies only to --metric {metric}. "
                    "Drop it, or change the metric."
                )
    corpus = given.get("idf_corpus")
    if corpus and isinstance(arguments.idf, str):
        raise EmbedScoreError("--idf TABLE and --idf-corpus both name the weights. Give one.")
    if corpus not in (None, STDIN) and not Path(corpus).exists():
        raise EmbedScoreError(f"The IDF corpus {corpus} is missing. Check the path.")


def scorer_settings(arguments: Namespace, references: Iterable[str] | None) -> dict[str, Any]:
    """`references` are the corpus of a bare --idf: one table serves the whole command."""
    check_metric_flags(arguments)
    own = {
        k: v for k in _ONLY_FOR[arguments.metric] if (v := getattr(arguments, k, None)) is not None
    }
    if getattr(arguments, "idf_corpus", None) is not None:
        own["idf"] = read_lines(arguments.idf_corpus, getattr(arguments, "encoding", None))
    elif own.get("idf") is True and references is not None:
        own["idf"] = references
    return shared_settings(arguments) | own


def open_scorer(arguments: Namespace, references: Iterable[str] | None) -> Scorer:
    return make_scorer(arguments.metric, arguments.model, **scorer_settings(arguments, references))


def reading_of(arguments: Namespace) -> Reading:
    return Reading(arguments.encoding, arguments.sheet)


def table_records(file: str, arguments: Namespace) -> Iterator[Record]:
    roles = CANDIDATE.named(arguments.candidate_field), REFERENCE.named(arguments.reference_field)
    return _not_empty(read_pairs(file, reading_of(arguments), *roles), file)


def aligned_records(file: str, arguments: Namespace) -> Iterator[Record]:
    if arguments.candidate_field or arguments.reference_field:
        raise EmbedScoreError("Line-aligned files have no fields. Drop the --...-field flags.")
    return _not_empty(read_aligned(file, arguments.references, reading_of(arguments)), file)


def input_records(arguments: Namespace) -> Iterator[Record]:
    """Those of a table, or of -c and -r."""
    # In `score --idf pairs.jsonl`, the file is the input and not the flag's value.
    for flag in ("idf", "rescale"):
        value = getattr(arguments, flag, None)
        has_input = arguments.pairs or arguments.candidates or arguments.references
        is_table = isinstance(value, str) and (value == STDIN or suffix_of(value) in TABLE_SUFFIXES)
        if is_table and not has_input:
            arguments.pairs = value
            setattr(arguments, flag, True)
    given = [getattr(arguments, name) is not None for name in ("pairs", "candidates", "references")]
    if given not in ([True, False, False], [False, True, True]):
        raise EmbedScoreError(
            "Give either a table of pairs, or both -c CANDIDATES and -r REFERENCES."
        )
    if len(arguments.candidates or ()) > 1:
        raise EmbedScoreError("-c was given more than once. Score one file of candidates a run.")
    check_files(arguments)
    if arguments.pairs is None:
        return aligned_records(arguments.candidates[0], arguments)
    return table_records(arguments.pairs, arguments)


def _not_empty(records: Iterator[Record], file: str) -> Iterator[Record]:
    if (first := next(records, None)) is None:
        raise EmbedScoreError(f"There are no pairs in {name_of(file)}. Give at least one.")
    yield first
    yield from records


def check_files(arguments: Namespace) -> None:
    """No output may be one of the inputs, or another output."""
    flags, inputs = vars(arguments), list[Any]()
    for name in ("pairs", "files", "candidates", "references", "idf_corpus", "idf", "rescale"):
        inputs += value if isinstance(value := flags.get(name), list) else [value]
    if inputs.count(STDIN) > 1:
        raise EmbedScoreError("Standard input (-) can stand for only one file. Name the others.")
    if str(flags.get("output")) == STDIN:
        arguments.output = None
    taken = {Path(file).resolve() for file in inputs if isinstance(file, str) and file != STDIN}
    for output in filter(None, map(flags.get, ("output", "save_idf", "html"))):
        if output.resolve() in taken:
            raise EmbedScoreError(
                f"{output} is also another file of this command, and writing would destroy it. "
                "Choose another name."
            )
        if output.is_dir() or not output.resolve().parent.is_dir():
            problem = "it is a folder" if output.is_dir() else "its folder does not exist"
            raise EmbedScoreError(f"Cannot write {output}: {problem}. Choose another name.")
        taken.add(output.resolve())


@contextmanager
def placing_errors(
    records: Sequence[Record], file_of: Callable[[int | None], str]
) -> Iterator[None]:
    """Names a text that is too long by its place in the user's files.

    `file_of` gets the reference's index, or None for the candidate.
    """
    try:
        yield
    except TooLongError as error:
        raise _placed(error, records[error.row], file_of(error.reference)) from error


def score_all(
    scorer: Scorer, rows: Sequence[tuple[str, Record]], reference_files: Sequence[str] | None = None
) -> Scores:
    """Score records that are in memory. Each comes with its file."""
    records = [record for _, record in rows]
    try:
        with progress_bar(len(rows)):
            scores = scorer.score([r.candidate for r in records], [r.references for r in records])
    except TooLongError as error:
        file, index = rows[error.row][0], error.reference
        file = reference_files[index] if reference_files and index is not None else file
        raise _placed(error, records[error.row], file) from error
    report_flags(len(rows), int(scores.empty.sum()), int(scores.truncated.sum()))
    return scores


def report_flags(count: int, blank: int, truncated: int) -> None:
    pairs = f"{count:,} {'pair' if count == 1 else 'pairs'}"
    print(f"Scored {pairs}: {blank:,} blank, {truncated:,} truncated.", file=sys.stderr)


def _placed(error: TooLongError, record: Record, file: str) -> "RowError":
    side = "The candidate" if error.reference is None else "A reference"
    return RowError(error.at(f"{side} in {name_of(file)}, {record.unit} {record.line},"))


class RowError(EmbedScoreError):
    """A row that cannot be scored as it is, however often the command is repeated."""


def input_file(arguments: Namespace) -> Callable[[int | None], str]:
    return lambda index: str(
        arguments.pairs
        or (arguments.candidates[0] if index is None else arguments.references[index])
    )


@contextmanager
def open_output(path: Path | None, stdout: TextIO | None = None) -> Iterator[TextIO]:
    if path:
        with atomic_text(path) as stream:
            yield stream
        return
    stream = stdout or sys.stdout
    try:
        if isinstance(stream, io.TextIOWrapper):  # users' text goes out, whatever the locale
            stream.reconfigure(encoding="utf-8", errors="replace")
        yield stream
        stream.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        discard_stdout(stream)
        raise EmbedScoreError(
            f"Cannot write the results: {error.strerror}. Check the free space."
        ) from error


@contextmanager
def progress_bar(rows: int, done: int = 0) -> Iterator[None]:
    """Shown on a terminal, once a job has taken two seconds."""
    lock = threading.Lock()
    layout = "Scoring {percentage:3.0f}%|{bar}| {n:,.0f}/{total:,} pairs [{elapsed}<{remaining}]"
    with tqdm(
        total=rows, initial=done, bar_format=layout, delay=2, leave=False, disable=None
    ) as bar:

        def advance(done: float) -> None:
            with lock:
                bar.update(min(done, rows - bar.n) if not bar.disable else 0)

        token = progress.set(advance)
        try:
            yield
        finally:
            progress.reset(token)


def output_format(arguments: Namespace) -> str:
    suffix = arguments.output.suffix[1:].lower() if arguments.output else ""
    if not arguments.format and suffix not in arguments.formats and suffix in _NOT_TEXT:
        warnings.warn(f"This command writes no {suffix}. Writing its table as text.", stacklevel=1)
    return str(arguments.format or (suffix if suffix in arguments.formats else "table"))

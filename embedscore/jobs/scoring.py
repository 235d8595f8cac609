"""Scores a file of any size in steps, and goes on after an interruption."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, Protocol, TextIO

import numpy as np

from embedscore.engine.chunks import scoring_order
from embedscore.engine.progress import SILENT, Reporter, scaled, watching
from embedscore.errors import EmbedScoreError
from embedscore.files.reading.inputs import Input, RowError
from embedscore.files.reading.records import Record
from embedscore.files.reading.spool import Spool
from embedscore.files.writing.output import is_plain_file, open_output
from embedscore.files.writing.score_writer import Result, ScoreWriter
from embedscore.files.writing.summary import RunMetric, Summary
from embedscore.jobs.cut_sides import cut_sides, described
from embedscore.jobs.journal import Job, Step, open_journal
from embedscore.jobs.pacing import ByRows, ByTime, Pace
from embedscore.metrics.base.calls import capacity_of, score_rows
from embedscore.metrics.base.core import model_of
from embedscore.metrics.base.metric import Sweep, metric_of
from embedscore.metrics.base.results import FLAGS, CorpusScore, Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.base.signatures import without_version
from embedscore.text.overflow import TooLongError
from embedscore.text.reasoning import only_answers
from embedscore.text.rows import Row


@dataclass(frozen=True, slots=True)
class Output:
    path: Path | None  # None for `stdout`
    form: str
    resume: bool = False
    stdout: TextIO | None = None
    by: str | None = None  # the column whose slices get their own means
    skipped: int | None = None  # how many rows were, if the user chose to skip any

    def __post_init__(self) -> None:
        if not is_plain_file(self.path) and (self.resume or self.form in ("xlsx", "parquet")):
            what = "--resume" if self.resume else self.form
            raise EmbedScoreError(f"{what} needs -o FILE. Add it.")


class Runner(Protocol):
    """Where the scoring happens."""

    parts: list[RunMetric]
    pace: Pace
    fitted: dict[str, Any]  # the value of each setting that is fitted to a corpus
    cut: defaultdict[str, Counter[str]]  # by metric, the sides that it knows to have been cut

    def score(self, steps: Iterable[Sequence[Record]]) -> Iterator[list[Result]]:
        """The results in order, in lists of any size."""


class LocalRunner:
    """Scores in this process. Each step goes through every scorer in turn."""

    def __init__(self, scorers: Sequence[Scorer], source: Input, spool: Spool) -> None:
        self._scorers = scorers
        self._source = source
        self.parts = []
        self.cut: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.fitted: dict[str, Any] = {}
        for scorer in scorers:
            metric = metric_of(scorer)
            _check_readable(scorer, (record.row for block in spool.blocks() for record in block))
            corpus = corpus_score(scorer, spool)
            self.parts.append(RunMetric(metric, scorer.signature, len(scorers) == 1, corpus))
            self.fitted |= metric.fitted(scorer)
        capacities = list(map(capacity_of, scorers))
        self.pace: Pace = ByTime(max(each.step_characters for each in capacities))
        if any(part.metric.is_remote for part in self.parts):
            self.pace = ByRows(max(each.step_rows for each in capacities))

    def score(self, steps: Iterable[Sequence[Record]]) -> Iterator[list[Result]]:
        for step in steps:
            records = list(zip(repeat(self._source), step))
            rows = [record.row for record in step]
            columns: list[list[Any]] = []
            for scorer, part in zip(self._scorers, self.parts, strict=True):
                with scaled(1 / len(self._scorers)), _placing_faults(records):
                    scores = score_rows(scorer, rows)
                columns += part.metric.lists(scores).values()
                self.cut[part.metric.name] += cut_sides(scorer, rows, scores)
            yield list(zip(*columns, strict=True))


def _check_readable(scorer: Scorer, rows: Iterable[Row]) -> None:
    if model := model_of(scorer):
        model.check_readable(rows)


def corpus_score(scorer: Scorer, spool: Spool) -> CorpusScore | None:
    """None for a metric that has none."""
    of_corpus = metric_of(scorer).of_corpus
    blocks = ([record.row for record in block] for block in spool.blocks())
    return of_corpus(scorer, blocks) if of_corpus else None


def score_records(
    scorer: Scorer, records: Sequence[tuple[Input, Record]], reporter: Reporter = SILENT
) -> Scores:
    """Score records that are in memory. Each comes with its files, for any error to name."""
    _check_readable(scorer, (record.row for _, record in records))
    with _progress(reporter, len(records)):
        scores = _score(scorer, records)
    sides = cut_sides(scorer, [record.row for _, record in records], scores)
    reporter.tell(_news(len(records), *_flags(scores), sides))
    return scores


def sweep_records(
    sweep: Sweep, records: Sequence[tuple[Input, Record]], reporter: Reporter = SILENT
) -> Sequence[Scores]:
    """As `score_records`, for several results from one pass."""
    with _progress(reporter, len(records)), _placing_faults(records):
        results = sweep([record.row for _, record in records])
    reporter.tell(_news(len(records), *_flags(results[0]), Counter()))
    return results


def score_file(
    runner: Runner, spool: Spool, output: Output, reporter: Reporter = SILENT
) -> Summary:
    """Write the spool's scores. A file is written only once a journal holds them all."""
    if output.path and is_plain_file(output.path):
        summary = _through_journal(runner, spool, output, output.path, reporter)
    else:
        with _progress(reporter, spool.count):
            steps = runner.score(_steps(spool, runner.pace))
            summary = _write(runner, spool, output, chain.from_iterable(steps))
    for part in summary.parts:
        flags = summary.flagged(part, "empty"), summary.flagged(part, "truncated")
        title = "" if part.is_alone else part.metric.title
        reporter.tell(_news(summary.whole.count, *flags, runner.cut[part.metric.name], title))
    return summary


def _through_journal(
    runner: Runner, spool: Spool, output: Output, path: Path, reporter: Reporter
) -> Summary:
    *first, last = (part.signature for part in runner.parts)
    signature = " ".join([*map(without_version, first), last])
    with open_journal(path, Job(spool.digest, signature)) as journal:
        if output.resume:
            checks = _passes_a_spot_check, _is_unmoved
            journal.resume(*(partial(check, runner, spool) for check in checks))
        else:
            journal.start_over()
        if journal.count:
            reporter.tell(f"Resuming after {journal.count:,} of {spool.count:,} pairs.")
        try:
            with _progress(reporter, spool.count, journal.count):
                for step in runner.score(_steps(spool, runner.pace, journal.count)):
                    journal.add(step)
        except RowError:
            journal.clear()
            raise
        except (KeyboardInterrupt, SystemExit):
            reporter.tell(f"Stopped at {journal.count:,} pairs. --resume goes on.")
            raise
        return _write(runner, spool, output, journal.results())


def _passes_a_spot_check(runner: Runner, spool: Spool, steps: Iterator[Step]) -> bool:
    """Whether the last row of each step scores as stored. After a lost line it would not."""
    waiting = chain.from_iterable(_steps(spool, ByRows(spool.count)))
    width = sum(len(part.metric.fields) + len(FLAGS) for part in runner.parts)
    records = []
    stored = []
    for step in steps:
        its_records = list(islice(waiting, len(step)))
        if not step or len(its_records) < len(step) or not all(_is_result(r, width) for r in step):
            return False
        records.append(its_records[-1])
        stored.append(step[-1])
    found = runner.score(runner.pace.steps(records))
    return np.allclose(list(chain.from_iterable(found)), stored, rtol=0, atol=1e-5)


def _is_unmoved(runner: Runner, spool: Spool, steps: Iterator[Step]) -> bool:
    """Whether the safe defaults give these rows the scores that they have."""
    names = [name for part in runner.parts for name in part.metric.output_names]
    results = list(chain.from_iterable(steps))
    flags = (zip(names, result, strict=False) for result in results)
    if any(name == "truncated" and value for its in flags for name, value in its):
        return False
    records = islice(chain.from_iterable(_steps(spool, ByRows(spool.count))), len(results))
    rows = [record.row for record in records]
    is_plain = (_is_mostly_ascii(text) for row in rows for text in row.texts)
    return all(is_plain) and [r.texts for r in only_answers(rows, True)] == [r.texts for r in rows]


def _is_mostly_ascii(text: str) -> bool:
    """Then every model knows it, and BLEU splits it at spaces."""
    return text.isascii() or 4 * len(text.encode("ascii", "ignore")) > 3 * len(text)


def _is_result(value: object, width: int) -> bool:
    if not isinstance(value, list) or len(value) != width:
        return False
    return all(isinstance(part, float | bool) for part in value)


def _steps(spool: Spool, pace: Pace, done: int = 0) -> Iterator[Sequence[Record]]:
    """The rows after the first `done`, in the order of scoring."""
    for block in spool.blocks():
        waiting = [block[index] for index in _order(block)[done:]]
        done = max(0, done - len(block))
        yield from pace.steps(waiting)


def _order(block: Sequence[Record]) -> list[int]:
    return scoring_order(record.row.references for record in block)


def _write(runner: Runner, spool: Spool, output: Output, results: Iterator[Result]) -> Summary:
    """`results` are in the order of scoring."""
    summary = Summary(runner.parts, output.by, output.skipped)
    with open_output(output.path, output.stdout) as stream:
        writer = ScoreWriter(stream, output.form, summary, spool)
        for block in spool.blocks():
            placed = dict(zip(_order(block), islice(results, len(block)), strict=True))
            writer.add(block, [placed[index] for index in range(len(block))])
        writer.finish()
    return summary


def _score(scorer: Scorer, records: Sequence[tuple[Input, Record]]) -> Scores:
    with _placing_faults(records):
        return score_rows(scorer, [record.row for _, record in records])


@contextmanager
def _placing_faults(records: Sequence[tuple[Input, Record]]) -> Iterator[None]:
    try:
        yield
    except TooLongError as error:
        source, record = records[error.row]
        raise source.placed(error, record) from error


@contextmanager
def _progress(reporter: Reporter, total: int, done: int = 0) -> Iterator[None]:
    with reporter.progress("Scoring", "pairs", total, done) as advance, watching(advance):
        yield


def _flags(scores: Scores) -> tuple[int, int]:
    return int(scores.empty.sum()), int(scores.truncated.sum())


def _news(count: int, blank: int, truncated: int, sides: Counter[str], metric: str = "") -> str:
    pairs = f"{count:,} {'pair' if count == 1 else 'pairs'}"
    cut = f"{truncated:,} truncated{described(sides, truncated)}"
    return f"Scored {pairs}{metric and f' by {metric}'}: {blank:,} blank, {cut}."

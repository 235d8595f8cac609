"""`embedscore score`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, TextIO

from embedscore.cli import common
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.journal import open_journal
from embedscore.files.read import Record
from embedscore.files.spool import Spool, spooled
from embedscore.files.write import Report, Result, check_format
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import scoring_order
from embedscore.metrics.results import result_columns
from embedscore.metrics.scorers import SCORE_NAMES

if TYPE_CHECKING:
    from embedscore.cli.on_ray import OnRay

_STEP_ROWS = 64  # for each core; an interrupted job loses at most one step


def run(arguments: Namespace) -> int:
    records = common.input_records(arguments)
    common.check_metric_flags(arguments)
    if arguments.save_idf and not (arguments.idf or arguments.idf_corpus):
        raise EmbedScoreError("--save-idf has no table to save. Add --idf or --idf-corpus.")
    output, form = arguments.output, common.output_format(arguments)
    is_file = output is not None and (output.is_file() or not output.exists())
    if not is_file and (arguments.resume or form == "xlsx"):
        raise EmbedScoreError(
            f"{'--resume' if arguments.resume else 'xlsx'} needs -o FILE. Add it."
        )
    if arguments.ray_actors and not arguments.ray:
        raise EmbedScoreError("--ray-actors needs --ray ADDRESS. Add it.")
    stdout = sys.stdout
    with spooled(records) as spool, ExitStack() as stack:
        check_format(form, spool.count)
        engine = _on_ray(arguments, spool, stack) if arguments.ray else _Local(arguments, spool)
        if arguments.save_idf and engine.idf_table:
            engine.idf_table.save(arguments.save_idf)
        job = _Job(arguments, spool, engine, form, stdout)
        report = job.to_file() if is_file else job.to_stream()
    common.report_flags(report.count, report.flags["empty"], report.flags["truncated"])
    name, mean = report.means.popitem()
    if arguments.fail_under is not None and mean < arguments.fail_under:
        print(f"The mean {name}, {mean:.6f}, is under {arguments.fail_under}.", file=sys.stderr)
        return 1
    return 0


def _on_ray(arguments: Namespace, spool: Spool, stack: ExitStack) -> "OnRay":
    with needs_extra("ray", "--ray"):
        from embedscore.cli.on_ray import OnRay, connected
    stack.enter_context(connected(arguments.ray))
    return OnRay(arguments, spool)


class _Local:
    def __init__(self, arguments: Namespace, spool: Spool) -> None:
        self._scorer = scorer = common.open_scorer(arguments, spool.references())
        self._file_of, encoder = common.input_file(arguments), scorer._model.encoder
        self.signature = scorer.signature
        self.idf_table = scorer.idf_table if isinstance(scorer, BERTScorer) else None
        self.step_rows = 4096 if encoder.is_bucketed else _STEP_ROWS * max(2, encoder.threads)

    def score(self, steps: Iterable[list[Record]]) -> Iterator[list[Result]]:
        for step in steps:
            with common.placing_errors(step, self._file_of):
                scores = self._scorer.score(
                    [r.candidate for r in step], [r.references for r in step]
                )
            yield list(zip(*result_columns(scores).values(), strict=True))


@dataclass
class _Job:
    _arguments: Namespace
    _spool: Spool
    _engine: "_Local | OnRay"
    _form: str
    _stdout: TextIO

    def to_stream(self) -> Report:
        with common.progress_bar(self._spool.count):
            return self._write(chain.from_iterable(self._engine.score(self._steps(0))))

    def to_file(self) -> Report:
        """Scores go to a journal, and the file is written only once all are there."""
        total = self._spool.count
        with open_journal(self._arguments.output) as journal:
            job = {"input": self._spool.digest, "signature": self._engine.signature}
            journal.begin(job, self._arguments.resume)
            if journal.count:
                print(f"Resuming after {journal.count:,} of {total:,} pairs.", file=sys.stderr)
            try:
                with common.progress_bar(total, journal.count):
                    for step in self._engine.score(self._steps(journal.count)):
                        journal.add(step)
            except common.RowError:
                journal.clear()
                raise
            except (KeyboardInterrupt, SystemExit):
                print(f"Stopped at {journal.count:,} pairs. --resume goes on.", file=sys.stderr)
                raise
            return self._write(journal.results())

    def _steps(self, done: int) -> Iterator[list[Record]]:
        """The rows after the first `done`, in the order of scoring."""
        size = self._engine.step_rows
        for block in self._spool.blocks():
            order = [block[i] for i in scoring_order(r.references for r in block)[done:]]
            done = max(0, done - len(block))
            yield from (order[start : start + size] for start in range(0, len(order), size))

    def _write(self, results: Iterable[Result]) -> Report:
        names, results = SCORE_NAMES[self._arguments.metric], iter(results)
        with common.open_output(self._arguments.output, self._stdout) as stream:
            report = Report(stream, self._form, names, self._spool.others, self._engine.signature)
            for block in self._spool.blocks():
                order = scoring_order(record.references for record in block)
                placed = dict(zip(order, islice(results, len(block)), strict=True))
                report.add(block, (placed[index] for index in range(len(block))))
            report.finish()
        return report

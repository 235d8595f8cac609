"""`embedscore explain`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, TextIO

import numpy as np

from embedscore.analysis.explanation.explanations import Explanation, explain, explanation_card
from embedscore.analysis.explanation.terminal_view import (
    claim_lines,
    overview,
    reasoning_lines,
    token_tables,
)
from embedscore.analysis.explanation.verdicts import reasoning_card, reasonings
from embedscore.analysis.reports import page
from embedscore.cli import flags, inputs, outputs, scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.columns.cell_text import text_of
from embedscore.files.reading.inputs import Input
from embedscore.files.reading.records import Record
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.jobs.scoring import score_records
from embedscore.metrics.base.metric import Metric, all_metrics, metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.correctness.scorer import CorrectnessScores
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import CANDIDATE, QUESTION, read_columns


class _Explained(NamedTuple):
    line: int
    title: str
    explanation: Explanation


def add_arguments(parser: ArgumentParser) -> None:
    flags.pairs(parser)
    add = parser.add_argument_group("which pairs").add_argument
    add("--candidate-text", metavar="TEXT", help="in place of a file")
    add("--reference-text", metavar="TEXT", action="append", help="may be repeated")
    add("--source-text", metavar="TEXT", action="append", help="for a metric that reads sources")
    add("--question-text", metavar="TEXT", help="for a metric that reads a question")
    add("--line", type=int, action="append", metavar="N", help="the row that `score` calls line N")
    text = "of more rows than this, the lowest scoring (default: 20; for a picture, 1)"
    add("--worst", type=flags.positive, metavar="N", help=text)
    add("--color", choices=("auto", "always", "never"), default="auto", help="in the table")
    flags.output(parser, "table", "json", "html", "png", "svg")
    metrics = [each for each in all_metrics() if each.matches_tokens or each.details or each.texts]
    flags.scorer(parser, metrics)


def run(arguments: Namespace) -> None:
    form = outputs.output_format(arguments)
    metric = scorers.chosen_metric(arguments)
    source, records = _read(arguments, metric)
    is_picture = form in ("png", "svg")
    if is_picture and not metric.matches_tokens:
        raise EmbedScoreError(f"{metric.title} has no heat map. Write html.")
    if is_picture:
        with needs_extra("analysis", "A heat map"):
            from embedscore.analysis.explanation.heatmap import picture
        if len(arguments.line or ()) > 1 or (arguments.worst or 1) > 1:
            raise EmbedScoreError("A heat map shows one pair. Choose one --line, or write html.")
        if form == "png" and not arguments.output and sys.stdout and sys.stdout.isatty():
            raise EmbedScoreError("A PNG is not for a terminal. Add -o FILE.")
    chosen = _at_lines(records, arguments.line or ())
    scorer = scorers.open_scorer(arguments, (t for each in records for t in each.row.references))
    most = arguments.worst or (1 if is_picture else 20)
    chosen = chosen or _lowest(scorer, source, records, most)
    if not metric.matches_tokens:
        scores = score_records(scorer, [(source, record) for record in chosen])
        return _write_findings(arguments, form, chosen, scores)
    found = [_explain(scorer, source, record) for record in chosen]

    with open_output(arguments.output) as stream:
        if is_picture:
            stream.buffer.write(picture(found[0].explanation.best, form))
        elif form == "json":
            rows = [{"line": each.line, **_as_dict(each.explanation)} for each in found]
            stream.write(formatting.as_json({"signature": scorer.signature, "rows": rows}))
        elif form == "html":
            cards = [explanation_card(each.title, each.explanation) for each in found]
            title = "Why these scores?"
            stream.write(page.page(title, {"": cards}, scorer.signature, has_legend=True))
        else:
            colour = _has_colour(arguments.color, stream)
            for each in found:
                stream.write(f"{each.title}: {overview(each.explanation, colour)}\n")
            stream.write(token_tables(found[0].explanation) if len(found) == 1 else "")
            stream.write(f"{scorer.signature}\n")


def _write_findings(
    arguments: Namespace, form: str, records: Sequence[Record], scores: Scores
) -> None:
    """Each row's claims, or what decided on its answer."""
    metric = metric_of(scores)
    findings: Sequence[Any]
    rows: list[tuple[str, str, Any]]
    card: Callable[[str, str, Any], page.Card]
    lines: Callable[[Any, bool], str]
    columns = {"line": [record.line for record in records], **metric.lists(scores)}
    if isinstance(scores, CorrectnessScores):
        findings = reasonings([record.row for record in records], scores)
        columns |= {name: [getattr(e, name) for e in findings] for name in ("expected", "reason")}
        title, card, lines = "Is each answer right?", reasoning_card, reasoning_lines
    else:
        findings = metric.details_of(scores)
        title, card, lines = "Is each claim supported?", page.claims_card, claim_lines
    values = (f"{metric.main} {value:.4f}" for value in metric.values(scores))
    rows = list(zip(map(_title, records), values, findings, strict=True))
    with open_output(arguments.output) as stream:
        if form == "json":
            cells = zip(*columns.values(), strict=True)
            listed = [dict(zip(columns, row, strict=True)) for row in cells]
            stream.write(formatting.as_json({"signature": scores.signature, "rows": listed}))
        elif form == "html":
            cards = [card(*row) for row in rows]
            stream.write(page.page(title, {"": cards}, scores.signature, has_legend=False))
        else:
            colour = _has_colour(arguments.color, stream)
            for heading, value, finding in rows:
                stream.write(f"{heading}: {value}\n{lines(finding, colour)}\n")
            stream.write(f"{scores.signature}\n")


def _read(arguments: Namespace, metric: Metric) -> tuple[Input, list[Record]]:
    _, other = metric.reads
    flag = f"--{other.name}-text"
    typed = {"--reference-text": arguments.reference_text, "--source-text": arguments.source_text}
    candidate = arguments.candidate_text
    if candidate is None and not any(typed.values()):
        source = inputs.only_input(arguments)
        return source, list(source.records(metric.reads, metric.may_read))
    has_file = arguments.pairs or arguments.candidates or arguments.references
    if candidate is None or [name for name in typed if typed[name]] != [flag] or has_file:
        raise EmbedScoreError(f"Give both --candidate-text and {flag}, or else files.")
    outputs.check_files(arguments)
    for name, text in [("--candidate-text", candidate), *((flag, text) for text in typed[flag])]:
        text_of(text, name)  # so that a refusal names the flag
    question = text_of(arguments.question_text or "", "--question-text")
    [row] = read_columns({CANDIDATE: [candidate], other: [typed[flag]], QUESTION: [question]})
    return Input("the arguments"), [Record(1, row, {}, "pair")]


def _title(record: Record) -> str:
    return f"{record.unit.title()} {record.line}"


def _at_lines(records: list[Record], lines: Sequence[int]) -> list[Record]:
    by_line = {record.line: record for record in records}
    for line in lines:
        if line not in by_line:
            raise EmbedScoreError(f"No pair is at line {line}. The last is at {records[-1].line}.")
    return [by_line[line] for line in lines]


def _lowest(scorer: Scorer, source: Input, records: list[Record], most: int) -> list[Record]:
    if len(records) <= most:
        return records
    scores = score_records(scorer, [(source, record) for record in records], TERMINAL)
    values = np.where(scores.empty, np.inf, metric_of(scorer).values(scores))
    TERMINAL.tell(f"Showing the lowest {most} that are not blank. --line chooses.")
    return [records[index] for index in np.argsort(values, kind="stable")[:most]]


def _explain(scorer: Scorer, source: Input, record: Record) -> _Explained:
    try:
        explanation = explain(scorer, record.row.candidate, record.row.references)
    except TooLongError as error:
        raise source.placed(error, record) from error
    return _Explained(record.line, _title(record), explanation)


def _has_colour(choice: str, stream: TextIO) -> bool:
    if choice == "auto":
        return stream.isatty() and not os.environ.get("NO_COLOR")
    return choice == "always"


def _as_dict(explanation: Explanation) -> dict[str, object]:
    light = [replace(alignment, cosines=None) for alignment in explanation.alignments]
    content = asdict(replace(explanation, alignments=light))
    for alignment in content["alignments"]:
        del alignment["cosines"]
    return content

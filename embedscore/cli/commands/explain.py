"""`embedscore explain`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, TextIO

import numpy as np

from embedscore.analysis.explanation.claims_view import Claims, claim_lines, claims_card
from embedscore.analysis.explanation.explanations import Explanation, explain, explanation_card
from embedscore.analysis.explanation.terminal_view import overview, reasoning_lines, token_tables
from embedscore.analysis.explanation.verdicts import reasoning_card, reasonings
from embedscore.analysis.reports import page
from embedscore.cli import flags, inputs, outputs, scorers, typed_texts
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.reading.inputs import Input
from embedscore.files.reading.records import Record
from embedscore.files.saved_scores import as_it_was_scored, saved_parts, saved_result
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.jobs.scoring import score_records
from embedscore.metrics.base.metric import all_metrics, metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.correctness.scorer import CorrectnessScores
from embedscore.text.overflow import TooLongError

_MOST_ROWS = 20


class _Explained(NamedTuple):
    line: int
    title: str
    explanation: Explanation


def add_arguments(parser: ArgumentParser) -> None:
    flags.pairs(parser)
    typed_texts.add_arguments(parser)
    add = parser.add_argument_group("which pairs").add_argument
    add("--line", type=int, action="append", metavar="N", help="the row that `score` calls line N")
    text = "of more rows than this, the lowest scoring (default: 20; for a picture, 1)"
    add("--worst", type=flags.positive, metavar="N", help=text)
    add("--color", choices=("auto", "always", "never"), default="auto", help="in the table")
    flags.output(parser, "table", "json", "html", "png", "svg")
    metrics = [each for each in all_metrics() if each.matches_tokens or each.details or each.texts]
    flags.scorer(parser, metrics)


def run(arguments: Namespace) -> None:
    form = outputs.output_format(arguments)
    is_picture = form in ("png", "svg")
    if not is_picture and (saved := _saved(arguments)):
        return _write_findings(arguments, form, *saved)
    metric = scorers.chosen_metric(arguments)
    source = typed_texts.input_of(arguments, [metric])
    records = list(source.records(metric.reads, metric.may_read))
    if is_picture and not metric.matches_tokens:
        raise EmbedScoreError(f"{metric.title} has no heat map. Write html.")
    if is_picture:
        with needs_extra("analysis", "A heat map"):
            from embedscore.analysis.explanation.heatmap import picture
        if len(arguments.line or ()) > 1 or (arguments.worst or 1) > 1:
            raise EmbedScoreError("A heat map shows one pair. Choose one --line, or write html.")
        outputs.check_screen(arguments, form)
    chosen = _at_lines(records, arguments.line or ())
    scorer = scorers.open_scorer(arguments, (t for each in records for t in each.row.references))
    most = arguments.worst or (1 if is_picture else _MOST_ROWS)
    placed = [(source, record) for record in records]
    chosen = chosen or _lowest(records, most, lambda: score_records(scorer, placed, TERMINAL))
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
        questions = [record.row.question for record in records]
        findings = list(map(Claims, metric.details_of(scores), questions))
        columns |= {"question": questions} if any(questions) else {}
        title, card, lines = "Is each claim supported?", claims_card, claim_lines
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


def _saved(arguments: Namespace) -> tuple[list[Record], Scores] | None:
    """The chosen rows of a file that `score` wrote, if it has all that is to be shown."""
    file = arguments.pairs
    found = saved_parts(file, inputs.reading_of(arguments)) if file else []
    wanted = inputs.named_metrics(arguments)
    usable = [each.metric.name for each in found if each.metric.details or each.metric.texts]
    name = next((each for each in wanted or usable if each in usable), None)
    if not name:
        if found:
            TERMINAL.tell(
                "The saved scores cannot be explained by themselves, so texts are scored."
            )
        return None
    arguments.metric = name
    outputs.check_files(arguments)
    saved = inputs.saved_scores([file], [name], arguments)
    if not saved:
        return None
    part = saved.parts[0][file]
    records = list(map(as_it_was_scored, saved.files[file]))
    chosen = _at_lines(records, arguments.line or ()) or _lowest(
        records, arguments.worst or _MOST_ROWS, lambda: saved_result(records, part, file)
    )
    return chosen, saved_result(chosen, part, file)


def _title(record: Record) -> str:
    return f"{record.unit.title()} {record.line}"


def _at_lines(records: list[Record], lines: Sequence[int]) -> list[Record]:
    by_line = {record.line: record for record in records}
    for line in lines:
        if line not in by_line:
            raise EmbedScoreError(f"No pair is at line {line}. The last is at {records[-1].line}.")
    return [by_line[line] for line in lines]


def _lowest(records: list[Record], most: int, score: Callable[[], Scores]) -> list[Record]:
    if len(records) <= most:
        return records
    scores = score()
    values = np.where(scores.empty, np.inf, metric_of(scores).values(scores))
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

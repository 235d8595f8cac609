"""`embedscore explain`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple, TextIO

import numpy as np

from embedscore.analysis import page
from embedscore.analysis.explanation import WEAK, Explanation, Token, explain
from embedscore.analysis.marks import pieces
from embedscore.cli import paths, scorers
from embedscore.cli.claims import claim_lines
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra, printable
from embedscore.files import layout
from embedscore.files.inputs import Input
from embedscore.files.output import open_output
from embedscore.files.read import Record
from embedscore.files.texts import text_of
from embedscore.jobs.scoring import score_records
from embedscore.metrics.metric import Metric, metric_of
from embedscore.metrics.scorer import Scorer
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import CANDIDATE, read_columns

_ADDED = 34  # blue
_LOST = 31  # red
_MOST_TOKENS = 60  # of a side, in the table of one pair


class _Explained(NamedTuple):
    line: int
    title: str
    explanation: Explanation


def run(arguments: Namespace) -> None:
    form = paths.output_format(arguments)
    metric = scorers.chosen_metric(arguments)
    source, records = _read(arguments, metric)
    is_picture = form in ("png", "svg")
    if is_picture and not metric.matches_tokens:
        raise EmbedScoreError(f"{metric.title} has no heat map. Write html.")
    if is_picture:
        with needs_extra("analysis", "A heat map"):
            from embedscore.analysis.heatmap import picture
        if len(arguments.line or ()) > 1 or (arguments.worst or 1) > 1:
            raise EmbedScoreError("A heat map shows one pair. Choose one --line, or write html.")
        if form == "png" and not arguments.output and sys.stdout and sys.stdout.isatty():
            raise EmbedScoreError("A PNG is not for a terminal. Add -o FILE.")
    chosen = _at_lines(records, arguments.line or ())
    scorer = scorers.open_scorer(arguments, (t for each in records for t in each.row.references))
    most = arguments.worst or (1 if is_picture else 20)
    chosen = chosen or _lowest(scorer, source, records, most)
    if metric.details:
        return _write_claims(arguments, form, scorer, source, chosen)
    found = [_explain(scorer, source, record) for record in chosen]

    with open_output(arguments.output) as stream:
        if is_picture:
            stream.buffer.write(picture(found[0].explanation.best, form))
        elif form == "json":
            rows = [{"line": each.line, **_as_dict(each.explanation)} for each in found]
            stream.write(layout.as_json({"signature": scorer.signature, "rows": rows}))
        elif form == "html":
            cards = [page.card(each.title, each.explanation) for each in found]
            title = "Why these scores?"
            stream.write(page.page(title, {"": cards}, scorer.signature, has_legend=True))
        else:
            colour = _has_colour(arguments.color, stream)
            for each in found:
                stream.write(f"{each.title}: {_overview(each.explanation, colour)}\n")
            stream.write(_details(found[0].explanation) if len(found) == 1 else "")
            stream.write(f"{scorer.signature}\n")


def _write_claims(
    arguments: Namespace, form: str, scorer: Scorer, source: Input, records: Sequence[Record]
) -> None:
    metric = metric_of(scorer)
    scores = score_records(scorer, [(source, record) for record in records])
    rows = list(zip(records, metric.values(scores), metric.details_of(scores), strict=True))
    with open_output(arguments.output) as stream:
        if form == "json":
            columns = {"line": [record.line for record in records], **metric.lists(scores)}
            listed = [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
            stream.write(layout.as_json({"signature": scorer.signature, "rows": listed}))
        elif form == "html":
            cards = [
                page.claims_card(_title(record), f"{metric.main} {value:.4f}", claims)
                for record, value, claims in rows
            ]
            title = "Is each claim supported?"
            stream.write(page.page(title, {"": cards}, scorer.signature, has_legend=False))
        else:
            colour = _has_colour(arguments.color, stream)
            for record, value, claims in rows:
                stream.write(f"{_title(record)}: {metric.main} {value:.4f}\n")
                stream.write(f"{claim_lines(claims, colour)}\n")
            stream.write(f"{scorer.signature}\n")


def _read(arguments: Namespace, metric: Metric) -> tuple[Input, list[Record]]:
    _, other = metric.reads
    flag = f"--{other.name}-text"
    typed = {"--reference-text": arguments.reference_text, "--source-text": arguments.source_text}
    candidate = arguments.candidate_text
    if candidate is None and not any(typed.values()):
        source = paths.only_input(arguments)
        return source, list(source.records(metric.reads))
    has_file = arguments.pairs or arguments.candidates or arguments.references
    if candidate is None or [name for name in typed if typed[name]] != [flag] or has_file:
        raise EmbedScoreError(f"Give both --candidate-text and {flag}, or else files.")
    paths.check_files(arguments)
    for name, text in [("--candidate-text", candidate), *((flag, text) for text in typed[flag])]:
        text_of(text, name)  # so that a refusal names the flag
    [row] = read_columns({CANDIDATE: [candidate], other: [typed[flag]]})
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


def _overview(explanation: Explanation, colour: bool) -> str:
    best = explanation.best
    lines = {
        "candidate": _marked(best.candidate, best.candidate_tokens, _ADDED * colour),
        "reference": _marked(best.reference, best.reference_tokens, _LOST * colour),
        "left out": " | ".join(map(printable, best.left_out)),
        "added": " | ".join(map(printable, best.added)),
        "note": " ".join(page.notes(explanation)),
    }
    body = "".join(f"  {name:<11}{text}\n" for name, text in lines.items() if text)
    return f"{page.summary(explanation)}\n{body}"


def _marked(text: str, tokens: list[Token], colour: int) -> str:
    def shown(text: str, strength: float) -> str:
        style = f"1;4;{colour}" if strength < WEAK else colour
        return f"\x1b[{style}m{text}\x1b[0m" if colour and strength < (1 + WEAK) / 2 else text

    return "".join(shown(printable(p.text, 400), p.strength) for p in pieces(text, tokens))


def _details(explanation: Explanation) -> str:
    """Each side's tokens, against the reference that gave that side's score."""
    text = ""
    for name, side in (("precision", "candidate"), ("recall", "reference")):
        alignment = explanation.alignments[explanation.winners[name]]
        both = alignment.candidate_tokens, alignment.reference_tokens
        own, others = both if side == "candidate" else both[::-1]
        weighed = [token for token in own if token.weight]
        if not weighed:
            continue
        rows = [[f"{side} token", "at", "best match", "similarity", "weight", "adds"]]
        for token in weighed[:_MOST_TOKENS]:
            numbers = token.similarity, token.weight, token.similarity * token.weight
            match = others[token.match].text or "(start or end)"
            at = f"{token.start}-{token.end}"
            rows.append([token.text or "(end)", at, match, *(f"{n:.4f}" for n in numbers)])
        rest = weighed[_MOST_TOKENS:]
        if rest:
            added = sum(token.similarity * token.weight for token in rest)
            rows.append([f"({len(rest)} more)", "", "", "", "", f"{added:.4f}"])
        rows.append([name, "", "", "", "", f"{getattr(alignment, name):.4f}"])
        text += f"{layout.table(rows, (0, 2))}\n"
    return text

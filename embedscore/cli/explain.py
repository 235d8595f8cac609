"""`embedscore explain`."""

import os
import sys
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from embedscore.analysis import page
from embedscore.analysis.explanation import WEAK, Explanation, Token, explain
from embedscore.analysis.marks import pieces, printable
from embedscore.cli import common, tables
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.read import Record, text_of
from embedscore.metrics.bertscore import BERTScorer

_ADDED, _LOST = 34, 31  # blue and red
_MOST_TOKENS = 60  # of a side, in the table of one pair


def run(arguments: Namespace) -> None:
    form, records = common.output_format(arguments), _records(arguments)
    is_picture = form in ("png", "svg")
    if is_picture:
        with needs_extra("analysis", "A heat map"):
            from embedscore.analysis.heatmap import picture
        if len(arguments.line or ()) > 1 or (arguments.worst or 1) > 1:
            raise EmbedScoreError("A heat map shows one pair. Choose one --line, or write html.")
        if form == "png" and not arguments.output and sys.stdout.isatty():
            raise EmbedScoreError("A PNG is not for a terminal. Add -o FILE.")
    by_line = {record.line: record for record in records}
    for line in (line for line in arguments.line or () if line not in by_line):
        raise EmbedScoreError(f"No pair is at line {line}. The last is at {records[-1].line}.")
    scorer = common.open_scorer(arguments, (text for r in records for text in r.references))
    assert isinstance(scorer, BERTScorer)
    file, most = common.input_file(arguments), arguments.worst or (1 if is_picture else 20)
    if arguments.line:
        records = [by_line[line] for line in arguments.line]
    elif len(records) > most:
        scores = common.score_all(scorer, [(file(None), r) for r in records], arguments.references)
        lowest = np.argsort(np.where(scores.empty, np.inf, scores.f1), kind="stable")[:most]  # type: ignore[union-attr]
        print(f"Showing the lowest {most} that are not blank. --line chooses.", file=sys.stderr)
        records = [records[index] for index in lowest]
    found = []
    for record in records:
        with common.placing_errors([record], file):
            found.append((record, explain(scorer, record.candidate, record.references)))

    with common.open_output(arguments.output) as stream:
        if is_picture:
            stream.buffer.write(picture(found[0][1].best, form))
        elif form == "json":
            rows = [{"line": record.line, **_as_dict(each)} for record, each in found]
            stream.write(tables.as_json({"signature": scorer.signature, "rows": rows}))
        elif form == "html":
            cards = [page.card(f"{record.unit.title()} {record.line}", e) for record, e in found]
            stream.write(page.page("Why these scores?", [page.legend(), *cards], scorer.signature))
        else:
            automatic = stream.isatty() and not os.environ.get("NO_COLOR")
            colour = {"always": True, "never": False}.get(arguments.color, automatic)
            for record, each in found:
                stream.write(f"{record.unit.title()} {record.line}: {_overview(each, colour)}\n")
            stream.write(_details(found[0][1]) if len(found) == 1 else "")
            stream.write(f"{scorer.signature}\n")


def _records(arguments: Namespace) -> list[Record]:
    candidate, references = arguments.candidate_text, arguments.reference_text
    if candidate is None and references is None:
        return list(common.input_records(arguments))
    has_file = arguments.pairs or arguments.candidates or arguments.references
    if candidate is None or references is None or has_file:
        raise EmbedScoreError("Give both --candidate-text and --reference-text, or else files.")
    common.check_files(arguments)
    arguments.pairs = "the arguments"
    group = [text_of(text, "--reference-text") for text in references]
    return [Record(1, text_of(candidate, "--candidate-text"), group, {}, "pair")]


def _as_dict(explanation: Explanation) -> dict[str, Any]:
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
        if not (weighed := [token for token in own if token.weight]):
            continue
        rows = [[f"{side} token", "at", "best match", "similarity", "weight", "adds"]]
        for token in weighed[:_MOST_TOKENS]:
            numbers = token.similarity, token.weight, token.similarity * token.weight
            match = others[token.match].text or "(start or end)"
            at = f"{token.start}-{token.end}"
            rows.append([token.text or "(end)", at, match, *(f"{n:.4f}" for n in numbers)])
        if rest := weighed[_MOST_TOKENS:]:
            added = sum(token.similarity * token.weight for token in rest)
            rows.append([f"({len(rest)} more)", "", "", "", "", f"{added:.4f}"])
        rows.append([name, "", "", "", "", f"{getattr(alignment, name):.4f}"])
        text += f"{tables.table(rows, (0, 2))}\n"
    return text

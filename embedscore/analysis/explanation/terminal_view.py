"""Explanations as text for a terminal."""

import shutil
import textwrap

from embedscore.analysis.explanation.alignment import WEAK, Token
from embedscore.analysis.explanation.explanations import Explanation, notes, summary
from embedscore.analysis.explanation.marks import pieces
from embedscore.analysis.explanation.verdicts import Reasoning
from embedscore.errors import printable
from embedscore.files.writing import formatting

_MOST_CHARACTERS = 600
_ADDED = 34  # blue
_LOST = 31  # red
_MOST_TOKENS = 60  # of a side, in the table of one pair


def reasoning_lines(reasoning: Reasoning, _: bool) -> str:
    return "".join(f"{wrapped(f'  {name}', text, 14)}\n" for name, text in reasoning.lines.items())


def wrapped(label: str, text: str, indent: int) -> str:
    lead = f"{label} ".ljust(indent)
    width = max(60, min(shutil.get_terminal_size((100, 0)).columns, 120))
    shown = printable(" ".join(text.split()), _MOST_CHARACTERS)
    return textwrap.fill(shown, width, initial_indent=lead, subsequent_indent=" " * len(lead))


def overview(explanation: Explanation, colour: bool) -> str:
    best = explanation.best
    lines = {
        "candidate": _marked(best.candidate, best.candidate_tokens, _ADDED * colour),
        "reference": _marked(best.reference, best.reference_tokens, _LOST * colour),
        "left out": " | ".join(map(printable, best.left_out)),
        "added": " | ".join(map(printable, best.added)),
        "note": " ".join(notes(explanation)),
    }
    body = "".join(f"  {name:<11}{text}\n" for name, text in lines.items() if text)
    return f"{summary(explanation)}\n{body}"


def _marked(text: str, tokens: list[Token], colour: int) -> str:
    def shown(text: str, strength: float) -> str:
        style = f"1;4;{colour}" if strength < WEAK else colour
        return f"\x1b[{style}m{text}\x1b[0m" if colour and strength < (1 + WEAK) / 2 else text

    return "".join(shown(printable(p.text, 400), p.strength) for p in pieces(text, tokens))


def token_tables(explanation: Explanation) -> str:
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
        text += f"{formatting.table(rows, (0, 2))}\n"
    return text

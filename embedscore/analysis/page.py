"""Explanations as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape

from embedscore.analysis.explanation import WEAK, Explanation, Token
from embedscore.analysis.marks import pieces, printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 60rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem; margin-bottom: .3rem } h2 { font-size: 1.15rem; margin-top: 2rem }
section { border: 1px solid #d0d7de; border-radius: 8px; padding: .7rem 1rem; margin: 1rem 0 }
h3 { font-size: 1rem; margin: 0 0 .5rem } h3 small { font-weight: 400; margin-left: .8rem }
dl { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: .35rem .6rem; margin: 0 }
dt, .note, footer { color: #57606a; font-size: .9rem } dt { line-height: 1.7 }
dd { margin: 0; white-space: pre-wrap; max-height: 24rem; overflow-y: auto }
.added { --ink: 9 105 218 } .lost { --ink: 225 80 20 }
.added span, .lost span { background: rgb(var(--ink) / calc(var(--gap) * .45)) }
.weak { text-decoration: underline 2px rgb(var(--ink)); text-underline-offset: 3px }
.cut { color: #8c959f } .on { outline: 2px solid #1c2128 }
table { border-collapse: collapse } th, td { padding: .25rem .8rem; text-align: right }
th { border-bottom: 1px solid #d0d7de } tr > :first-child { text-align: left; padding-left: 0 }
td { font-variant-numeric: tabular-nums }
@media (max-width: 32rem) { dl { display: block } th, td { padding: .25rem .3rem } }
"""
_SCRIPT = """
addEventListener("mouseover", ({target}) => {
  document.querySelectorAll(".on").forEach(node => node.classList.remove("on"));
  const match = target.dataset?.match;
  if (!match) return;
  target.classList.add("on");
  target.closest("dl").querySelector(`[data-tokens~="${match}"]`)?.classList.add("on");
});
"""
_MOST_CUT = 400  # characters shown of what lies past the window


def page(title: str, parts: Iterable[str], signature: str) -> str:
    """`parts` come from this module's other functions, which escape all that they are given."""
    allowed = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>\n{''.join(parts)}"
        f"<footer>{escape(signature)}</footer><script>{_SCRIPT}</script></html>\n"
    )


def legend() -> str:
    return (
        '<p class="note">The darker a token, the weaker its best match: '
        '<span class="added"><span class="weak" style="--gap:.8">added</span></span> by the '
        'candidate, or <span class="lost"><span class="weak" style="--gap:.8">left out</span>'
        "</span> of it. Point at a token to see its match.</p>"
    )


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def heading(text: str) -> str:
    return f"<h2><bdi>{escape(printable(text))}</bdi></h2>"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return f"<table>{''.join(lines)}</table>"


def card(title: str, explanation: Explanation) -> str:
    best = explanation.best
    sides = best.candidate_tokens, best.reference_tokens
    rows = [
        ("Candidate", "added", _marked(best.candidate, *sides, "cr")),
        ("Reference", "lost", _marked(best.reference, *sides[::-1], "rc")),
    ]
    for name, words in (("Left out", best.left_out), ("Added", best.added)):
        if words:
            shown = [f"<bdi>{escape(printable(word, 80))}</bdi>" for word in words[:12]]
            rows.append((name, "", " · ".join(shown) + " …" * (len(words) > 12)))
    rows += [("Note", "note", escape(note)) for note in notes(explanation)]
    return _section(title, summary(explanation), rows)


def plain_card(title: str, score: str, candidate: str, references: Sequence[str]) -> str:
    texts = [("Candidate", candidate), *(("Reference", text) for text in references)]
    return _section(title, score, [(name, "", _visible(text[:20_000])) for name, text in texts])


def _section(title: str, score: str, rows: Sequence[tuple[str, str, str]]) -> str:
    body = "".join(
        f'<dt>{name}</dt><dd class="{kind}" dir="auto">{content}</dd>'
        for name, kind, content in rows
    )
    return (
        f"<section><h3><bdi>{escape(printable(title))}</bdi><small>{escape(score)}</small>"
        f"</h3><dl>{body}</dl></section>\n"
    )


def summary(explanation: Explanation) -> str:
    return (
        f"F1 {explanation.f1:.4f}, precision {explanation.precision:.4f}, "
        f"recall {explanation.recall:.4f}"
    )


def notes(explanation: Explanation) -> list[str]:
    found, winners, count = [], explanation.winners, len(explanation.alignments)
    if count > 1:
        found.append(f"This is reference {winners['f1'] + 1} of {count}, which gave the F1.")
        found[0] += "".join(
            f" Reference {index + 1} gave the {name}."
            for name, index in winners.items()
            if index != winners["f1"]
        )
    if explanation.truncated:
        found.append("Text past the window was not scored. --overflow window scores all of it.")
    if not explanation.best.candidate_tokens:
        found.append("One side is blank.")
    return found


def _marked(text: str, tokens: list[Token], others: list[Token], sides: str) -> str:
    html = []
    for piece in pieces(text, tokens):
        if not piece.indices:
            shown = _visible(piece.text[:_MOST_CUT]) + "…" * (len(piece.text) > _MOST_CUT)
            html.append(f'<span class="cut">{shown}</span>' if piece.text.strip() else shown)
            continue
        own = [tokens[index] for index in piece.indices]
        tips = (
            f"best match {others[token.match].text or '(start or end)'!r}, "
            f"similarity {token.similarity:.3f}, weight {token.weight:.3f}"
            for token in own
        )
        names = " ".join(f"{sides[0]}{index}" for index in piece.indices)
        gap = 1 - piece.strength
        html.append(
            f'<span class="{"weak" * (piece.strength < WEAK)}" style="--gap:{gap:.2f}"'
            f' data-tokens="{names}" data-match="{sides[1]}{own[0].match}"'
            f' title="{escape(chr(10).join(tips))}">{_visible(piece.text)}</span>'
        )
    return "".join(html)


def _visible(text: str) -> str:
    return escape("".join(char if char in "\n\t" else printable(char) for char in text))

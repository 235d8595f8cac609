"""explain and its views."""

from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.analysis import explain
from embedscore.analysis.explanation.marks import pieces
from tests.support.cases import PAIRS
from tests.support.checkpoints import FAMILIES
from tests.support.helpers import assert_close, refused, sentences, values, write_rows


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "settings", [{}, {"idf": sentences(9), "rescale": (0.2, 0.3, 0.4), "overflow": "window"}]
)
def test_the_tokens_add_up_to_the_score(checkpoints, family, settings):
    scorer = BERTScorer(checkpoints[family], layer=2, **settings)
    for candidate, reference in PAIRS:
        found = explain(scorer, candidate, reference)
        assert_close(
            [found.precision, found.recall, found.f1],
            values(scorer.score([candidate], [reference])),
        )
        for name, side in (("precision", "candidate"), ("recall", "reference")):
            alignment = found.alignments[found.winners[name]]
            tokens, text = getattr(alignment, f"{side}_tokens"), getattr(alignment, side)
            if tokens:
                assert_close(
                    sum(t.weight * t.similarity for t in tokens), getattr(found, name), 2e-6
                )
            if tokens and not found.truncated and text.isascii() and text.isprintable():
                # The tokens' characters cover the text, and no two tokens share one.
                assert "".join("".join(t.text for t in tokens).split()) == "".join(text.split())
            assert [t.start for t in tokens] == sorted(t.start for t in tokens)
            assert "".join(piece.text for piece in pieces(text, tokens)) == text


# The tiny ModernBERT and DeBERTa v1 have no token for a word with no space before it.
@pytest.mark.parametrize(
    "family", [family for family in FAMILIES if family not in ("modernbert", "deberta")]
)
def test_offsets_and_matches(checkpoints, family):
    scorer = BERTScorer(checkpoints[family], layer=0)
    found = explain(scorer, "  the cat sat ", ["dog", "the cat ran on paris"])
    spans = [(t.text, t.start, t.match) for t in found.best.candidate_tokens[1:3]]
    assert (found.winners["f1"], spans) == (1, [("the", 2, 1), ("cat", 6, 2)])
    assert "paris" in " ".join(found.best.left_out) and "cat" not in " ".join(found.best.left_out)
    last = explain(scorer, "cafe\u0301 😀 中文 mat", "a").best.candidate_tokens[-2]
    assert (last.text, last.start) == ("mat", 11)


def test_only_bertscore(bert):
    with refused("Only BERTScore"):
        explain(SemScorer(bert), "a", "b")


HOSTILE = '<script>alert(1)</script> "><img src=x> $a^{$ \x1b[2J \uffff\ufffe & 👩‍👧'


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags += [tag, *dict(attributes)]

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(cli):
    rows = [
        {"system": name, "id": i, "candidate": text, "reference": HOSTILE}
        for i in (HOSTILE, 2)
        for name, text in (("a", HOSTILE), (HOSTILE, f"cat {HOSTILE}"))
    ]
    write_rows("p.jsonl", rows)
    for command in ("explain p.jsonl", "compare p.jsonl", "compare p.jsonl --metric semscore"):
        page = Tags(cli(f"{command} --format html").out)
        assert page.tags.count("script") == 1 and not {"img", "src", "href"} & set(page.tags)
        assert "<script>alert(1)</script>" in page.text
        assert "\x1b" not in cli(command).out
    assert cli("explain p.jsonl --line 2 -o map.svg").code == 0
    assert "$" in "".join(ElementTree.parse("map.svg").getroot().itertext())


def test_the_command(cli):
    write_rows("p.jsonl", [{"candidate": c, "reference": r} for c, r in PAIRS])
    scored = [row for row in cli("score p.jsonl --idf --format jsonl").rows if not row["empty"]]
    lowest = sorted(scored, key=lambda row: row["f1"])[:2]
    rows = cli("explain p.jsonl --idf --worst 2 --format json").json["rows"]
    assert [row["line"] for row in rows] == [row["line"] for row in lowest]
    assert_close([row["f1"] for row in rows], [row["f1"] for row in lowest])
    out = cli("explain --candidate-text 'the cat' --reference-text 'x dog' --color always").out
    assert "\x1b[" in out and "best match" in out
    assert cli("explain p.jsonl --line 13 -o map.png").code == 0
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert cli("explain p.jsonl --line 5 -o blank.png").refuses("no heat map")
    assert cli("explain p.jsonl --line 99").refuses("No pair is at line 99")

import pytest

from tests.support.helpers import refused
from tests.support.tables import delimited, pairs

pytestmark = pytest.mark.usefixtures("in_empty_folder")
STRAY = [('"Go on', "Go on"), ("Tea.", "Tea."), ('stop"', "stop"), ("x", "x")]


@pytest.mark.parametrize("ragged", range(4))
@pytest.mark.parametrize(("header", "usual", "odd"), [("", "", "\t"), ("\tnote", "\tn", "")])
def test_a_ragged_row_does_not_turn_stray_marks_into_quoting(ragged, header, usual, odd):
    lines = [f"{c}\t{r}{odd if i == ragged else usual}\n" for i, (c, r) in enumerate(STRAY)]
    assert pairs(f"candidate\treference{header}\n{''.join(lines)}") == STRAY


@pytest.mark.parametrize("place", range(5))
@pytest.mark.parametrize("broken", ["alone", "a\tb\tc"])
def test_a_broken_row_among_stray_marks_is_named(place, broken):
    lines = ["\t".join(row) for row in STRAY]
    lines.insert(place, broken)
    with refused(f"line {place + 2}, has"):
        pairs("candidate\treference\n" + "\n".join(lines))


@pytest.mark.parametrize(
    "text",
    ["two\nlines", "a\ttab", "def f():\n    x = 1\n\treturn x", "a\tb\tc\nd", 'say "hi"\nto'],
)
@pytest.mark.parametrize("note", [(), ("n",), ("",)])
def test_a_tsv_that_a_writer_quoted(text, note):
    rows = [("plain", text), (text, "plain")]
    header = ("candidate", "reference", *["note"] * len(note))
    assert pairs(delimited([row + note for row in rows], header, delimiter="\t")) == rows


def test_a_tsv_that_reads_both_ways_is_refused():
    rows = '"Go on\tGo on\nstop"\tstop\tn\n'
    with refused("may be text, or may join"):
        pairs(f"hyp\tref\tnote\n{rows}")
    assert pairs(f'"hyp"\t"ref"\t"note"\n{rows}') == [("Go on\tGo on\nstop", "stop")]

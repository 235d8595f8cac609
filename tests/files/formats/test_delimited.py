import pytest

from embedscore.files.formats.tables import ReadOptions
from tests.support.helpers import refused
from tests.support.tables import delimited, pairs

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize(
    "rows",
    [
        [('"Go on', "Go on"), ("Tea.", "Tea."), ('stop"', "stop")],
        [("Go on", '"Go on'), ("stop", 'stop"')],
        [('"No," she said', "x")],
        [("a", '"never closed'), ("b", "c")],
    ],
)
def test_a_tsv_with_no_quoting_is_never_misread(rows):
    content = "hyp\tref\n" + "".join(f"{c}\t{r}\n" for c, r in rows)
    with refused("line 2.* --literal-quotes"):
        pairs(content)
    assert pairs(content, "file", ReadOptions(literal_quotes=True)) == rows


@pytest.mark.parametrize(
    "text", ["two\nlines", "a\ttab", "def f():\n    x = 1\n\treturn x", 'say "hi"\nto']
)
def test_a_tsv_that_a_writer_quoted(text):
    rows = [("plain", text), (text, "plain")]
    assert pairs(delimited(rows, delimiter="\t")) == rows


def test_a_quoted_header_shows_that_cells_are_quoted():
    assert pairs('"hyp"\t"ref"\n"Go\ton\nstop"\tstop\n') == [("Go\ton\nstop", "stop")]

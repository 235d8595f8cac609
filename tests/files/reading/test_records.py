from pathlib import Path

import pytest

from embedscore.files.reading.inputs import Input
from tests.support.helpers import refused
from tests.support.tables import delimited, pairs, workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")


TOTALS = [("id", "hyp", "ref", "ms"), ("", "", "", "ms"), (1, "a", "", 5), ("Total", "", " ", 5)]


@pytest.mark.parametrize(
    "content",
    [
        workbook(TOTALS),
        delimited(TOTALS[1:], TOTALS[0]),
        delimited([*TOTALS[1:3], ["Total"]], TOTALS[0]),
    ],
    ids=["xlsx", "csv", "short"],
)
def test_totals_and_units_are_no_pairs(content):
    with pytest.warns(UserWarning, match="passed over 2 rows, the first at .* 2, with neither"):
        assert pairs(content) == [("a", "")]


def test_totals_count_in_no_mean_and_no_table(cli):
    rows = [(1, "the cat", "a cat"), (2, "dog", "the mat")]
    Path("clean.csv").write_text(delimited(rows, TOTALS[0][:3]))
    Path("total.csv").write_text(delimited([*rows, ("Total", "", "")], TOTALS[0][:3]))
    for command in ("score {} --idf", "idf {} -o idf.json"):
        found = cli(command.format("total.csv"))
        assert "passed over line 4" in found.err
        assert found.out == cli(command.format("clean.csv")).out


@pytest.mark.parametrize(
    ("candidates", "references", "expected"),
    [
        ("a\n\nb\n\n \n", "x\n\ny", ["ax", "", "by"]),
        ("a\n\n", "x\n\n\n\n", ["ax"]),
        ("a\n\n\n", "x\ny\n", ["ax", "y"]),
        ("a\n\n", "x\n\n", ["ax", ""]),
        ("a\n\n\nb\n\n", "x\n", "c has 5, r has 1"),
    ],
)
def test_blank_lines_at_the_end(candidates, references, expected):
    Path("c").write_text(candidates)
    Path("r").write_text(references)
    if isinstance(expected, str):
        with refused(expected):
            list(Input("c", ["r"]).records())
    else:
        assert ["".join(r.row.texts) for r in Input("c", ["r"]).records()] == expected

import io
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.files.writing.row_writer import RowWriter, check_format
from tests.support.helpers import refused
from tests.support.tables import in_one_folder, pairs, records, workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def merged(rows, *spans, hidden=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for span in spans:
        book.active.merge_cells(span)
    for number in hidden:
        book.active.row_dimensions[number].hidden = True
    book.save(stream)
    return stream.getvalue()


def test_merged_cells():
    rows = [["hyp", "ref", "topic"], ["a", "r", "t"], ["b"], [None], ["c", "s"], [], ["d", "u"]]
    found = records(merged(rows, "B2:B4", "C2:C3", "A5:A6", "B5:B6"))
    assert [(r.row.candidate, *r.row.references, r.others["topic"]) for r in found] == [
        ("a", "r", "t"),
        ("b", "r", "t"),
        ("", "r", ""),
        ("c", "s", ""),  # one tall row
        ("d", "u", ""),
    ]
    rows = [["A title"], ["hyp", "ref"], [], ["Part one"], ["a", "b"]]
    assert pairs(merged(rows, "A1:B1", "A2:A3", "B2:B3", "A4:B4")) == [("a", "b")]


def test_hidden_rows_are_owned_up_to():
    with pytest.warns(UserWarning, match="1 hidden or filtered rows, from row 3"):
        assert len(pairs(merged([["hyp", "ref"], ["a", "b"], ["c", "d"]], hidden=[3]))) == 2


def patched(content, *changes):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            for pattern, replacement in changes:
                data = re.sub(pattern, replacement, data)
            new.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("kind", "saved", "shown"),
    [(b"n", b"0", "0"), (b"b", b"0", "FALSE"), (b"e", b"#N/A", "#N/A"), (b"str", b"", "")],
)
def test_a_formula_gives_its_saved_result(kind, saved, shown):
    cell = b'<c r="A2" t="%s"><f>1-1</f><v>%s</v></c>' % (kind, saved)
    book = patched(workbook([["hyp", "ref"], ["=1-1", "x"]]), (rb'<c r="A2".*?</c>', cell))
    assert pairs(book) == [(shown, "x")]
    by_xlsxwriter = patched(book, (b"<workbookPr", b'<fileVersion rupBuild="4505"/><workbookPr'))
    assert pairs(by_xlsxwriter) == [("=1-1" if kind == b"n" else shown, "x")]


@pytest.mark.parametrize(("stored", "shown"), [("a_x000D_\nb", "a\nb"), ("_xD83D__xDE00_", "😀")])
def test_escapes_in_a_workbook(stored, shown):
    assert pairs(workbook([["hyp", "ref"], ["a", stored]])) == [("a", shown)]


@in_one_folder
@given(st.lists(st.sampled_from(["_", "x0041", "x005F", "\x07", "é"]), min_size=1).map("".join))
def test_a_workbook_that_we_write_reads_back(text):
    with Path("out.xlsx").open("w") as stream:
        writer = RowWriter(stream, "xlsx", ["hyp", "ref"])
        writer.add({"hyp": text, "ref": "x"})
        writer.finish()
    assert pairs(Path("out.xlsx").read_bytes()) == [(text, "x")]


def test_a_number_is_its_value():
    cells = [0.1 + 0.2, 3.0, -12, (0.125, "0%"), (1234.5, '"$"#,##0.00'), True]
    found = pairs(workbook([["hyp", "ref"], *([cell, "x"] for cell in cells)]))
    assert [text for text, _ in found] == ["0.3", "3", "-12", "0.125", "1234.5", "TRUE"]


def test_claims_that_no_cell_can_hold_go_on_in_another_sheet():
    claims = [{"text": "\x07" + "a" * 40_000}]
    with Path("out.xlsx").open("w") as stream, pytest.warns(match="long cells"):
        writer = RowWriter(stream, "xlsx", ["claims"])
        writer.add({"claims": claims})
        writer.finish()
    book = openpyxl.load_workbook("out.xlsx")
    assert "row 1 of the sheet 'long cells'" in book["scores"]["A2"].value
    assert json.loads("".join(next(book["long cells"].values))) == claims


def test_a_long_cell_of_the_input_is_refused_before_the_work():
    with refused("A cell of note has 40,000 characters"):
        check_format("xlsx", 1, [{"note": "a" * 40_000}])

import io
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.files.formats.excel_number_formats import show_number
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


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("a_x000D_\nb", "a\nb"),
        ("_x005F_x0041_", "_x0041_"),
        ("max005F_y", "max005F_y"),
        ("_xD83D__xDE00_", "😀"),
    ],
)
def test_escapes_in_a_workbook(stored, shown):
    """As a shared string, which is how Excel stores every text."""
    space = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    kind = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    declared = b'<Override PartName="/xl/strings.xml" ContentType="%s"/><Default' % kind
    book = workbook([["hyp", "ref"], ["a", stored]])
    assert pairs(book) == [("a", shown)]
    shared = (rb'<c r="B2"(?s:.*?)</c>', b'<c r="B2" t="s"><v>0</v></c>')
    unlisted = (rb'<Override PartName="/xl/sharedStrings[^>]*>', b"")
    stream = io.BytesIO(patched(book, shared, unlisted, (b"<Default", declared)))
    with zipfile.ZipFile(stream, "a") as archive:
        text = b'<sst xmlns="%s"><si><t>%s</t></si></sst>' % (space, stored.encode())
        archive.writestr("xl/strings.xml", text)
    assert pairs(stream.getvalue()) == [("a", shown)]


@in_one_folder
@given(st.lists(st.sampled_from(["_", "x0041", "x005F", "\x07", "é"]), min_size=1).map("".join))
def test_a_workbook_that_we_write_reads_back(text):
    with Path("out.xlsx").open("w") as stream:
        writer = RowWriter(stream, "xlsx", ["hyp", "ref"])
        writer.add({"hyp": text, "ref": "x"})
        writer.finish()
    assert pairs(Path("out.xlsx").read_bytes()) == [(text, "x")]


NUMBERS = [
    (0.1 + 0.2, "General", "0.3"),
    (3.0, "General", "3"),
    (0.00001, "General", "0.00001"),
    (-12, "General", "-12"),
    (2.5, "0", "3"),
    (1.005, "0.00", "1.01"),
    (-7, "000", "-007"),
    (-0.001, "0.00", "0.00"),
    (0.125, "0%", "13%"),
    (0.5, "#.##", ".5"),
    (1234567.891, "#,##0.00", "1,234,567.89"),
    (1234567, '0.0,,"M"', "1.2M"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (5, "#,##0.00\\ [$€-407]", "5.00 €"),
    (0, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)', "$-"),
    (12, '0 "kg"', "12 kg"),
    (12, 'General" m"', "12 m"),
    (5551234, "000-0000", "555-1234"),
    (99999, "0.00E+00", "1.00E+05"),
    (0.00123, "0.0E+0", "1.2E-3"),
    (7, "@", "7"),
]


@pytest.mark.parametrize(("value", "code", "shown"), NUMBERS)
def test_number_formats(value, code, shown):
    assert show_number(value, code).strip() == shown
    assert pairs(workbook([["hyp", "ref"], [(value, code), "x"]])) == [(shown, "x")]


def test_the_built_in_accounting_format():
    sheet = [["hyp", "ref"], [(-1234.5, openpyxl.styles.numbers.BUILTIN_FORMATS[44]), "x"]]
    assert pairs(workbook(sheet)) == [("$(1,234.50)", "x")]


@pytest.mark.parametrize("code", ["# ?/?", '[>1]"many";"one"', "##0.0E+0"])
def test_a_format_that_we_cannot_follow_is_refused_only_in_a_text(code):
    with refused(r"row 2: hyp is the number 0\.5, in a format"):
        pairs(workbook([["hyp", "ref"], [(0.5, code), "x"]]))
    [record] = records(workbook([["hyp", "ref", "n"], ["a", "b", (0.5, code)]]))
    assert record.others == {"n": 0.5}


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

import csv
import datetime
import gzip
import io
import json
import re
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from embedscore import EmbedScoreError
from embedscore.files import limits
from embedscore.files.formats import decoding, lines
from embedscore.files.formats.tables import ReadOptions
from embedscore.text.rows import CANDIDATE, REFERENCE
from tests.support.helpers import finish, refused, start
from tests.support.tables import delimited, in_one_folder, pairs, records, workbook

PAIRS = [("NA", "None"), ("null", "007"), ("3.50", "=1+1"), ('a, "b"; c', "d\ne"), ("café", "")]
LETTERS = st.one_of(
    st.sampled_from(',;\t"\n\\|{[ \u2028\x85\x0c'), st.characters(min_codepoint=32, codec="utf-8")
)
TEXTS = st.text(LETTERS, max_size=12).map(lambda text: f"a{text}z")
ROWS = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5)
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def as_parquet(**columns):
    parquet.write_table(pyarrow.table(columns), stream := io.BytesIO())
    return stream.getvalue()


OBJECTS = [{"candidate": c, "reference": r} for c, r in PAIRS]
SIDES = dict(zip(("Predictions", "Targets"), zip(*PAIRS, strict=True), strict=True))
FORMS = {
    "jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "array": json.dumps(OBJECTS),
    "indented": json.dumps(OBJECTS, indent=2),
    "from jq": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "wrapped": json.dumps({"version": 1, "data": OBJECTS}),
    "columns": json.dumps(SIDES),
    "pandas": json.dumps({name: dict(enumerate(side)) for name, side in SIDES.items()}),
    "csv": delimited(PAIRS),
    "titled": "Results, May\n\n"
    + delimited([("", ""), *PAIRS], ("Output ", "GOLD"), delimiter=";"),
    "all CRLF": delimited(PAIRS, lineterminator="\n").replace("\n", "\r\n"),
    "old Mac": delimited(PAIRS, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "appended": delimited(PAIRS[:2]) + "\ufeff" + delimited(PAIRS[2:]),
    "tsv": delimited(PAIRS, delimiter="\t"),
    "utf-16": delimited(PAIRS, delimiter="\t").encode("utf-16"),
    "marked": delimited(PAIRS).encode("utf-8-sig"),
    "xlsx": workbook([["Notes"]], [["A title"], [], ["Hypothesis", "Reference"], [], *PAIRS]),
    "parquet": as_parquet(**SIDES),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMS)
def test_every_form(form, pack):
    content = FORMS[form]
    assert pairs(pack(content if isinstance(content, bytes) else content.encode())) == PAIRS


@pytest.mark.parametrize("form", ["xlsx", "parquet"])
def test_a_packed_binary_file_from_a_pipe(form):
    program = "from embedscore.files.reading.inputs import *;"
    program += "print(len(list(Input('-').records())), end='')"
    process = start("-c", program, stdin=-1, text=False)
    assert finish(process, gzip.compress(FORMS[form]))[:2] == (0, b"5")


@in_one_folder
@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_any_texts_in_csv(rows, delimiter, quoting):
    if delimiter == "\t" and any({"\t", "\n"} <= set(text) for row in rows for text in row):
        quoting = csv.QUOTE_ALL  # or such a cell may be rows that a stray mark has joined
    assert pairs(delimited(rows, delimiter=delimiter, quoting=quoting)) == rows


@in_one_folder
@given(ROWS, st.sampled_from([None, 1]), st.integers(1, 40), st.sampled_from(["utf-8", "utf-16"]))
def test_any_texts_in_json_cut_anywhere(monkeypatch, rows, indent, piece, encoding):
    monkeypatch.setattr(decoding, "_PIECE", piece)
    objects = [{"n": 1.25e-3, "response": c, "ok": False, "target": r} for c, r in rows]
    assert pairs(json.dumps(objects, indent=indent).encode(encoding)) == rows
    assert pairs("\n".join(json.dumps(o, ensure_ascii=False) for o in objects)) == rows


@in_one_folder
@given(st.lists(TEXTS.map(lambda text: text.replace("\n", "\r")) | st.just(""), min_size=1))
def test_any_lines_keep_their_places(texts):
    Path("file").write_bytes("".join(f"{text}\r\n" for text in texts).encode())
    assert list(lines.read_lines("file")) == texts


@in_one_folder
@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(sorted(FORMS)), st.integers(0, 9999), st.binary(max_size=3), st.booleans())
def test_damage_is_refused_or_read_but_never_crashes(form, at, noise, cut):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    at %= len(content)
    try:
        found = pairs(content[:at] + noise + (b"" if cut else content[at + 1 :]))
    except EmbedScoreError as error:
        assert "file" in str(error)
    else:
        assert all(isinstance(text, str) for pair in found for text in pair)


def test_numbers_stay_as_typed():
    assert pairs('{"candidate": 3.50, "reference": [7, 1e3]}') == [("3.50", "7", "1e3")]
    with refused("row 2: hyp is stored as a date"):
        pairs(workbook([["hyp", "ref"], [datetime.date(2024, 1, 2), "x"]]))


def test_several_references_and_other_columns():
    found = records("id,Response,reference_1,Reference 2,note\n007,a,b,c,x\n8,d,,e,\n")
    assert [(r.line, r.row.references, r.others) for r in found] == [
        (2, ["b", "c"], {"id": "007", "note": "x"}),
        (3, ["e"], {"id": "8", "note": ""}),
    ]
    assert pairs("hyp,ref,ref\na,b,c\n") == [("a", "b", "c")]
    assert pairs('{"hyp":"a","ref1":"b"}\n{"hyp":"c","ref1":"d","ref2":"e"}')[1] == ("c", "d", "e")
    assert pairs(as_parquet(hyp=["a"], references=[["b", "c"]])) == [("a", "b", "c")]


@pytest.mark.parametrize("cell", ["['b', 'c']", '["b","c"]', "['b' 'c']"])
def test_a_list_in_a_cell_is_several_references(cell):
    with pytest.warns(UserWarning, match="several references"):
        assert pairs(delimited([("a", cell)])) == [("a", "b", "c")]
    assert pairs(delimited([("a", cell)]), "f", ReadOptions(literal_lists=True)) == [("a", cell)]
    assert pairs(delimited([("It gives ['b'].", cell)])) == [("It gives ['b'].", cell)]


def test_named_fields():
    named = {CANDIDATE: "TARGET", REFERENCE: ["x", "output"]}
    assert pairs("target,x,output\na,b,c\n", "f", None, named) == [("a", "b", "c")]
    assert pairs("target,gold\na,b\n", "f", None, {CANDIDATE: "TARGET"}) == [("a", "b")]


def test_json_lines_of_the_first_release_mean_what_they_did():
    with pytest.warns(UserWarning, match="not by 'output', 'gold'"):
        assert pairs('{"output":"x","candidate":"a","reference":"b","gold":"y"}') == [("a", "b")]


def test_a_sheet_can_be_chosen():
    book = workbook([["hyp", "ref"], ["a", "b"]], [["hyp", "ref"], ["c", "d"]])
    with refused("several sheets: 'Sheet1', 'Sheet2'"):
        pairs(book)
    assert pairs(book, "f", ReadOptions(sheet="Sheet2")) == [("c", "d")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("output,response,gold\na,b,c", "could be the candidate: 'output', 'response'. All its"),
        ("hyp,gold,target\na,b,c", "could be the reference"),
        ("hyp,hyp,ref\na,b,c", "could be the candidate"),
        ("Title\nsummary;gold\na;b", "no field 'candidate', only: 'summary', 'gold'"),
        ("hyp,ref\na,b\nc,d,e\n", "line 3, has 3 cells, and the header has 2"),
        ("hyp,ref\na\nb,c\n", "line 2, has 1 cells"),
        ('hyp,ref\na,"b\nc,d\n', "starts in file, line 2, cannot be read"),
        ('{"hyp":"a","ref":"b"}\n{"output":"a","ref":"b"}', "line 2 has no field 'hyp'"),
        ('{"hyp":"a","ref":"b"\n{"hyp":"a","ref":"b"}', "starts on line 1"),
        ('[{"hyp":"a","ref":"b"},\n', "not valid JSON"),
        ('{"hyp":NaN,"ref":"b"}', "hyp is nan"),
        ('{"hyp":"a","ref":[]}', "empty list"),
        ('{"hyps":["a","b","c"],"refs":[["a","b","c"],["d","e","f"]]}', "transposed"),
        ('{"hyp":null,"ref":"b","error":"HTTP 500"}', "failed request (HTTP 500)"),
        (as_parquet(hyp=["a", None], ref=["b", "c"]), "row 2: hyp is None"),
        (FORMS["parquet"][:-9], "damaged Parquet"),
        (FORMS["xlsx"][:-99], "damaged"),
        (gzip.compress(FORMS["csv"].encode())[:-9], "damaged gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or encrypted Excel"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals(content, message):
    with refused(re.escape(message)):
        pairs(content)


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("TEXT_CHARACTERS", f"hyp,ref\n{'a' * 101},b", "has 101 characters"),
        ("LINE_CHARACTERS", f"hyp,ref\n{'a' * 101},b", "line 2, is longer than the limit"),
        ("DOCUMENT_CHARACTERS", json.dumps({"hyp": "a", "ref": ["b"] * 99}, indent=1), "is longer"),
        ("NESTING", f'{{"hyp":"a","ref":"b","c":{"[" * 102}{"]" * 102}}}', "nested too deeply"),
        ("REFERENCES", json.dumps({"hyp": "a", "ref": ["b"] * 101}), "has 101 texts"),
        ("UNPACKED_BYTES", gzip.compress(b"hyp,ref\n" + b"a,b\n" * 99_999), "unpacks to more"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_limits(monkeypatch, limit, content, message):
    assert pairs(content)
    monkeypatch.setattr(limits, limit, 100)
    with refused(message):
        pairs(content)

"""`embedscore score`."""

import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from embedscore import BERTScorer
from embedscore.cli.main import main
from embedscore.files.reading import spool
from tests.support.cases import PAIRS
from tests.support.helpers import REFERENCE_FLAGS, assert_close, finish, recorded, start, values

JSONL = "".join(json.dumps({"candidate": c, "reference": r}) + "\n" for c, r in PAIRS)


@pytest.fixture
def run(bert, tmp_path, monkeypatch, capsys):
    """Runs in a folder that holds pairs.jsonl, c.txt and r.txt."""
    BERTScorer(bert, layer=1)  # export now, so that its bar is not in the output
    monkeypatch.chdir(tmp_path)
    Path("pairs.jsonl").write_text(JSONL)
    Path("c.txt").write_text("the cat\n\nit is paris\n")
    Path("r.txt").write_text("the dog\nmat\nparis")

    def run(line):
        capsys.readouterr()
        layer = [] if "semscore" in line else ["--layer", "2"]
        return main(
            ["score", "--model", str(bert), *layer, *f"{REFERENCE_FLAGS} {line}".split()]
        ), *capsys.readouterr()

    return run


def columns(rows):
    return [[float(row[name]) for row in rows] for name in ("precision", "recall", "f1")]


def rows_of(out):
    return [json.loads(line) for line in out.splitlines()]


def test_the_summaries(run):
    means = np.mean(recorded("bertscore/bert"), axis=1)
    code, out, err = run("pairs.jsonl --format json")
    summary = json.loads(out)
    assert (code, err) == (
        0,
        f"Scored {len(PAIRS)} pairs: 3 blank, 1 truncated (1 in both sides).\n",
    )
    assert (list(summary), summary["count"]) == (["signature", "count", "mean"], len(PAIRS))
    assert_close(columns([summary["mean"]]), means)
    table = dict(line.split() for line in run("pairs.jsonl")[1].splitlines())
    assert_close(columns([table]), means, 2e-6)
    assert table["signature"] == summary["signature"]


def test_rows_in_blocks(run, monkeypatch):
    monkeypatch.setattr(spool, "_BLOCK_ROWS", 4)
    rows = rows_of(run("pairs.jsonl --format jsonl")[1])
    assert_close(columns(rows), recorded("bertscore/bert"), 2e-6)
    assert [row["line"] for row in rows if row["empty"]] == [5, 6, 11]
    assert [row["line"] for row in rows if row["truncated"]] == [13]
    assert run("pairs.jsonl -o scores.csv")[:2] == (0, "")
    table = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert columns(table) == columns(rows)
    assert [row["empty"] for row in table[3:5]] == ["false", "true"]


def test_semscore(run):
    rows = rows_of(run("pairs.jsonl --metric semscore --format jsonl")[1])
    assert_close([row["similarity"] for row in rows], recorded("semscore/no-modules"), 2e-6)


def test_idf_comes_from_all_references_not_from_a_block(run, monkeypatch):
    monkeypatch.setattr(spool, "_BLOCK_ROWS", 2)
    first = run("--idf pairs.jsonl --layer 3 --format jsonl --save-idf idf.json")[1]
    assert_close(columns(rows_of(first)), recorded("bertscore/bert-idf"), 2e-6)
    assert run("pairs.jsonl --idf idf.json --layer 3 --format jsonl")[1] == first


def test_aligned_files_with_two_references_and_a_corpus(run, bert):
    Path("r2.txt").write_text("cat\n\nit is\n")
    out = run("-c c.txt -r r.txt -r r2.txt --idf-corpus r2.txt --format jsonl")[1]
    expected = BERTScorer(bert, layer=2, idf=["cat", "", "it is"]).score(
        ["the cat", "", "it is paris"], [["the dog", "cat"], ["mat", ""], ["paris", "it is"]]
    )
    assert_close(columns(rows_of(out)), values(expected))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("the cat\r\n\r\nit is paris\r\n", "utf-8-sig"),
        ("the cat\r\n\r\nit is paris", "utf-16"),
        ("the cat\n\nit is paris", "utf-16-be"),
        ("the cat\r\rit is paris\r", "utf-8"),
        ("the\u2028cat\n\nit\ris\x0c paris\x85\n", "utf-8"),
    ],
)
def test_other_spellings_of_the_same_file(run, text, encoding):
    Path("other.txt").write_bytes(text.encode(encoding))
    assert run("-c other.txt -r r.txt") == run("-c c.txt -r r.txt")


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("-c c.txt -r bad", b"a\nb\nc\nd\ne\n", "c.txt has 3, bad has 5"),
        ("-c bad -r r.txt", b"a\n", "bad has 1, r.txt has 3"),
        ("-c bad -r r.txt", b"\xc3\xa9\ncaf\xe9\nc\n", "bad mixes UTF-8"),
        ("-c bad -r r.txt", b"a\nb\0\nc", "line 2, holds a NUL"),
        ("-c bad -r r.txt", "Él llegó\nal café\0 tarde\nc".encode(), "line 2, holds a NUL"),
        ("-c typo.txt -r r.txt", b"", "Cannot read typo.txt: No such file"),
        ("-c . -r r.txt", b"", "Cannot read ."),
        ("-c c.txt", b"", "both -c CANDIDATES and -r"),
        ("-c c.txt -c c.txt -r r.txt", b"", "more than once"),
        ("pairs.jsonl -r r.txt", b"", "Give either"),
        ("bad", b"\n", "no pairs in bad"),
        ("bad", JSONL.encode() + b'{"candidate": "a', f"line {len(PAIRS) + 1}, column 15"),
        ("bad", b"[" * 100_000, "nested too deeply"),
        ("bad", b'["a", "b"]', "not a JSON object"),
        ("bad", b'{"candidate": "a", "gist": "b"}', "has no field 'reference'"),
        ("bad", b'{"candidate": null, "reference": "b"}', "line 1: candidate is None"),
        ("bad", b'{"candidate": "a", "reference": "b", "reference": "c"}', "twice"),
        ("bad", b'{"candidate": "\\ud800", "reference": "b"}', "surrogate"),
        ("pairs.jsonl --overflow error", b"", "The candidate in pairs.jsonl, line 13, has"),
        ("pairs.jsonl --pooling cls", b"", "--pooling applies only to --metric semscore"),
        ("pairs.jsonl --metric semscore --layer 0", b"", "--layer applies only"),
        ("pairs.jsonl --device tpu", b"", "device 'tpu'"),
        ("pairs.jsonl --rescale", b"", "No baseline"),
        ("pairs.jsonl --idf-corpus typo", b"", "typo is missing"),
        ("pairs.jsonl --save-idf x", b"", "no table to save"),
        ("pairs.jsonl -o pairs.jsonl", b"", "would destroy it"),
        ("pairs.jsonl -o no/folder.csv", b"", "Cannot write no/folder.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(run, line, content, message):
    Path("bad").write_bytes(content)
    code, out, err = run(line)
    assert (code, out) == (2, "")
    assert message in err or message.replace("/", os.sep) in err


def test_a_failed_run_keeps_the_earlier_output(run, monkeypatch):
    monkeypatch.setattr(spool, "_BLOCK_ROWS", 4)
    Path("scores.csv").write_text("earlier")
    before = sorted(Path().iterdir())
    assert run("pairs.jsonl --overflow error -o scores.csv")[0] == 2
    assert (Path("scores.csv").read_text(), sorted(Path().iterdir())) == ("earlier", before)


def launch(bert, **options):
    flags = "--model", bert, "--layer", 3, "--idf", "--format", "jsonl"
    return start(
        "-m",
        "embedscore",
        "score",
        "-",
        *flags,
        *REFERENCE_FLAGS.split(),
        stdin=subprocess.PIPE,
        **options,
    )


def test_idf_from_a_pipe(bert):
    out = finish(launch(bert), JSONL)[1]
    assert_close(columns(rows_of(out)), recorded("bertscore/bert-idf"), 2e-6)


def test_a_closed_pipe_ends_quietly(run, bert):
    reader, writer = os.pipe()
    os.close(reader)
    assert finish(launch(bert, stdout=writer), JSONL) == (141, None, "")
    os.close(writer)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full here")
def test_a_full_disk_is_an_error(bert):
    with Path("/dev/full").open("w") as full:
        code, _, err = finish(launch(bert, stdout=full), JSONL)
    assert (code, "No space left" in err, "Traceback" in err) == (2, True, False)

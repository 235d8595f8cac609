"""What `score` writes, and how a job goes on after it was stopped."""

import csv
import json
import os
import signal
import sys
import time
from pathlib import Path

import openpyxl
import pytest

from embedscore.files.reading import spool
from embedscore.jobs import scoring
from embedscore.jobs.journal import Job, open_journal
from embedscore.jobs.pacing import ByRows
from embedscore.metrics.bertscore.matching import Matching
from tests.support.helpers import assert_close, finish, sentences, start, write_rows

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def write_pairs(count):
    sides = zip(sentences(count), sentences(7, 1) * count, strict=False)
    write_rows("pairs.jsonl", [{"candidate": c, "reference": r} for c, r in sides])


def f1s(path):
    return [json.loads(line)["f1"] for line in Path(path).read_text().splitlines()]


def test_other_columns_pass_through_and_no_cell_is_a_formula(cli):
    others = {"id": "007", "f1": 0.5, "note": "=1+1", "gain": "-3.5", "tags": ["é"], "x": "a\x07"}
    write_rows("p.jsonl", [{"hyp": "the cat", "ref": "cat"}, {"hyp": "a", "ref": "b", **others}])
    row = cli("score p.jsonl --format jsonl").rows[1]
    assert row.items() >= {("id", "007"), ("input_f1", 0.5), ("note", "=1+1")}
    assert (row["tags"], "hyp" in row) == (["é"], False)
    for name, delimiter in (("out.csv", ","), ("out.tsv", "\t")):
        assert cli(f"score p.jsonl -o {name}").code == 0
        first, second = csv.DictReader(Path(name).read_text().splitlines(), delimiter=delimiter)
        assert (first["id"], second["note"], second["gain"]) == ("", "'=1+1", "-3.5")
    assert cli("score p.jsonl -o out.xlsx").code == 0
    header, _, last = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    cells = {
        name.value: (cell.value, cell.data_type) for name, cell in zip(header, last, strict=True)
    }
    assert (cells["note"], cells["id"]) == (("=1+1", "s"), ("007", "s"))
    assert_close(cells["f1"][0], row["f1"], 1e-12)


def test_the_gate(cli):
    write_pairs(5)
    mean = cli("score pairs.jsonl --format json").json["mean"]["f1"]
    assert cli(f"score pairs.jsonl --fail-under {mean}").code == 0
    code, out, err = cli(f"score pairs.jsonl --fail-under {mean + 1e-9}")
    assert (code, "f1" in out, "is under" in err) == (1, True, True)


@pytest.fixture
def stopped(cli, monkeypatch):
    """A job of 30 rows that Ctrl-C has stopped after 12. Gives the rows of each later call."""
    write_pairs(30)
    cli("score pairs.jsonl --idf -o whole.jsonl")
    monkeypatch.setattr(spool, "_BLOCK_ROWS", 8)
    monkeypatch.setattr(scoring, "ByTime", lambda _: ByRows(4))
    real, calls = Matching.score, []

    def count(self, rows):
        calls.append(len(rows))
        if len(calls) == 4 and not Path("go").exists():
            raise KeyboardInterrupt
        return real(self, rows)

    monkeypatch.setattr(Matching, "score", count)
    code, _, err = cli("score pairs.jsonl --idf --threads 2 -o out.jsonl")
    assert (code, "Stopped at 12 pairs" in err, Path("out.jsonl").exists()) == (130, True, False)
    calls.clear()
    Path("go").touch()
    return calls


@pytest.mark.parametrize(("cut", "left"), [(0, 18), (5, 22)])
def test_resume_scores_only_what_is_left(cli, stopped, cut, left):
    journal = Path("out.jsonl.progress")
    os.truncate(journal, journal.stat().st_size - cut)
    assert cli("score pairs.jsonl --idf -o out.jsonl --resume --threads 1").code == 0
    assert (sum(stopped), journal.exists()) == (left, False)
    assert_close(f1s("out.jsonl"), f1s("whole.jsonl"))


DAMAGE = {
    "a line removed": (lambda lines: lines[:2] + lines[3:], 26),
    "lines swapped": (lambda lines: [lines[0], lines[1], lines[3], lines[2]], 22),
    "a line doubled": (lambda lines: lines[:2] + lines[1:], 18),
    "a digit changed": (lambda lines: [*lines[:3], lines[3].replace(b"[[0.", b"[[0.1")], 22),
    "zeros": (lambda lines: [lines[0], b"\0" * 40 + lines[1][40:], *lines[2:]], 30),
    "other JSON": (lambda lines: [*lines[:2], b"7\n", b"[" * 99_999 + b"\n", lines[3]], 26),
    "the header": (lambda lines: [lines[0].replace(b"layer:2", b"layer:3"), *lines[1:]], 18),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_the_progress_is_noticed_and_redone(cli, stopped, damage):
    journal, (change, left) = Path("out.jsonl.progress"), DAMAGE[damage]
    journal.write_bytes(b"".join(change(journal.read_bytes().splitlines(keepends=True))))
    run = cli("score pairs.jsonl --idf -o out.jsonl --resume --threads 2")
    assert (run.code, "is damaged" in run.err) == (0, damage != "the header")
    assert sum(stopped) == left
    assert_close(f1s("out.jsonl"), f1s("whole.jsonl"))


def test_progress_from_a_newer_release_is_kept(cli):
    write_pairs(3)
    newer = '{"format": "embedscore-progress", "format_version": 9}\n{}\n'
    Path("out.csv.progress").write_text(newer)
    assert cli("score pairs.jsonl -o out.csv --resume").refuses("version 9, and embedscore")
    assert Path("out.csv.progress").read_text() == newer


def test_resume_refuses_another_job_and_keeps_the_progress(cli, stopped):
    before = Path("out.jsonl.progress").read_bytes()
    assert cli("score pairs.jsonl -o out.jsonl --resume").refuses("its signature is")
    Path("pairs.jsonl").write_text(Path("pairs.jsonl").read_text().replace("cat", "dog", 1))
    assert cli("score pairs.jsonl --idf -o out.jsonl --resume").refuses("its input differs")
    assert Path("out.jsonl.progress").read_bytes() == before
    assert cli("score pairs.jsonl --resume").refuses("needs -o FILE")
    assert "Starting over" in cli("score pairs.jsonl -o out.jsonl").err
    assert sum(stopped) == 30


@posix
def test_two_runs_do_not_share_an_output(cli):
    write_pairs(3)
    with open_journal(Path("out.csv"), Job("other")):
        assert cli("score pairs.jsonl -o out.csv").refuses("Another run is writing")


@posix
@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_real_fault(cli, bert, fault):
    write_pairs(6000)
    cli("score pairs.jsonl -o whole.jsonl")
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2);" * (fault != "kill")
    program = (
        f"import resource, sys; {limit} from embedscore.cli.main import main; sys.exit(main())"
    )
    flags = "score", "pairs.jsonl", "-o", "out.jsonl", "--model", bert, "--layer", 2
    process, journal = start("-c", program, *flags), Path("out.jsonl.progress")
    while fault == "kill" and process.poll() is None:
        if journal.exists() and journal.read_bytes().count(b"\n") >= 2:
            process.kill()
        time.sleep(0.002)
    code, _, err = finish(process)
    assert (code, "--resume" in err) == ((-signal.SIGKILL, False) if fault == "kill" else (2, True))
    assert not Path("out.jsonl").exists()
    assert "Resuming after" in cli("score pairs.jsonl -o out.jsonl --resume").err
    assert_close(f1s("out.jsonl"), f1s("whole.jsonl"))


def test_a_home_that_cannot_be_written(cli, bert, tmp_path):
    write_pairs(2)
    Path("home").touch()  # a file, since permissions do not stop root
    env = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path), "LC_ALL": "C"}
    env |= {"EMBEDSCORE_CACHE": "", "XDG_CACHE_HOME": ""}
    flags = "-m", "embedscore", "score", "pairs.jsonl", "--model", bert, "--layer", 2
    first, second = (finish(start(*flags, env=env)) for _ in range(2))
    assert first[:2] == second[:2] == cli("score pairs.jsonl")[:2]
    assert ("Exporting" in first[2], "Exporting" in second[2]) == (True, False)

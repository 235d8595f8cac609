"""Whatever goes wrong around a command, it loses nothing and says why."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore import BERTScorer, EmbedScoreError
from embedscore.cli.main import main
from embedscore.files.writing.row_writer import RowWriter
from tests.support.helpers import DATA, Run, finish, sentences, start, write_rows
from tests.support.tables import in_one_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@pytest.fixture
def shell(cli, bert):
    """Runs a line, in which `score` is the command with the tiny model. There is an i.jsonl."""
    write_rows("i.jsonl", [{"candidate": text, "reference": "a cat"} for text in sentences(3)])
    prelude = f'score() {{ "{sys.executable}" -m embedscore score --model {bert} --layer 2 "$@"; }}'

    def shell(line):
        done = subprocess.run(f"{prelude}; {line}", shell=True, capture_output=True, text=True)
        assert "Traceback" not in done.stderr and "Exception" not in done.stderr, done.stderr
        return Run(done.returncode, done.stdout, done.stderr)

    return shell


@pytest.mark.parametrize(
    "line",
    [
        "score - -o i.jsonl < i.jsonl",
        "score /dev/stdin -o i.jsonl < i.jsonl",
        "score i.jsonl --format jsonl >> i.jsonl",
        "ln i.jsonl link.jsonl; score i.jsonl -o link.jsonl",
        "ln i.jsonl o.csv.progress; score o.csv.progress -o o.csv",
        "ln i.jsonl o.csv.progress; score - -o o.csv < i.jsonl",
        "score i.jsonl --idf --save-idf o.csv.progress -o o.csv",
    ],
)
def test_no_file_that_is_written_is_an_input(shell, line):
    before = Path("i.jsonl").read_bytes()
    assert shell(line).refuses("is also another file of this command")
    assert Path("i.jsonl").read_bytes() == before


def test_a_models_files_are_inputs_too(shell, cli, own_bert):
    shutil.copytree(DATA / "format-1/fp32", "bundle")
    for model, file in ((own_bert, "config.json"), ("bundle", "tokenizer.json")):
        line = f"score i.jsonl --model {model} --layer 1 -o {model}"
        assert cli(f"{line}/{file}").refuses("is also another file")
        assert cli(f"{line}/scores.json").code == cli(f"{line}/scores.json").code == 0


def test_closed_streams(shell):
    assert shell("score - <&-").refuses("Standard input is closed")
    assert shell("score i.jsonl >&-").refuses("Standard output is closed")
    assert shell("score i.jsonl -o o.jsonl <&- >&- 2>&-").code == 0
    expected = Path("o.jsonl").read_text()
    assert len(expected.splitlines()) == 3
    assert shell("score i.jsonl --format jsonl 2>&-") == (0, expected, "")
    if Path("/dev/full").exists():
        assert shell("score i.jsonl --format jsonl 2>/dev/full") == (0, expected, "")


def test_names_that_the_system_refuses(shell, cli):
    long = "x" * 300
    Path("loop").symlink_to("loop")
    for flags in (f"-o {long}", "-o loop", f"--idf-corpus {long}", f"--rescale {long}"):
        run = cli(f"score i.jsonl {flags}")
        assert (run.code, run.err.startswith("embedscore: error")) == (2, True)
    assert cli(f"score i.jsonl -o {'é' * 125}.csv").code == 0


@pytest.mark.parametrize("uses_lxml", ["True", "False"])
@pytest.mark.parametrize(("rows", "limit"), [(3, 3000), (3000, 400_000)])
def test_a_full_disk_under_a_workbook(cli, bert, rows, limit, uses_lxml):
    write_rows("p.jsonl", [{"candidate": text, "reference": "a"} for text in sentences(rows)])
    program = (
        f"import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}));"
        "from embedscore.cli.main import main; sys.exit(main())"
    )
    flags = "score", "p.jsonl", "-o", "o.xlsx", "--model", bert, "--layer", 2
    code, _, err = finish(start("-B", "-c", program, *flags, env={"OPENPYXL_LXML": uses_lxml}))
    assert (code, err.count("\n"), "Cannot write" in err) == (2, 1, True), err
    assert sorted(os.listdir()) == ["o.xlsx.progress", "p.jsonl"]  # noqa: PTH208


def test_a_fault_of_ours_is_not_a_failed_gate(monkeypatch, capsys):
    monkeypatch.setattr("embedscore.cli.commands.info.run", lambda _: 1 / 0)
    assert main(["info"]) == 70
    assert "ZeroDivisionError" in capsys.readouterr().err


VALUES = st.sampled_from([None, -1, 1e400, 10**30, "x", [], [1], {}, {"a": None}, True])


@in_one_folder
@given(st.sampled_from(["idf", "rescale", "model"]), st.data())
def test_a_damaged_stored_file_is_refused(tmp_path, setting, data):
    folder = shutil.copytree(DATA / "format-1", tmp_path / "stored", dirs_exist_ok=True)
    files = {"idf": "idf.json", "rescale": "baseline.json", "model": "fp32/manifest.json"}
    path = folder / files[setting]
    content = json.loads(path.read_text())
    changed = json.dumps(content | {data.draw(st.sampled_from(sorted(content))): data.draw(VALUES)})
    path.write_text(data.draw(st.sampled_from([changed, "", "7", "[]", "{}", '{"a":' * 99_999])))
    settings = {"model": folder / "fp32"} | ({} if setting == "model" else {setting: path})
    try:
        BERTScorer(layer=3, **settings)
    except EmbedScoreError as error:
        assert "stored" in str(error)
    else:  # these two are outside an IDF table's checksum, and move no score
        assert setting == "idf" and json.loads(path.read_text())["counts"] == content["counts"]


def test_no_escape_code_reaches_a_terminal(cli):
    hostile = "\x1b[2J\x9b\u202e"
    write_rows("failed.jsonl", [{"candidate": None, "reference": "a", "error": hostile}])
    write_rows("one.jsonl", [{"system": hostile, "candidate": "a", "reference": "a"}] * 2)
    write_rows("twice.jsonl", [{"system": hostile, "id": 1, "hyp": "a", "ref": "a"}] * 2)
    for line in ("score failed.jsonl", "compare one.jsonl", "compare twice.jsonl"):
        assert cli(line).refuses(r"\x1b[2J\x9b\u202e")
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    RowWriter(terminal, "csv", [hostile]).add({hostile: hostile})
    assert terminal.getvalue() == "\\x1b[2J\\x9b\\u202e\n" * 2

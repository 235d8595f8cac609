"""The benchmark runs and reports. Nothing here depends on a timing."""

import sys

from tests.support.helpers import ROOT, finish, start


def test_the_benchmark_prints_its_table():
    flags = "--metric semscore --model sentence-transformers/all-MiniLM-L6-v2 --pairs 6 --rounds 1"
    command = (
        "-m",
        "benchmarks.run",
        "--peers",
        sys.executable,
        "--singles",
        2,
        "--only",
        "fp32",
        *flags.split(),
    )
    code, out, err = finish(start(*command, cwd=ROOT))
    assert code == 0, err
    cells = [[cell.strip() for cell in line.split("|")[1:]] for line in out.splitlines()]
    rows = {row[0]: row for row in cells if row}
    assert {"sentence-transformers", "GEMM limit fp32"} < rows.keys()
    assert float(rows["embedscore fp32"][3].split("/")[1]) < 1e-5

"""Time and peak memory of the commands on awkward input, at one size and at ten times that."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.jobs import PROGRAM
from tests.support.texts import own_pairs

Rows = list[dict[str, object]]


class Case(NamedTuple):
    command: str
    size: int
    rows: Callable[[int], Rows]


def prose(words: int) -> str:
    return " ".join(" ".join(text for text, _ in own_pairs(words // 9 + 1)).split()[:words])


def pair(candidate: str, reference: object = "A short text.") -> Rows:
    return [{"candidate": candidate, "reference": reference}]


def two_systems(count: int) -> Rows:
    """Few distinct texts, so that the statistics are what is measured."""
    texts = [text for text, _ in own_pairs(50)]
    return [
        {"system": name, "id": n, "candidate": texts[n * step % 50], "reference": texts[n % 7]}
        for name, step in (("a", 1), ("b", 3))
        for n in range(count)
    ]


def many_references(count: int) -> Rows:
    return pair(prose(8400), [text for _, text in own_pairs(count, seed=1)])


def answers(count: int) -> Rows:
    return [{"id": 1, "candidate": ("yes", "no", "maybe")[n % 3]} for n in range(count)]


CUT = "--overflow truncate"
CASES = {
    "N short pairs": Case("score", 1, lambda n: pair("A text.") * n),
    "One word of N letters": Case(f"score {CUT}", 400_000, lambda n: pair("a" * n)),
    "The same for SemScore": Case(
        f"score --metric semscore {CUT}", 400_000, lambda n: pair("a" * n)
    ),
    "N words, in windows": Case("score", 5000, lambda n: pair(prose(n))),
    "8,400 words against N references": Case("score", 20, many_references),
    "`explain` of N words": Case("explain --format html", 5000, lambda n: pair(prose(n))),
    "`select` from N repeats": Case("select", 5001, answers),
    "`compare --html`, N rows a system": Case("compare --format html", 5000, two_systems),
}


def measure(case: Case, size: int, flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "rows.jsonl")
        source.write_text("".join(json.dumps(row) + "\n" for row in case.rows(size)))
        files = [source, "-o", Path(folder, "out")]
        command = [sys.executable, "-c", PROGRAM, *case.command.split(), *files, *flags]
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return f"{time.perf_counter() - began:.1f} s, {int(done.stdout) / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert-base-uncased")
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model, "--dtype", "int8", "--device", "cpu"]
    for command in ("score", "score --metric semscore"):  # exports and compiles
        measure(Case(command, 1, lambda _: pair("A text.")), 1, flags)
    print("| Input | N | At N | At 10 N |\n|---|---|---|---|")
    for name, case in CASES.items():
        if re.search(arguments.only, name):
            small, large = (measure(case, case.size * times, flags) for times in (1, 10))
            print(f"| {name} | {case.size:,} | {small} | {large} |", flush=True)


if __name__ == "__main__":
    main()

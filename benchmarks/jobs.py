"""How `embedscore score` grows with its input, in time and peak memory."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.texts import own_pairs

PROGRAM = """
import sys
from benchmarks.worker import peak_memory
from embedscore.cli.main import main
code = main(sys.argv[1:])
print(peak_memory())
sys.exit(code)
"""


def measure(pairs: list, flags: list[str]) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "pairs.jsonl"), Path(folder, "scores.csv")
        rows = ({"id": n, "candidate": c, "reference": r} for n, (c, r) in enumerate(pairs))
        source.write_text("".join(json.dumps(row) + "\n" for row in rows))
        command = [sys.executable, "-c", PROGRAM, "score", source, "-o", output, *flags]
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return time.perf_counter() - began, int(done.stdout) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 15_000, 50_000])
    arguments = parser.parse_args()
    flags = ["--model", arguments.model, "--layer", "6", "--dtype", "int8", "--device", "cpu"]
    pairs = own_pairs(max(arguments.rows))
    measure(pairs[:2], flags)  # exports and compiles
    for count in arguments.rows:
        seconds, megabytes = measure(pairs[:count], [*flags, "--idf"])
        print(
            f"{count:,} rows: {seconds:.1f} s, {seconds / count * 1e3:.2f} ms a row, "
            f"{megabytes:.0f} MB",
            flush=True,
        )
    text = " ".join(candidate for candidate, _ in pairs[:2000])
    text *= 5_000_000 // len(text) + 1
    for name, size in (("one window", 3000), ("5 MB", 5_000_000)):
        runs = [
            measure([(text[:size], pairs[0][1])], [*flags, "--overflow", "truncate"])
            for _ in range(5)
        ]
        print("A text of {}: {:.2f} s, {:.0f} MB".format(name, *min(runs)))


if __name__ == "__main__":
    main()

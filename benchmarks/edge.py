"""The small set-up of docs/install.md: the command line on one core, from int8 bundles (Linux)."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import processor
from tests.support.texts import own_pairs

MODELS = {"bertscore": "distilroberta-base", "semscore": "sentence-transformers/all-MiniLM-L6-v2"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the Python of a slim install")
    parser.add_argument("--data", type=Path, help="JSON Lines with candidate and reference")
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = arguments.data or folder / "pairs.jsonl"
        if not arguments.data:
            rows = ({"candidate": c, "reference": r} for c, r in own_pairs(2000))
            data.write_text("".join(json.dumps(row) + "\n" for row in rows))
        for metric, model in MODELS.items():
            bundle, result = folder / metric, folder / "result.json"
            export = [sys.executable, "-m", "embedscore", "export", model, "--dtype", "int8"]
            subprocess.run([*export, "-o", bundle], check=True, capture_output=True)
            size = sum(path.stat().st_size for path in bundle.iterdir())
            score = [arguments.python, "-m", "embedscore", "score", data.resolve(), "-o", result]
            start = time.perf_counter()
            process = subprocess.Popen(
                [*score, "--metric", metric, "--model", bundle, "--cache-mb", "0"],
                cwd=folder,
                # An empty Numba cache, since compiling takes memory too.
                env=os.environ | {"NUMBA_CACHE_DIR": str(folder / f"numba-{metric}")},
                preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"Scoring with {model} failed.")
            rate = json.loads(result.read_text())["count"] / (time.perf_counter() - start)
            print(
                f"{metric}, {model}: bundle {size / 1e6:.0f} MB, {rate:.0f} pairs/s with "
                f"start-up, peak memory {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main()

"""All that we would ask of a user's card, in one file. Its flags go to `benchmarks.run`."""

import subprocess
import sys
from pathlib import Path

from tests.support.stand_ins import is_offline

REPORT = Path("gpu-check.txt")


def main() -> None:
    python = sys.executable, "-m"
    steps = {
        "The driver": ["nvidia-smi"],
        "The install": [*python, "embedscore", "info"],
        "The scores": [*python, "pytest", "tests/gpu", "--quiet", "--tb=short"],
        "The speed": [*python, "benchmarks.run", "--gpu", "--peers", sys.executable, *sys.argv[1:]],
        "The host's ceiling": [*python, "benchmarks.host", "--rounds=3"],
    }
    failed = []
    with REPORT.open("w", encoding="utf-8") as report:

        def tell(text: str) -> None:
            for stream in (sys.stdout, report):
                print(text, end="", file=stream, flush=True)

        if is_offline():
            tell("There is no Hub, so the models have their real shapes and random weights.\n")
        for title, command in steps.items():
            tell(f"\n## {title}\n\n")
            merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(command, text=True, errors="replace", **merged) as step:
                for line in step.stdout:
                    tell(line)
            if step.returncode:
                failed.append(title)
        tell(f"\nFailed: {', '.join(failed) or 'nothing'}. This output is in {REPORT}.\n")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

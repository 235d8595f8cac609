"""How many spoilt rollouts correctness passes, and how many harmlessly dressed ones."""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from embedscore import CorrectnessScorer
from embedscore.metrics.correctness.references import read_reference
from tests.support.mutations import DRESSING, SPOILING, Rollout


def right_rollouts(files: Sequence[Path]) -> Iterator[tuple[Rollout, str, str]]:
    """With the reference and the question of each. Only those that a checker reads."""
    for row in (json.loads(line) for file in files for line in file.read_text().splitlines()):
        reference, question = row["reference"], row.get("question", "")
        if not (row["correct"] and isinstance(reference, str)):
            continue
        expected = read_reference(reference.strip(), question)
        kind = expected.checker.name if expected.checker else expected.string and "exact"
        working = row["candidate"].strip().rpartition("\n")[0]
        has_a_mark = any(each in working for each in ("boxed", "<answer>", '"answer"'))
        if kind:
            answer = expected.answer.strip("$")
            yield Rollout("" if has_a_mark else working, answer, kind), reference, question


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="rollouts, with `correct`")
    parser.add_argument("--model")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--rows", type=int, default=1000, help="the most for each way")
    parser.add_argument("--show", action="store_true", help="print each row that goes wrong")
    arguments = parser.parse_args()
    scorer = CorrectnessScorer(arguments.model, dtype=arguments.dtype)
    rollouts = list(right_rollouts(arguments.files))
    rng = random.Random(0)
    for title, ways in (("Spoilt", SPOILING), ("Dressed", DRESSING)):
        print(f"\n| {title} | Rows | Passed |\n|---|---|---|")
        everything = []
        for name, way in ways.items():
            rows = [(text, *rest) for each, *rest in rollouts if (text := way(each, rng))]
            rows = rng.sample(rows, min(len(rows), arguments.rows))
            scores = scorer.score(*([row[at] for row in rows] for at in range(3)))
            passed = (scores.correctness > 0.5).tolist()
            everything += passed
            print(f"| {name} | {len(rows)} | {sum(passed) / max(len(rows), 1):.1%} |", flush=True)
            for (text, reference, _), does in zip(rows, passed, strict=True):
                if arguments.show and does == (ways is SPOILING):
                    print(f"    {reference[-30:]!r}: {text[-110:]!r}")
        print(f"| all | {len(everything)} | {sum(everything) / len(everything):.1%} |")


if __name__ == "__main__":
    main()

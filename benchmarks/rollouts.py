"""How well correctness verifies language models' answers, beside Math-Verify and containment.

Each contender runs in a process of its own. Before the clock starts it scores a few other rows.
"""

import argparse
import time
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.texts import read_rows
from embedscore.text.rows import Row

Verifier = Callable[[Sequence[Row]], Sequence[float]]
_MATHS = ("sums", "boxed", "forms", "long")  # the sets that Math-Verify is made for
_WARM_UP = [
    Row(r"So it is $\boxed{\frac{\sqrt{3}}{7}}$.", (r"\sqrt{3}/7",), "What is $x+1$?"),
    Row(r"\boxed{\sqrt{8}}", (r"2\sqrt{3}",)),
    Row("3 * 3 = 9 cups.\nThe answer is 9.", ("9",), "How many cups?"),
    Row("The boat was late.", ("The ferry was delayed.",)),  # loads the model
]


def is_held_out(row: dict[str, Any]) -> bool:
    """Half of the questions. No constant is chosen on these."""
    return zlib.crc32((row.get("question") or row["reference"]).encode()) % 2 == 1


def as_row(row: dict[str, Any]) -> Row:
    references = [row["reference"]] if isinstance(row["reference"], str) else row["reference"]
    question = row.get("question", "").strip()
    return Row(row["candidate"].strip(), [text.strip() for text in references], question)


def balanced_accuracy(scores: np.ndarray, is_right: np.ndarray) -> float:
    return float(np.mean(scores[is_right] > 0.5) + np.mean(scores[~is_right] <= 0.5)) / 2


def area_under_curve(scores: np.ndarray, is_right: np.ndarray) -> float:
    right, wrong = scores[is_right], scores[~is_right]
    return float(stats.mannwhitneyu(right, wrong).statistic / (len(right) * len(wrong)))


def ours(dtype: str) -> Verifier:
    from embedscore import CorrectnessScorer

    scorer = CorrectnessScorer(dtype=dtype)

    def verify(rows: Sequence[Row]) -> Any:
        columns = (
            [getattr(r, name) for r in rows] for name in ("candidate", "references", "question")
        )
        return scorer.score(*columns).correctness

    return verify


def math_verify(_: str) -> Verifier:
    """It finds nothing in a bare formula, so a text of one line is put in a box."""
    import math_verify as peer

    def parsed(text: str) -> Any:
        is_bare = "\n" not in text and "\\boxed" not in text
        return peer.parse(f"\\boxed{{{text.replace('$', '')}}}" if is_bare else text)

    def is_right(row: Row) -> bool:
        [text] = row.references
        return peer.verify(parsed(text), parsed(row.candidate))

    return lambda rows: list(map(is_right, rows))


def containment(_: str) -> Verifier:
    return lambda rows: [
        any(
            text.lower() in row.candidate.lower() if len(text) > 2 else text in row.candidate
            for text in row.references
        )
        for row in rows
    ]


CONTENDERS = {"correctness": ours, "Math-Verify": math_verify, "containment": containment}


def run(name: str, dtype: str, sets: dict[str, list[Row]]) -> dict[str, tuple[np.ndarray, float]]:
    verify = CONTENDERS[name](dtype)
    verify(_WARM_UP)
    results = {}
    for its_name, rows in sets.items():
        start = time.perf_counter()
        results[its_name] = np.array(verify(rows), float), time.perf_counter() - start
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="rows with set, question, candidate, reference, correct"
    )
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--sets", nargs="+", help="(default: all)")
    arguments = parser.parse_args()
    sets: dict[str, list[dict[str, Any]]] = {}
    for row in read_rows(arguments.data):
        if row["set"] in (arguments.sets or [row["set"]]):
            sets.setdefault(row["set"], []).append(row)
    print("| | set | balanced accuracy | held out | wrong ones passed | ms a row |")
    for name in CONTENDERS:
        chosen = [each for each in sets if name != "Math-Verify" or each in _MATHS]
        given = {each: list(map(as_row, sets[each])) for each in chosen}
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            results = pool.submit(run, name, arguments.dtype, given).result()
        for each, (scores, seconds) in results.items():
            is_right = np.array([row["correct"] for row in sets[each]], bool)
            half = np.array(list(map(is_held_out, sets[each])))
            shares = (
                balanced_accuracy(scores, is_right),
                balanced_accuracy(scores[half], is_right[half]),
                np.mean(scores[~is_right] > 0.5),
            )
            cells = [
                name,
                each,
                *(f"{s:.1%}" for s in shares),
                f"{1000 * seconds / len(scores):.2f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

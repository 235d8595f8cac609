"""How well faithfulness finds what people marked as unsupported in language models' answers.

Each contender runs in a process of its own, on the half of the sources that chose no constant.
Nothing was fitted to conversations, so all of those count.
"""

import argparse
import json
import sys
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

Rows = list[dict[str, Any]]
Claims = list[tuple[int, int, float]]  # start, end and support


def is_held_out(row: dict[str, Any]) -> bool:
    return zlib.crc32(json.dumps(row["source"]).encode()) % 2 == 1


def run(checkout: Path | None, settings: dict[str, str], rows: Rows) -> tuple[list[Claims], float]:
    if checkout:
        sys.path.insert(0, str(checkout))
    from embedscore import FaithfulnessScorer

    scorer = FaithfulnessScorer(**settings)
    scorer.score(["The ferry left late."], ["The boat was delayed by an hour."])
    columns = [[row[name] or "" for row in rows] for name in ("candidate", "source")]
    chats = [
        row.get("messages") or [{"role": "user", "content": row.get("question", "")}]
        for row in rows
    ]
    columns.append([chat[-1]["content"] for chat in chats] if checkout else chats)
    start = time.perf_counter()
    claims = scorer.score(*columns).claims
    seconds = time.perf_counter() - start
    return [[(each.start, each.end, each.support) for each in its] for its in claims], seconds


def area_under_curve(rows: Rows, scores: list[float]) -> str:
    is_sound = np.array([row["faithful"] for row in rows], bool)
    sound, others = np.array(scores)[is_sound], np.array(scores)[~is_sound]
    return f"{stats.mannwhitneyu(sound, others).statistic / (len(sound) * len(others)):.3f}"


def flagged(rows: Rows, claims: list[Claims]) -> list[str]:
    """The share of the sound claims, and of those that touch a span which people marked."""
    flags: dict[bool, list[bool]] = {False: [], True: []}
    for row, its in zip(rows, claims, strict=True):
        for start, end, support in its if "spans" in row else ():
            is_marked = any(first < end and last > start for first, last in row["spans"])
            flags[is_marked].append(support <= 0.5)
    return [f"{np.mean(each):.1%} of {len(each)}" if each else "" for each in flags.values()]


def line(name: str, rows: Rows, claims: list[Claims]) -> str:
    supports = [[support for *_, support in its] or [1.0] for its in claims]
    areas = [area_under_curve(rows, list(map(over, supports))) for over in (min, np.mean)]
    length = area_under_curve(rows, [-len(row["candidate"]) for row in rows])
    return f"| {' | '.join([name, str(len(rows)), *areas, length, *flagged(rows, claims)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="rows with set, candidate, source, faithful, and any spans")
    add("--dtype", default="int8")
    add("--model")
    add("--release", type=Path, help="a checkout of another version, to run beside this one")
    add("--every", type=int, default=1, metavar="N", help="take every Nth source")
    arguments = parser.parse_args()
    rows = [
        row
        for row in map(json.loads, arguments.data.read_bytes().splitlines())
        if is_held_out(row) or "messages" in row
    ]
    sources = list(dict.fromkeys(json.dumps(row["source"]) for row in rows))[:: arguments.every]
    rows = [row for source in sources for row in rows if json.dumps(row["source"]) == source]
    settings = {"model": arguments.model, "dtype": arguments.dtype}
    sets = {name: [name] for name in dict.fromkeys(row["set"] for row in rows)}
    sets |= {"prose": ["answers", "summaries"], "all": list(sets)}
    for checkout in [None, *filter(None, [arguments.release])]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            claims, seconds = pool.submit(run, checkout, settings, rows).result()
        print(f"\n{checkout or 'This version'}: {len(rows) / seconds:.2f} rows a second\n")
        print("| set | rows | AUC: weakest | mean | length | sound flagged | unsound flagged |")
        for name, kinds in sets.items():
            chosen = [index for index, row in enumerate(rows) if row["set"] in kinds]
            if chosen:
                print(
                    line(name, [rows[i] for i in chosen], [claims[i] for i in chosen]), flush=True
                )


if __name__ == "__main__":
    main()

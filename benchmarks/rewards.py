"""A reward loop beside bert-score as a TRL reward. Each contender has its own process.

Each reference gets four new completions in each of two epochs. Both sides truncate.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import contenders
from benchmarks.texts import read_rows
from benchmarks.worker import FIRST_PAIR, best_batch
from tests.support.texts import own_pairs

ROOT = Path(__file__).parents[1]
_PROMPTS_A_STEP, _GROUP = 4, 4
_WAYS = (
    "bert-score plain",
    "bert-score loop",
    "embedscore plain",
    "embedscore loop",
    "embedscore threads",
)


def steps_of(arguments: argparse.Namespace) -> list[list[tuple[str, str]]]:
    groups: dict[str, list[str]] = {}
    if arguments.data:
        for row in read_rows(arguments.data):
            groups.setdefault(row["reference"], []).append(row["candidate"])
    else:
        texts = iter(text for pair in own_pairs(5 * arguments.prompts) for text in pair)
        groups = {next(texts): [next(texts) for _ in range(8)] for _ in range(arguments.prompts)}
    full = [item for item in groups.items() if len(item[1]) >= 2 * _GROUP]
    if len(full) < arguments.prompts:  # a repeated prompt would come from the cache
        sys.exit(f"Only {len(full)} references have eight rows. Lower --prompts.")
    chosen = [full[index * len(full) // arguments.prompts] for index in range(arguments.prompts)]
    return [
        [
            (text, reference)
            for reference, answers in chosen[start : start + _PROMPTS_A_STEP]
            for text in answers[epoch * _GROUP : (epoch + 1) * _GROUP]
        ]
        for epoch in range(2)
        for start in range(0, len(chosen), _PROMPTS_A_STEP)
    ]


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    who, way = arguments.one.split()
    steps = steps_of(arguments)
    if who == "bert-score":
        job = {
            "contender": who,
            "model": arguments.model,
            "layer": None,
            "threads": arguments.threads,
            "pairs": steps[0],
        }
        score = contenders.bert_score(job)
        job["batch"] = best_batch(job, score)
    else:
        from embedscore.rewards import Reward

        settings = {"dtype": arguments.dtype, "device": "cpu", "threads": arguments.threads}
        reward = Reward(
            "bertscore",
            arguments.model,
            overflow="truncate",
            floor=0,
            end_markers=False,
            **settings,
        )

        def score(texts: list[str], references: list[str]) -> list:
            if way != "threads":
                return reward(completions=texts, reference=references)
            with ThreadPoolExecutor(16) as pool:
                return list(pool.map(reward.compute_score, texts, texts, references))

    score(*FIRST_PAIR)
    calls = [[pair for step in steps for pair in step]] if way == "plain" else steps
    began = time.perf_counter()
    values = [
        float(value) for call in calls for value in score(*map(list, zip(*call, strict=True)))
    ]
    return {"rate": len(values) / (time.perf_counter() - began), "values": values}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", default=str(ROOT / ".venv-peers/bin/python"), help="the peers' Python")
    add("--model", default="roberta-large")
    add("--dtype", default="fp32")
    add("--data", type=Path, help="JSON Lines in which eight rows share each reference")
    add("--prompts", type=int, default=48)
    add("--rounds", type=int, default=3)
    add("--threads", type=int, default=2)
    add("--one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        print(json.dumps(measure(arguments)))
        return
    runs: dict[str, list[dict]] = {way: [] for way in _WAYS}
    for index in range(arguments.rounds):
        for way in _WAYS[:: -1 if index % 2 else 1]:
            python = arguments.peers if way.startswith("bert-score") else sys.executable
            command = [python, "-m", "benchmarks.rewards", *sys.argv[1:], "--one", way]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{way} failed:\n{done.stderr[-3000:]}")
            runs[way].append(json.loads(done.stdout.splitlines()[-1]))
    rates = {way: np.array([run["rate"] for run in its]) for way, its in runs.items()}
    for way, its in runs.items():
        error = np.abs(np.subtract(its[0]["values"], runs[_WAYS[0]][0]["values"])).max()
        print(f"{way}: {np.median(rates[way]):.2f} pairs/s, largest difference {error:.0e}")
    for top, bottom in ((2, 0), (3, 1), (4, 3)):
        ratios = rates[_WAYS[top]] / rates[_WAYS[bottom]]
        ratio = np.median(rates[_WAYS[top]]) / np.median(rates[_WAYS[bottom]])
        print(
            f"{_WAYS[top]} / {_WAYS[bottom]}: {ratio:.2f} ({ratios.min():.2f}-{ratios.max():.2f})"
        )


if __name__ == "__main__":
    main()

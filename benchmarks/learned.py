"""Correctness against sentence-transformers' CrossEncoder, and BARTScore against transformers."""

import argparse
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.run import ROOT, launch
from benchmarks.texts import read_rows
from embedscore.models import catalog
from embedscore.support.cores import allowed_cores
from tests.support.texts import own_pairs

# Each metric's peer and model.
PEERS = {
    "correctness": ("CrossEncoder", catalog.INFERENCE_MODEL),
    "bartscore": ("transformers", catalog.LIKELIHOOD_MODEL),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("metric", choices=list(PEERS))
    add("--peers", default=str(ROOT / ".venv-peers/bin/python"), help="the peers' Python")
    add("--model", help="a Hub name (default: the metric's own)")
    add("--data", type=Path, help="JSON Lines with reference, and candidate or good")
    add("--pairs", type=int, default=100, help="use this many, evenly spread")
    add("--singles", type=int, default=5, help="single-pair calls a round")
    add("--rounds", type=int, default=3)
    add("--threads", type=int, default=allowed_cores())
    arguments = parser.parse_args()
    pairs = own_pairs(arguments.pairs)
    if arguments.data:
        rows = read_rows(arguments.data, arguments.pairs)
        pairs = [(row.get("good") or row["candidate"], row["reference"]) for row in rows]
    peer, model = PEERS[arguments.metric]
    job = {
        "metric": arguments.metric,
        "model": arguments.model or model,
        "threads": arguments.threads,
        "pairs": pairs,
        "singles": pairs[: arguments.singles],
    }
    names = [peer, "embedscore fp32", "embedscore int8"]
    for name in names:  # downloads and exports, which are not timed
        launch(job | {"contender": name, "only_load": True}, arguments.peers)
    results: dict[str, report.Rounds] = {name: [] for name in names}
    for index in range(arguments.rounds):
        for name in names[:: -1 if index % 2 else 1]:
            its_job = job | {"contender": name}
            results[name].append(launch(its_job, arguments.peers, HF_HUB_OFFLINE="1"))
            print(f"round {index + 1}, {name}: {results[name][-1]['rate']:.2f}", file=sys.stderr)
    print(
        f"\n{arguments.metric}, {job['model']}; {len(pairs)} pairs; {arguments.rounds} rounds\n"
        f"{report.processor()}; {arguments.threads} threads\n\n{report.table(results, peer)}"
    )


if __name__ == "__main__":
    main()

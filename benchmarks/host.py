"""All that is not the encoder: a call, the `score` command and the server, against a tokenizer.

The encoder has width 16 and stops at layer 0. Each figure is from a new process, so no text or
word has been seen before, but for a few sentences that warm it up.
"""

import argparse
import atexit
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.texts import unrepeated_pairs
from benchmarks.tiny import write_tiny_model
from embedscore.support.cores import allowed_cores
from tests.support.texts import Pair

_URL = r"http://([\d.]+:\d+)"
REQUEST = 256  # pairs
CEILINGS = (16, 64)
WARM_UP = [("The ferry left an hour late.", "The boat was delayed by an hour.")]
Timer = Callable[[list[Pair]], float]  # gives the seconds that these pairs take


def timed(work: Callable[..., object], *given: object) -> float:
    began = time.perf_counter()
    work(*given)
    return time.perf_counter() - began


def tokenizer(bundle: Path, threads: int) -> Timer:
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    from tokenizers import Tokenizer

    bare = Tokenizer.from_file(str(bundle.with_name("tiny") / "tokenizer.json"))
    return lambda pairs: timed(bare.encode_batch_fast, [text for pair in pairs for text in pair])


def call(bundle: Path, threads: int) -> Timer:
    from embedscore import BERTScorer

    scorer = BERTScorer(bundle, layer=0, device="cpu", threads=threads)
    return lambda pairs: timed(scorer.score, *zip(*pairs, strict=True))


def command(bundle: Path, threads: int) -> Timer:
    """From JSON Lines to JSON Lines, less the time that one row takes, which is for loading."""
    from embedscore.cli.main import main

    source, target = bundle.with_name("in.jsonl"), bundle.with_name("out.jsonl")

    def seconds(pairs: list[Pair]) -> float:
        rows = (json.dumps({"candidate": left, "reference": right}) for left, right in pairs)
        source.write_text("\n".join(rows))
        words = ["score", str(source), "-o", str(target), *_flags(bundle, threads)]
        took = timed(main, words)
        assert len(target.read_bytes().splitlines()) == len(pairs)
        return took

    return lambda pairs: seconds(pairs) - min(seconds(WARM_UP) for _ in range(3))


def server(bundle: Path, threads: int) -> Timer:
    """One client, which sends a request as soon as the last is answered."""
    words = [sys.executable, "-m", "embedscore", "serve", "--port=0", *_flags(bundle, threads)]
    process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    atexit.register(process.terminate)
    address = next(found[1] for line in process.stderr if (found := re.search(_URL, line)))
    connection = HTTPConnection(address)

    def send(bodies: list[bytes]) -> None:
        for body in bodies:
            connection.request("POST", "/v1/score", body)
            response = connection.getresponse()
            response.read()
            assert response.status == 200

    def body(pairs: list[Pair]) -> bytes:
        candidates, references = zip(*pairs, strict=True)
        return json.dumps({"candidates": candidates, "references": references}).encode()

    return lambda pairs: timed(
        send, [body(pairs[start : start + REQUEST]) for start in range(0, len(pairs), REQUEST)]
    )


def _flags(bundle: Path, threads: int) -> list[str]:
    return [f"--model={bundle}", "--layer=0", "--device=cpu", f"--threads={threads}"]


CONTENDERS = {each.__name__: each for each in (tokenizer, call, command, server)}


def serial_share(one: float, many: float, threads: int) -> float:
    """Amdahl's law, solved for the share that these two rates imply (Karp and Flatt, 1990)."""
    return float(np.clip((threads * one / many - 1) / (threads - 1), 0, 1))


def table(rates: dict[tuple[str, int], list[float]], counts: list[int]) -> str:
    heads = [f"Pairs/s on {count} (of the tokenizer's)" for count in counts]
    heads += ["Serial share", *(f"Ceiling on {cores}" for cores in CEILINGS)]
    lines = [["", *heads], ["---"] * (len(heads) + 1)]
    medians = {key: np.median(each) for key, each in rates.items()}
    for name in CONTENDERS:
        cells = []
        for count in counts:
            rate = medians[name, count]
            cells.append(f"{rate:,.0f} ({rate / medians['tokenizer', count]:.0%})")
        one = medians[name, 1]
        share = serial_share(one, medians[name, counts[-1]], counts[-1])
        ceilings = [f"{one / (share + (1 - share) / cores):,.0f}" for cores in CEILINGS]
        lines.append([name, *cells, f"{share:.0%}", *ceilings])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="JSON Lines; each text gets a number of its own")
    parser.add_argument("--pairs", type=int)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    pairs = unrepeated_pairs(arguments.data, arguments.pairs)
    if arguments.worker:
        name, bundle, threads = arguments.worker
        seconds = CONTENDERS[name](Path(bundle), int(threads))
        seconds(WARM_UP)
        print(len(pairs) / seconds(pairs))
        return

    counts = sorted({1, 2, allowed_cores()})
    rates: dict[tuple[str, int], list[float]] = {(n, c): [] for n in CONTENDERS for c in counts}
    with tempfile.TemporaryDirectory() as folder:
        bundle = write_tiny_model(Path(folder), "--layer=0")
        for index in range(arguments.rounds):
            for name, count in list(rates)[:: -1 if index % 2 else 1]:
                words = [
                    sys.executable,
                    *sys.orig_argv[1:],
                    "--worker",
                    name,
                    str(bundle),
                    str(count),
                ]
                done = subprocess.run(words, capture_output=True, text=True)
                if done.returncode:
                    sys.exit(f"{name} failed:\n{done.stderr[-3000:]}")
                rates[name, count].append(float(done.stdout))
    print(f"{len(pairs):,} pairs; {report.processor()}\n\n{table(rates, counts)}")


if __name__ == "__main__":
    main()

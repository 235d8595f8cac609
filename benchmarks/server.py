"""The server beside scoring in-process: throughput, a lone request's latency, and overload.

The reference cache is off on both sides, and the clients share the machine with the server.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from collections import Counter
from urllib.request import urlopen

import numpy as np

from embedscore import BERTScorer
from tests.support.texts import Pair, own_pairs


class Connection:
    """The least that speaks HTTP/1.1, so that the clients take little from the server's cores."""

    def __init__(self, port: int) -> None:
        self._port, self._streams = port, None

    async def score(self, pair: Pair) -> tuple[int, float | None]:
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        body = json.dumps({"candidates": pair[:1], "references": pair[1:]}).encode()
        head = f"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode() + body)
        lines = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", lines)[1]))
        return int(lines[9:12]), json.loads(reply).get("f1", [None])[0]

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()


async def throughput(port: int, pairs: list[Pair]) -> float:
    waiting, began = iter(pairs), time.perf_counter()

    async def client() -> None:
        connection = Connection(port)
        for pair in waiting:
            assert (await connection.score(pair))[0] == 200
        connection.close()

    await asyncio.gather(*(client() for _ in range(32)))
    return len(pairs) / (time.perf_counter() - began)


async def latencies(port: int, scorer: BERTScorer, pairs: list[Pair]) -> np.ndarray:
    """The p50 in milliseconds, in-process and served. The two take turns."""
    connection, seconds = Connection(port), np.zeros((2, len(pairs)))
    for index, pair in enumerate(pairs):
        for side in (index % 2, 1 - index % 2):
            began = time.perf_counter()
            await connection.score(pair) if side else scorer.score(pair[:1], pair[1:])
            seconds[side, index] = time.perf_counter() - began
    connection.close()
    return np.median(seconds, axis=1) * 1e3


async def overload(
    port: int, pairs: list[Pair], right: np.ndarray, rate: float, seconds: int
) -> None:
    """Requests arrive at `rate`, whatever becomes of the earlier ones."""
    statuses, gaps, memory, tasks = Counter(), [0.0], [], []

    async def one(index: int) -> None:
        connection = Connection(port)
        try:
            status, f1 = await connection.score(pairs[index])
        except (ConnectionError, asyncio.IncompleteReadError):
            status, f1 = "dropped", None
        connection.close()
        statuses[status] += 1
        gaps.extend([abs(f1 - right[index])] if status == 200 else [])

    began, count = time.perf_counter(), int(rate * seconds)
    for number in range(count):
        await asyncio.sleep(began + number / rate - time.perf_counter())
        tasks.append(asyncio.create_task(one(number % len(pairs))))
        if (number + 1) % (count // 6) == 0:
            memory.append(await asyncio.to_thread(resident, port))
    offered = count / (time.perf_counter() - began)
    await asyncio.gather(*tasks)
    print(
        f"{offered:.0f} requests/s for {seconds} s: statuses {dict(statuses)}, largest error "
        f"{max(gaps):.0e}, MB over time {memory}"
    )


def resident(port: int) -> int:
    with urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        found = re.search(rb"^process_resident_memory_bytes (\S+)", reply.read(), re.MULTILINE)
    return round(float(found[1]) / 1e6)


def compare(port: int, arguments: argparse.Namespace) -> None:
    scorer = BERTScorer(arguments.model, dtype=arguments.dtype, device="cpu", cache_mb=0)
    scorer.score(["Warm."], ["Ready."])
    size, rates = arguments.pairs, np.zeros((2, arguments.rounds))
    fresh = own_pairs(size * (arguments.rounds + 1))
    for index in range(arguments.rounds):
        pairs = fresh[index * size : (index + 1) * size]
        for side in (index % 2, 1 - index % 2):
            if side:
                rates[1, index] = asyncio.run(throughput(port, pairs))
            else:
                began = time.perf_counter()
                right = scorer.score(*zip(*pairs, strict=True)).f1
                rates[0, index] = size / (time.perf_counter() - began)
    local, served = np.median(rates, axis=1)
    ratios = rates[1] / rates[0]
    print(
        f"In-process {local:.1f} pairs/s, 32 clients {served:.1f}: {served / local:.2f} "
        f"({ratios.min():.2f}-{ratios.max():.2f})"
    )
    alone = asyncio.run(latencies(port, scorer, fresh[-size:]))
    print("p50 in-process {:.1f} ms, served {:.1f} ms".format(*alone), flush=True)
    asyncio.run(overload(port, pairs, right, 10 * served, arguments.seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="roberta-large")
    add("--dtype", default="int8")
    add("--pairs", type=int, default=200)
    add("--rounds", type=int, default=3)
    add("--seconds", type=int, default=30, help="of overload")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model, "--dtype", arguments.dtype, "--device", "cpu"]
    command = [
        sys.executable,
        "-m",
        "embedscore",
        "serve",
        *flags,
        "--cache-mb",
        "0",
        "--port",
        "0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(
                line for line in server.stderr if line.startswith(("Serving", "embedscore"))
            )
            compare(int(line.rpartition(":")[2]), arguments)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()

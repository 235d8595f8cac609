"""How long small requests and /health wait while another client misbehaves, and SIGTERM's time."""

import argparse
import json
import resource
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from itertools import count

from tests.support.texts import own_pairs

PAIRS = own_pairs(4000)
PROSE = " ".join(candidate for candidate, _ in PAIRS)
_FILES = 512  # the server's limit


def post(body: object, route: str = "/v1/score", sent: int | None = None) -> bytes:
    """A request, with only the first `sent` bytes of its body."""
    data = json.dumps(body, separators=(",", ":")).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n"
    return head.encode() + data[:sent]


def in_windows(candidate: str, references: object = "A short text.") -> dict[str, object]:
    return {"candidates": [candidate], "references": [references], "overflow": "window"}


def one_long_row() -> list[bytes]:
    return [post(in_windows(PROSE[:30_000], [reference for _, reference in PAIRS[:2000]]))]


def unaligned_query() -> list[bytes]:
    prompt = (PROSE * 9)[:3_500_000]
    sample = {"query": [prompt[99:] + " An answer."], "prompts": [prompt], "labels": ["Yes."]}
    return [post(sample, "/get_reward")]


# What is sent, on a connection each. No answer is ever read.
CASES: dict[str, Callable[[], list[bytes]]] = {
    "Nothing": lambda: [],
    "7.9 MB of dashes, in windows": lambda: [post(in_windows("-" * 7_900_000))],
    "7 MB of words, in windows": lambda: [post(in_windows((PROSE * 20)[:7_000_000]))],
    "A 5,000-word candidate with 2,000 references": one_long_row,
    "A million blank pairs": lambda: [
        post({"candidates": [""] * 10**6, "references": [""] * 10**6})
    ],
    "A 3.5 MB prompt, cut in its query": unaligned_query,
    "More silent connections than it has files": lambda: [b""] * (_FILES + 200),
    "200 stalled bodies, small and large": lambda: [
        post(in_windows("a" * size), sent=size // 2) for size in (99, 99_999) * 100
    ],
}


def slowest_answer(port: int, seconds: float, numbers: Iterator[int]) -> float:
    slowest = 0.0
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pair = {"candidates": [f"Ferry {next(numbers)} left."], "references": ["A boat left."]}
        for method, route, body in (
            ("POST", "/v1/score", json.dumps(pair)),
            ("GET", "/health", ""),
        ):
            began = time.monotonic()
            connection = HTTPConnection("127.0.0.1", port, timeout=120)
            connection.request(method, route, body)
            status = connection.getresponse().status
            connection.close()
            if status != 200:
                sys.exit(f"{route} answered {status}")
            slowest = max(slowest, time.monotonic() - began)
        time.sleep(0.02)
    return slowest


def measure(requests: list[bytes], arguments: argparse.Namespace) -> tuple[float, float]:
    """The slowest answer to the other client, and the time from SIGTERM to the end."""
    flags = "--model", arguments.model, "--dtype", arguments.dtype, "--device", "cpu", "--port", "0"
    with ExitStack() as stack:
        server = subprocess.Popen(
            [sys.executable, "-m", "embedscore", "serve", *flags],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (_FILES, _FILES)),
        )
        stack.callback(server.kill)
        line = next(line for line in server.stderr if line.startswith(("Serving", "embedscore")))
        port = int(line.rpartition(":")[2])

        def misbehave() -> None:
            for request in requests:
                client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                with suppress(ConnectionError):
                    client.sendall(request)

        threading.Thread(target=misbehave, daemon=True).start()
        slowest = slowest_answer(port, arguments.seconds, count())
        began = time.monotonic()
        server.terminate()
        server.wait(120)
        return slowest, time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilroberta-base")
    parser.add_argument("--dtype", default="int8")
    parser.add_argument("--seconds", type=float, default=8, help="of each case")
    arguments = parser.parse_args()
    print("| Another client sends | Slowest answer, s | SIGTERM to exit, s |\n|---|---|---|")
    for name, make in CASES.items():
        slowest, ending = measure(make(), arguments)
        print(f"| {name} | {slowest:.2f} | {ending:.1f} |", flush=True)


if __name__ == "__main__":
    main()

"""One client cannot hold up the others, or the server's end. `benchmarks.stalls` times this."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from tests.support.helpers import ROOT, finish, sentences, start
from tests.support.server import answer, ask, send, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
PAIR = {"candidates": ["the cat"], "references": ["the cat"]}
LARGE = {"candidates": ["the cat " * 5000], "references": ["the cat"]}
PROGRAM = """
import resource, sys
from embedscore.cli.main import main
from embedscore.serve import connections
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
connections._FIRST_REQUEST = float(sys.argv.pop(1))
sys.exit(main())
"""


class Server:
    def __init__(self, stack, model, first_request):
        flags = "serve", "--model", model, "--layer", 2, "--port", 0, "--grace-seconds", 1
        self.process = start("-c", PROGRAM, first_request, *flags)
        stack.callback(self.process.kill)
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stderr.readline())
        self.url, self._port, self._stack = found[0], int(found[1]), stack

    def connect(self, data=b""):
        client = self._stack.enter_context(socket.socket())
        client.settimeout(30)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", self._port))
        with suppress(ConnectionError):
            client.sendall(data)
        return client

    def post(self, body, size=None, route="/v1/score"):
        head = f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Length: {size or len(body)}\r\n\r\n"
        return self.connect(head.encode() + body)

    def holds(self, count):
        until(lambda: f"embedscore_queue {count}.0" in ask(self.url, "/metrics")[1])

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert finish(self.process, timeout=20) == (0, "", "")


@pytest.fixture
def serve(cli, bert):
    with ExitStack() as stack:
        yield lambda first_request=60: Server(stack, bert, first_request)


def test_a_silent_connection_is_closed(serve):
    server = serve(first_request=0.2)
    for client in (server.connect(), server.connect(b"POST /v1/sco")):
        assert client.recv(1) == b""


def test_more_idle_connections_than_files(serve):
    server = serve()
    for index in range(400):
        server.connect(b"POST /v1" * (index % 2))
        if index % 20 == 0:
            assert ask(server.url, "/v1/score", PAIR)[0] == 200
    server.stop()


def test_stalled_bodies_hold_no_place(serve):
    server = serve()
    for index in range(150):
        server.post(b"{", size=8_000_000 if index % 10 == 0 else 99)
    assert [ask(server.url, "/v1/score", body)[0] for body in (PAIR, LARGE)] == [200, 200]
    server.holds(0)
    server.stop()


def test_a_body_that_stalls_half_way_loses_its_place(serve):
    server = serve()
    stalled = [server.post(b" " * 50_000, size=8_000_000) for _ in range(8)]
    server.holds(8)
    assert ask(server.url, "/v1/score", LARGE)[0] == 200
    server.stop()
    assert any(b" 408 " in client.recv(99) for client in stalled)


def test_the_end_waits_for_no_reader_and_no_endless_work(serve):
    server = serve()
    server.post(json.dumps({name: [""] * 400_000 for name in PAIR}).encode()).recv(1)
    row = {"candidates": ["the cat " * 30_000], "references": [sentences(9000, words=60)]}
    endless = send(server.url, "/v1/score", row | {"overflow": "window"})
    server.holds(1)
    server.stop()
    with pytest.raises(ConnectionError):
        answer(endless)


def test_a_hang_up_drains_it(serve):
    server = serve()
    assert ask(server.url, "/v1/score", PAIR)[0] == 200
    server.process.send_signal(signal.SIGHUP)
    assert finish(server.process, timeout=20) == (0, "", "")


@pytest.mark.parametrize("file", ["Dockerfile", "Dockerfile.cuda"])
def test_an_image_serves_only_with_a_key(file):
    command = json.loads((ROOT / "docker" / file).read_text().rpartition("ENTRYPOINT")[2])
    done = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, text=True)
    assert done.returncode and "EMBEDSCORE_API_KEY: is needed" in done.stderr

"""Servers for tests, on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from embedscore.metrics.bertscore.matching import Matching


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@contextmanager
def serving(app):
    """The app under a real uvicorn, on a thread, so that a test can reach into it."""
    import uvicorn

    # Setting up its logging would close other libraries' handlers, and pytest's streams with them.
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="critical", log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        until(lambda: server.started)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def send(url, path, body=None, headers=None):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, data, headers or {})
    return connection


def answer(connection):
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    is_json = "json" in response.headers.get("content-type", "")
    return response.status, json.loads(text) if is_json else text, response.headers


def ask(*given):
    return answer(send(*given))


@contextmanager
def mock_endpoint(reply, seen=None):
    """`reply(body, headers)` gives a status, a body and headers, or None to hang up.

    `seen` is a list, which gets each request's target and the port that it came from.
    """

    is_closed = threading.Event()  # a connection may outlast the server

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            if seen is not None:
                seen.append((self.path, self.client_address[1]))
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            found = not is_closed.is_set() and reply(body, self.headers)
            self.close_connection = not found
            if found:
                status, content, headers = found
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for header in {**headers, "Content-Length": len(data)}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            is_closed.set()
            server.shutdown()


class Brake:
    """Holds each BERTScore call that has the candidate "wait", and records all calls."""

    def __init__(self, monkeypatch):
        self.calls, self.release, real = [], threading.Event(), Matching.score

        def score(matching, rows):
            self.calls.append([row.candidate for row in rows])
            if "wait" in self.calls[-1]:
                assert self.release.wait(30)
            return real(matching, rows)

        monkeypatch.setattr(Matching, "score", score)

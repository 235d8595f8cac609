import asyncio
import logging
import os
import socket
import threading
import time
from contextlib import suppress

import pytest

from embedscore.remote import transport
from embedscore.remote.endpoint import Endpoint
from embedscore.support.forks import PerProcess
from tests.support.helpers import finish, refused, start
from tests.support.server import mock_endpoint


def echo(body, headers):
    return 200, body, {}


def endpoint(url, timeout=30):
    return Endpoint(url, "/x", None, timeout)


@pytest.fixture(params=["blocking", "async"])
def post(request):
    if request.param == "async":
        return lambda target, retries=0: asyncio.run(target.post_async({"a": 1}, retries))
    return lambda target, retries=0: target.post({"a": 1}, retries)


def test_requests_share_a_connection():
    seen = []
    with mock_endpoint(echo, seen) as url:
        assert [endpoint(url).post(number, 0) for number in range(5)] == [0, 1, 2, 3, 4]
    assert (len(seen), len(set(seen))) == (5, 1)


def test_an_event_loop_has_its_own_connection_until_it_ends():
    seen = []

    async def three(url):
        return [await endpoint(url).post_async(number, 0) for number in range(3)]

    with mock_endpoint(echo, seen) as url:
        assert asyncio.run(three(url)) == asyncio.run(three(url)) == [0, 1, 2]
    assert (len(seen), len(set(seen))) == (6, 2)
    assert not any(isinstance(key, tuple) for key in transport._clients.get())


FORKS = """
import os, sys
from embedscore.remote.endpoint import Endpoint
target = Endpoint(sys.argv[1], "/x", None, 30)
target.post("before", 0)
if not os.fork():
    sys.exit(target.post("child", 0) != "child")
sys.exit(os.wait()[1] or target.post("after", 0) != "after")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_leaves_its_parents_connection_alone():
    seen = []
    with mock_endpoint(echo, seen) as url:
        assert finish(start("-W", "error::ResourceWarning", "-c", FORKS, url)) == (0, "", "")
    before, child, after = seen
    assert before == after != child


def test_no_redirect_is_followed(post):
    seen = []
    with mock_endpoint(echo, seen) as other:
        moved = 307, {}, {"Location": other}
        with mock_endpoint(lambda *_: moved) as url, refused("HTTP 307"):
            post(endpoint(url))
    assert not seen


def test_no_cookie_is_kept_and_no_url_is_logged(post, caplog):
    def reply(_, headers):
        return 200, headers.get("Cookie"), {"Set-Cookie": "user=first"}

    with mock_endpoint(reply) as url, caplog.at_level(logging.INFO):
        assert [post(endpoint(f"{url}?key=secret")) for _ in range(2)] == [None, None]
    assert "secret" not in caplog.text


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_proxy_serves_other_hosts_only(post, monkeypatch, variable):
    proxied = []
    monkeypatch.setattr(transport, "_clients", PerProcess(dict))
    with mock_endpoint(echo, proxied) as proxy, mock_endpoint(echo) as local:
        monkeypatch.setenv(variable, proxy.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", "")
        assert post(endpoint("http://far.invalid")) == post(endpoint(local)) == {"a": 1}
        transport._close_clients()
        transport._clients.get().clear()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert transport.Post(local, {}, b"1", 30, True).send().status == 200
    assert [target for target, _ in proxied] == ["http://far.invalid/x"]


def test_a_lost_connection_is_tried_again(post):
    with mock_endpoint(lambda *_: None) as url, refused(r"gave no answer: .+ \(2 tries\)"):
        post(endpoint(url), retries=1)


def test_a_slow_answer_and_an_endless_one(post, monkeypatch):
    with mock_endpoint(lambda *_: time.sleep(1)) as url, refused("timed out"):
        post(endpoint(url, timeout=0.1))
    monkeypatch.setattr(transport, "_LARGEST_REPLY", 1 << 20)
    with mock_endpoint(lambda *_: (200, "a" * (1 << 20), {})) as url, refused("over 1 MB$"):
        post(endpoint(url), retries=3)


def test_white_space_does_not_put_off_the_timeout():
    def trickle():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            for _ in range(9999):
                connection.sendall(b"\n")
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener, refused("timed out"):
        threading.Thread(target=trickle, daemon=True).start()
        Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}", "", None, 0.3).post({}, 0)

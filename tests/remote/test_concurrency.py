import signal
import threading

import pytest

from tests.support.helpers import finish, only_on_posix, start, write_rows
from tests.support.server import mock_endpoint

# A job in the background inherits a deaf ear for Ctrl-C.
COMMAND = """
import runpy, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("embedscore", run_name="__main__")
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@only_on_posix
def test_hanging_requests_do_not_hold_up_a_stop(tmp_path, number):
    asked, release = threading.Event(), threading.Event()
    write_rows(tmp_path / "p.jsonl", [{"candidate": "a"}])
    with mock_endpoint(lambda *_: asked.set() or (release.wait(200) and None)) as url:
        flags = f"--metric geval --model m --endpoint {url} --criterion fluency".split()
        process = start("-c", COMMAND, "score", tmp_path / "p.jsonl", *flags)
        try:
            assert asked.wait(60)
            process.send_signal(number)
            if number == signal.SIGINT:
                assert any("Ctrl-C again" in line for line in process.stderr)
                process.send_signal(number)
            assert finish(process, timeout=60)[0] == 128 + number
        finally:
            release.set()

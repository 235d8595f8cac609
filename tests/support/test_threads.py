import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from embedscore.support.threads import FairSemaphore, WorkerThread, run_all
from tests.support.helpers import finish, start
from tests.support.server import until


@pytest.mark.parametrize("is_handed_over", [False, True])
def test_an_interrupted_wait_loses_no_turn(is_handed_over):
    turns = FairSemaphore(1)
    turns.__enter__()

    def interrupt(_):
        if is_handed_over:
            turns.__exit__()
        raise KeyboardInterrupt

    with patch.object(threading.Event, "wait", interrupt):
        with pytest.raises(KeyboardInterrupt):
            turns.__enter__()
        if not is_handed_over:
            turns.__exit__()
        turns.__enter__()  # with no wait


def test_a_failure_stops_the_other_jobs_and_is_raised():
    done = []

    def work(job):
        if job == 3:
            raise KeyboardInterrupt
        done.append(job)

    with pytest.raises(KeyboardInterrupt):
        run_all(work, range(100), 1)
    assert done == [0, 1, 2]


def test_a_failure_on_a_helper_stops_the_jobs_of_every_thread():
    started, failed = [], []
    together = threading.Barrier(4, timeout=30)

    def work(job):
        started.append(job)
        thread = threading.current_thread()
        if job < 4:
            together.wait()
        if isinstance(thread, WorkerThread):
            failed.append(thread)
            if failed[0] is thread:
                raise ValueError("on a helper")
        until(lambda: failed and not failed[0].is_alive())

    with pytest.raises(ValueError, match="on a helper"):
        run_all(work, range(100), 4)
    assert sorted(started) == [0, 1, 2, 3]


def test_a_core_goes_to_the_waiter_and_not_back_to_its_last_user():
    turns, order = FairSemaphore(1), []

    def take(name):
        with turns:
            order.append(name)

    with ThreadPoolExecutor(1) as pool:
        with turns:
            pool.submit(take, "waiter")
            while not turns._waiting:
                time.sleep(0.001)
        take("last user")
    assert order == ["waiter", "last user"]


def test_an_interrupt_while_a_thread_starts_hangs_no_exit():
    """The thread then waits for ever for a lock that the interrupt left held."""
    script = """
import threading
from embedscore.support.threads import run_all

def interrupted(event):
    raise KeyboardInterrupt

threading.Event.wait = interrupted
threading.Event.set = lambda event: threading.Semaphore(0).acquire()
try:
    run_all(print, [1, 2], 2)
except KeyboardInterrupt:
    print("stopped")
"""
    assert finish(start("-c", script), timeout=30)[:2] == (0, "stopped\n")

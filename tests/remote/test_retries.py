import pytest

from embedscore.remote.retries import refusal


@pytest.mark.parametrize(
    ("given", "wait"),
    [
        ("3", 3),
        ("-3", 0),
        ("Wed, 21 Oct 2015 07:28:00 GMT", 0),
        ("Wed, 21 Oct 99999999999999999999 07:28:00 GMT", None),
        ("soon", None),
    ],
)
def test_retry_after(given, wait):
    assert refusal("busy", 429, {"Retry-After": given}).asked_wait == wait


def test_a_very_long_wait_is_not_waited_for():
    assert not refusal("busy", 429, {"Retry-After": "Wed, 21 Oct 9999 07:28:00 GMT"}).is_transient

import pytest

from embedscore.remote.endpoint import Endpoint, RequestError
from tests.support.server import mock_endpoint

KEY = "sk-proj-Zq7Wv9Kj3Xb5Yt1Mn8Qr"


@pytest.mark.parametrize(
    "echo",
    [
        f"Incorrect key {KEY}.",
        f"Incorrect key {KEY[:11]}********{KEY[-4:]}.",
        f"Incorrect key {KEY[:10]}...{KEY[-3:]}",
        f"Incorrect key that ends in {KEY[-4:]}",
        f"Incorrect {'x' * 375} {KEY}",  # across the place where we shorten it
    ],
)
@pytest.mark.parametrize("status", [401, 200])
def test_no_part_of_a_key_reaches_a_message(echo, status):
    with (
        mock_endpoint(lambda *_: (status, {"error": {"message": echo}}, {})) as url,
        pytest.raises(RequestError, match="Incorrect") as caught,
    ):
        Endpoint(url, "", KEY, 30).post({}, 0, carried_error=lambda reply: reply["error"])
    secret = KEY.removeprefix("sk-proj-")
    assert not any(secret[at : at + 2] in caught.value.cause for at in range(len(secret) - 1))

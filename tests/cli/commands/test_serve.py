from embedscore.cli.parser import parse
from tests.support.helpers import refused


def test_settings_from_the_environment(monkeypatch):
    variables = {"METRIC": "bertscore,semscore", "MAX_QUEUE": "3", "HOST": "::1", "FLOOR": "-2"}
    variables |= {
        "LOG_REQUESTS": "true",
        "RESCALE": "1",
        "IDF": "idf.json",
        "PORT": "tcp://10.0.0.1:80",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"EMBEDSCORE_{name}", value)
    found = parse(["serve", "--host=localhost"])
    assert (found.metric, found.max_queue, found.floor) == ("bertscore,semscore", 3, -2)
    assert (found.log_requests, found.rescale, found.idf) == (True, True, "idf.json")
    assert (found.host, found.port) == ("localhost", 8000)
    assert parse(["score"]).metric == "bertscore"
    monkeypatch.setenv("EMBEDSCORE_LOG_REQUESTS", "perhaps")
    with refused("EMBEDSCORE_LOG_REQUESTS is 'perhaps'"):
        parse(["serve"])

from types import SimpleNamespace

from embedscore.cli import terminal
from embedscore.files.reading.records import Record
from embedscore.jobs import pacing
from embedscore.text.rows import Row
from tests.support.helpers import sentences, write_rows


def sizes_of_steps(monkeypatch, lengths, seconds_a_character):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    records = [Record(line, Row("a" * (length - 1)), {}) for line, length in enumerate(lengths)]
    steps = []
    for step in pacing.ByTime(1000).steps(records):
        clock.now += seconds_a_character * sum(lengths[each.line] for each in step)
        steps.append(step)
    assert [each for step in steps for each in step] == records
    return list(map(len, steps))


def test_steps_follow_the_rate(monkeypatch):
    assert sizes_of_steps(monkeypatch, [100] * 200, 1e-6) == [10, 80, 80, 30]
    assert sizes_of_steps(monkeypatch, [100] * 25, 1 / 50) == [10, 5, 5, 5]
    assert sizes_of_steps(monkeypatch, [5000] * 3, 1 / 50) == [1, 1, 1]


def test_a_log_gets_lines_of_progress(cli, monkeypatch):
    write_rows("a.jsonl", [{"candidate": text, "reference": "it"} for text in sentences(300)])
    assert "Scoring:" not in cli("score a.jsonl -o b.jsonl").err
    monkeypatch.setattr(terminal, "LOG_SECONDS", 0)
    assert cli("score a.jsonl -o b.jsonl").err.count(" of 300 pairs.") > 1

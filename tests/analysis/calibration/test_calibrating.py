from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from embedscore.analysis import calibrate
from tests.support.helpers import refused, write_rows
from tests.support.saved import command, save

pytestmark = pytest.mark.usefixtures("in_empty_folder")
CHANCE = np.random.default_rng(3)
LABELS = CHANCE.random(400) < 0.7
SCORES = (CHANCE.normal(size=400) / 8 + 0.4 + 0.2 * LABELS).round(2)  # with ties


def only(**goal):
    return calibrate({"ours": SCORES}, LABELS, **goal).metrics["ours"]


def outcomes():
    """Precision, recall and balanced accuracy, by trying each threshold."""
    for passes in (each <= SCORES for each in set(SCORES)):
        recall = passes[LABELS].mean()
        yield LABELS[passes].mean(), recall, (recall + 1 - passes[~LABELS].mean()) / 2


def test_the_auc_is_scipys():
    found = only()
    pairs = LABELS.sum() * (~LABELS).sum()
    auc = stats.mannwhitneyu(SCORES[LABELS], SCORES[~LABELS]).statistic / pairs
    assert found.auc == pytest.approx(auc)
    assert auc - 0.06 < found.auc_low < auc - 0.02 and auc + 0.02 < found.auc_high < auc + 0.06


def test_no_other_threshold_is_better():
    assert only().suggested.balanced_accuracy == pytest.approx(max(o[2] for o in outcomes()))
    precise, complete = only(min_precision=0.95).suggested, only(min_recall=0.95).suggested
    assert precise.precision >= 0.95 and complete.recall >= 0.95
    assert precise.recall == max(recall for precision, recall, _ in outcomes() if precision >= 0.95)
    assert complete.precision == max(o[0] for o in outcomes() if o[1] >= 0.95)
    assert only(min_precision=1, min_recall=1).suggested is None


def test_cross_validation_is_not_fooled_by_noise():
    chance = np.random.default_rng(0)
    noise = {str(number): chance.random(40) for number in range(40)}
    report = calibrate(noise, [0, 1] * 20, resamples=99)
    fitted, held_out = (
        np.mean([getattr(each, name).accuracy for each in report.metrics.values()])
        for name in ("suggested", "cross_validated")
    )
    assert held_out == pytest.approx(0.5, abs=0.04)
    assert fitted > held_out + 0.04


def test_a_metric_that_does_not_help_gets_no_advice():
    assert "no better than chance" in calibrate({"flat": [1] * 8}, [0, 1] * 4).verdict
    assert "higher for the rows labelled no" in calibrate({"ours": -SCORES}, LABELS).verdict


def test_saved_scores_in_each_format(capsys):
    labels = ["Yes" if each else "FALSE" for each in LABELS]
    save("s.jsonl", [*SCORES.tolist(), 0.5], ok=[*labels, ""])
    run = command("calibrate s.jsonl --human ok --format json", capsys)
    assert run.json["metrics"][0]["auc"] == only().auc and "1 of 401 rows have no ok" in run.err
    assert "suggested" in command("calibrate s.jsonl --human ok", capsys).out
    for name in ("p.html", "p.svg", "p.png"):
        assert command(f"calibrate s.jsonl --human ok -o {name}", capsys).code == 0
    assert Path("p.html").read_text().count("<polyline") == 2
    assert ElementTree.parse("p.svg") and Path("p.png").read_bytes()[1:4] == b"PNG"
    with pytest.warns(match="have no ok"):
        assert calibrate("s.jsonl", "ok").metrics["bertscore"].suggested == only().suggested


def test_texts_are_scored(capsys):
    write_rows("p.jsonl", [{"candidate": c, "reference": "a", "ok": c == "a"} for c in "ab" * 5])
    found = command("calibrate p.jsonl --human ok --metric chrf --format json", capsys).json
    assert found["metrics"][0]["cross_validated"]["accuracy"] == 1


def test_refusals():
    with refused("line 2: ok is '4', which is neither yes nor no"):
        calibrate(save("s.jsonl", [0.1, 0.2], ok=[1, 4]), "ok")
    with refused("at least 2 of each"):
        calibrate({"a": [1, 2, 3]}, [1, 1, 1])
    with refused("such as 0.95"):
        only(min_precision=95)


@pytest.mark.parametrize(("count", "is_rough"), [(10, True), (30, False)])
def test_few_rows_are_called_rough(count, is_rough):
    verdict = calibrate({"ours": range(2 * count)}, [0] * count + [1] * count).verdict
    assert ("rough" in verdict) == is_rough

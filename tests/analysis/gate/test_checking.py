import pytest

from embedscore import ChrFScorer
from embedscore.analysis import check
from tests.support.helpers import refused, write_rows
from tests.support.saved import command, save, saved_rows

pytestmark = pytest.mark.usefixtures("in_empty_folder")
OLD = [0.9] * 40
NEW = [0.0] * 4 + [0.9] * 36
IDS = [f"q{number}" for number in range(40)]


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        *(("--min-mean 0.81", 0), ("--min-mean 0.82", 1), ("--min-mean recall=0.8", 1)),
        *(("--min-mean bertscore=0.8", 0), ("--min-mean 0 --min-mean bertscore.recall=0.8", 1)),
        *(("--max-under 0.5:10%", 0), ("--max-under 0.5:0.09", 1), ("--max-under 0:0", 0)),
        ("--against old.jsonl --max-mean-drop 0.09", 0),
        ("--against old.jsonl --max-mean-drop 0.08", 1),
        ("--against old.jsonl --max-row-drop 0.9", 0),
        ("--against old.jsonl --max-row-drop 0.5", 1),
    ],
)
def test_rules(capsys, rule, code):
    save("old.jsonl", OLD)
    assert command(f"check {save('new.jsonl', NEW)} {rule}", capsys).code == code


def test_the_offending_rows_are_matched_by_id_and_listed(capsys):
    save("old.jsonl", [0.5, 0.7, *OLD[2:]][::-1], id=IDS[::-1])
    save("new.jsonl", NEW, id=IDS, candidate=["\x1b[2J"] * 40)
    line = "check new.jsonl --against old.jsonl --max-row-drop 0.6"
    [rule] = command(f"{line} --format json", capsys).json["rules"]
    found = [(row["id"], row["line"], row["before"]) for row in rule["rows"]]
    assert found == [("q2", 3, 0.9), ("q3", 4, 0.9), ("q1", 2, 0.7)]
    shown = command(f"{line} --rows 2", capsys).out
    assert "q3" in shown and "and 1 more" in shown and "\x1b" not in shown


def test_a_row_with_no_score_fails_the_gate():
    report = check(save("new.jsonl", [0.9, None]), min_mean=0.5)
    assert not report and [row.line for row in report.rules[0].rows] == [2]


def test_results_need_no_file():
    old, new = (ChrFScorer().score([text, "b"], ["a", "b"]) for text in "ax")
    assert check(old, min_mean=100, max_under={"chrf": (50, 0)})
    report = check(new, against=old, max_row_drop=10)
    assert not report.passed and "1 of 2 rows dropped by more than 10" in str(report)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "no rule"),
        ("--max-row-drop 0.1", "--against goes with"),
        ("--min-mean 0 --against old.jsonl", "--against goes with"),
        ("--min-mean bleu=1", "bertscore.recall"),
        ("--max-under 0.5:10", "a share under 1"),
        ("--max-under 0.5", "like 0.5:10%"),
        ("--min-mean nan", "finite"),
        ("--min-mean 0 -o new.jsonl", "would destroy it"),
    ],
)
def test_refusals(capsys, flags, cause):
    save("old.jsonl", OLD)
    assert command(f"check {save('new.jsonl', NEW)} {flags}", capsys).refuses(cause)


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        (saved_rows(OLD[1:]), "has 40 rows and old.jsonl has 39"),
        (saved_rows(OLD, id=[*IDS[1:], "x"]), "Only new.jsonl has the row 'q0'"),
        (saved_rows(OLD, signature=["metric:bertscore|model:other"] * 40), "signatures differ"),
        (saved_rows(OLD, reference=["other"] * 40), "references differ"),
        ([{"candidate": "a", "reference": "b"}], "embedscore score old.jsonl -o"),
    ],
)
def test_other_rows_are_no_yardstick(old, cause):
    write_rows("old.jsonl", old)
    save("new.jsonl", NEW, id=IDS, reference=["a"] * 40)
    with refused(cause):
        check("new.jsonl", against="old.jsonl", max_row_drop=1)

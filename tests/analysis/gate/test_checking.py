from contextlib import nullcontext
from pathlib import Path

import pytest

from embedscore import ChrFScorer, score_table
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
        (saved_rows(OLD, id=[*IDS[1:], "x"]), "Only old.jsonl has the row 'x'"),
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


@pytest.mark.usefixtures("in_empty_folder")
class TestFilesAsTheyChange:
    def drops(self, new="new.jsonl", old="old.jsonl"):
        return check(new, against=old, max_row_drop=0.1)

    def test_no_earlier_score_is_no_pass(self):
        save("new.jsonl", [0.1, 0.1, 0.1])
        save("old.jsonl", [None, None, 0.1])
        assert not self.drops() and "2 of 3 rows have no earlier score" in str(self.drops())

    @pytest.mark.parametrize("column", ["id", "reference", "question"])
    def test_a_case_may_be_added(self, column):
        save("old.jsonl", [0.9, 0.5], **{column: ["a", "b"]})
        save("new.jsonl", [0.1, 0.9, 0.5], **{column: ["c", "a", "b"]})
        assert self.drops()
        save("new.jsonl", [0.9, 0.5, 0.5], **{column: ["c", "a", "b"]})
        assert [row.line for row in self.drops().rules[0].rows] == [2]

    def test_ids_as_pandas_writes_them(self):
        save("old.jsonl", [0.9, 0.5], id=["1.0", "2.0"])
        save("new.jsonl", [0.5, 0.9], id=[2, 1])
        assert self.drops()

    def test_another_int8_export(self):
        for file in ("old", "new"):
            save(f"{file}.jsonl", [0.5], signature=[f"metric:bertscore|calibration:{file}"])
        with pytest.warns(match="two int8 exports"):
            assert self.drops()

    @pytest.mark.parametrize("is_cut", [False, True])
    def test_scores_from_before_windows(self, is_cut):
        old = "metric:bertscore|overflow:truncate|version:0.6.0"
        new = "metric:bertscore|overflow:window|reasoning:stripped|unknown:blank|version:0.7.0"
        save("old.jsonl", [0.5], signature=[old], truncated=[is_cut])
        save("new.jsonl", [0.5], signature=[new])
        with refused("overflow:truncate") if is_cut else nullcontext():
            assert self.drops()

    @pytest.mark.filterwarnings("ignore:.*passed over")
    def test_a_csv_that_went_through_a_spreadsheet(self):
        save("old.jsonl", [0.9, 0.5, 0.7])
        signature = "metric:bertscore|model:m"
        rows = [f"1,0.9,{signature}", f",0.2,{signature}", f"3,0.7,{signature}"]
        Path("new.csv").write_text("\n".join(["LINE,F1,SIGNATURE", "(no.),(0-1),", *rows]))
        [offender] = self.drops("new.csv").rules[0].rows
        assert (offender.score, offender.before) == (0.2, 0.5)

    def test_a_page(self, capsys):
        save("new.jsonl", [0.1], candidate=["<script>x"])
        assert command("check new.jsonl --min-mean 0.5 -o gate.html", capsys).code == 1
        page = Path("gate.html").read_text()
        assert page.lower().startswith("<!doctype html") and "&lt;script&gt;x" in page
        assert command("check new.jsonl --min-mean 0.5 -o gate.pdf", capsys).refuses("no pdf")

    def test_frames(self):
        import pandas

        frame = pandas.DataFrame({"candidate": ["ab", "cd"], "reference": ["ab", "xy"]})
        scored = score_table(frame, "chrf")
        assert check(scored, min_mean=50) and not check(scored, min_mean=51)
        assert self.drops(
            scored[::-1],
            ChrFScorer()
            .score(frame.candidate, frame.reference)
            .to_pandas()
            .assign(reference=frame.reference),
        )

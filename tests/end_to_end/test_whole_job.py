import json
import re
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

from embedscore import BERTScorer, SemScorer
from embedscore.analysis import compare, explain
from embedscore.analysis.comparison.metric_report import chart
from embedscore.analysis.comparison.verdict import verdict
from embedscore.cli.main import main
from embedscore.jobs import scoring
from tests.support.helpers import Run, assert_close, sentences, write_rows

REFERENCES = sentences(12)
OLD = ["", *REFERENCES[1:]]
NEW = ["", REFERENCES[1], "the cat " * 99, *sentences(9, seed=5)]
BOTH = "--metric bertscore,semscore"


def rows_of(candidates):
    return [
        {"id": i, "candidate": c, "reference": r, "size": [10, 9, None][i % 3], "rating": i % 5}
        for i, (c, r) in enumerate(zip(candidates, REFERENCES, strict=True))
    ]


@pytest.fixture(autouse=True)
def files(cli):
    write_rows("old.jsonl", rows_of(OLD))
    write_rows("new.jsonl", rows_of(NEW))


@pytest.fixture(scope="module")
def scorers(bert):
    return BERTScorer(bert, layer=2), SemScorer(bert)


@pytest.fixture
def without_a_model(capsys, monkeypatch):
    def run(line):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setattr("embedscore.bundles.cache.load_model", None)
            return Run(main(line.split()), *capsys.readouterr())

    return run


def test_several_metrics_and_slices(cli, scorers):
    tokens, sentence = (scorer.score(NEW, REFERENCES) for scorer in scorers)
    found = cli(f"score new.jsonl {BOTH} --by size --format json").json
    assert found["count"] == 12
    assert found["metrics"]["semscore"]["signature"] == sentence.signature
    assert_close(found["metrics"]["bertscore"]["mean"]["recall"], tokens.recall.mean())
    assert [(g["value"], g["count"]) for g in found["groups"]] == [(9, 4), (10, 4), (None, 4)]
    assert_close(
        found["groups"][0]["mean"]["semscore_similarity"], sentence.similarity[1::3].mean()
    )
    rows = cli(f"score new.jsonl {BOTH} --format jsonl").rows
    assert_close([row["bertscore_f1"] for row in rows], tokens.f1)
    assert [row["semscore_truncated"] for row in rows] == sentence.truncated.tolist()
    table = cli(f"score new.jsonl {BOTH} --by size -o out.csv").out
    assert table.splitlines()[1].split()[:3] == ["9", "4", f"{tokens.f1[1::3].mean():.6f}"]
    assert cli("score new.jsonl --by typo --model ./none").refuses("no field 'typo'")
    assert cli("score new.jsonl --metric bertscore,chrf --fail-under 1.5").code == 1


def test_each_metric_may_have_its_own_model(cli, checkpoints):
    line = f"score new.jsonl {BOTH} --sem-model {checkpoints['mpnet']} --format json"
    signatures = [entry["signature"] for entry in cli(line).json["metrics"].values()]
    assert ["tiny-mpnet" in signature for signature in signatures] == [False, True]


def test_a_repeated_metric_adds_to_the_list(cli):
    run = cli("score new.jsonl --metric chrf --metric semscore --format json")
    assert list(run.json["metrics"]) == ["chrf", "semscore"]
    with pytest.raises(SystemExit):
        cli("select new.jsonl --metric chrf --metric semscore")
    assert "warning" not in cli("score new.jsonl --metric semscore").err


def test_several_metrics_resume(cli, monkeypatch):
    whole = cli(f"score new.jsonl {BOTH} --format jsonl").out
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "_write", lambda *_: open("no/such/folder"))  # noqa: PTH123, SIM115
        assert cli(f"score new.jsonl {BOTH} -o out.jsonl").code == 2
    assert cli("score new.jsonl -o out.jsonl --resume").refuses("another job")
    assert "after 12 of 12" in cli(f"score new.jsonl {BOTH} -o out.jsonl --resume").err
    assert Path("out.jsonl").read_text() == whole


def test_parquet_keeps_texts_and_types(cli):
    rows = [
        {"out": " a", "gold": "b", "n": 1, "mixed": 1, "big": 2**70, "f1": {"x": 1}, "no": None},
        {"out": "c", "gold": ["d", "e"], "n": 0.5, "mixed": "one", "big": 1},
    ]
    write_rows("p.jsonl", rows)
    line = "score p.jsonl --candidate-field out --keep-texts"
    assert cli(f"{line} -o out.parquet").code == 0
    found = parquet.read_table("out.parquet").to_pydict()
    assert found["f1"] == [row["f1"] for row in cli(f"{line} --format jsonl").rows]
    assert (found["candidate"], found["reference"]) == ([" a", "c"], [["b"], ["d", "e"]])
    assert (found["n"], found["mixed"], found["no"]) == ([1, 0.5], ["1", "one"], [None, None])
    assert (found["big"], found["input_f1"]) == ([str(2**70), "1"], ['{"x": 1}', None])
    assert [row["f1"] for row in cli("score out.parquet --format jsonl").rows] == found["f1"]


def test_compare_gives_a_verdict_counts_and_slices(cli, scorers):
    old, new = (scorers[0].score(texts, REFERENCES).f1 for texts in (OLD, NEW))
    found = cli("compare old.jsonl new.jsonl --by size --format json").json
    assert found["verdict"].startswith(
        f"new is worse than old by BERTScore: {(new - old).mean():+.4f}"
    )
    counts = [
        found["systems"][1][name] for name in ("wins", "ties", "losses", "empty", "truncated")
    ]
    assert counts == [0, 2, 10, 1, 0]
    assert_close(found["groups"][1]["mean"]["new"], new[::3].mean())
    text = cli(f"compare old.jsonl new.jsonl {BOTH} --by size --html page.html").out
    assert text.startswith("new is worse than old by BERTScore and SemScore.\n")
    page = Path("page.html").read_text()
    assert (page.count("<svg"), re.search("https?:", page)) == (2, None)


def test_the_verdict_and_the_chart():
    base = np.linspace(0, 1, 30)
    noise = np.resize([0.1, -0.1], 30)
    gains = {"base": base, "a": base + 0.2 + noise, "b": base + 0.3, "c": base + noise}
    losses = {"base": base, "a": base - 0.1, "b": base - 0.2, "c": base}
    first, second = (compare(systems, baseline="base") for systems in (gains, losses))
    assert verdict({"X": first, "Y": second}) == (
        "b and a are better than base by X, and worse by Y. "
        "c is not significantly different from base by X or Y."
    )
    b, a, c = chart(first).bars
    assert c.low < 50 < c.high < a.low < a.middle < a.high < b.middle <= 100
    assert_close((a.middle - 50) / (b.middle - 50), 2 / 3, 1e-3)
    _, its, *_ = first.systems
    assert_close([its.difference_low, its.difference_high], [0.164, 0.236], 0.01)


@pytest.mark.parametrize("flags", ["csv", "parquet --keep-texts", "xlsx", "jsonl --keep-texts"])
def test_saved_scores_give_the_same_report(cli, without_a_model, flags):
    for name in ("old", "new"):
        Path("saved").mkdir(exist_ok=True)
        assert cli(f"score {name}.jsonl {BOTH} -o saved/{name}.{flags}").code == 0
    old, new = (f"saved/{name}.{flags.split()[0]}" for name in ("old", "new"))
    fresh = cli(f"compare old.jsonl new.jsonl {BOTH} --format json").json
    saved = without_a_model(f"compare {old} {new} --by size --format json --html page.html").json
    assert saved["verdict"] == fresh["verdict"]
    for name, entry in fresh["metrics"].items():
        for field in ("mean", "p", "losses", "empty", "truncated"):
            ours, theirs = (
                [s[field] for s in e["systems"]] for e in (saved["metrics"][name], entry)
            )
            assert_close(ours, theirs)
    assert ("(not saved)" in Path("page.html").read_text()) == ("keep" not in flags)

    fresh = cli(f"correlate new.jsonl {BOTH} --human rating --resamples 99 --format json").json
    saved = without_a_model(f"correlate {new} --human rating --resamples 99 --format json").json
    assert [m["name"] for m in saved["metrics"]] == ["bertscore", "semscore"]
    assert_close(*([m["segment"]["pearson"] for m in x["metrics"]] for x in (saved, fresh)), 1e-5)


def test_saved_scores_are_not_mixed(cli, without_a_model):
    for flags in (
        "-o a.jsonl",
        "--layer 1 -o b.jsonl",
        "--metric semscore -o c.jsonl",
        "-o d.json",
    ):
        assert cli(f"score new.jsonl {flags}").code == 0
    assert without_a_model("compare a.jsonl b.jsonl").refuses("line 1 has layer:1")
    assert without_a_model("compare a.jsonl c.jsonl").refuses("only a signature of semscore")
    assert without_a_model("compare a.jsonl old.jsonl").refuses("old.jsonl has no saved bertscore")
    assert without_a_model("compare a.jsonl a.jsonl --layer 1").refuses("--layer asks for new")
    assert without_a_model("compare d.json d.json").refuses("only the means")
    Path("ab.jsonl").write_text(Path("a.jsonl").read_text() + Path("b.jsonl").read_text())
    assert without_a_model("correlate ab.jsonl --human rating").refuses("line 13 has layer:1")
    Path("e.jsonl").write_text(
        re.sub(r"version:[\d.]+", "version:0.2.0", Path("a.jsonl").read_text())
    )
    assert without_a_model("compare a.jsonl e.jsonl").code == 0


def test_saved_texts_are_scored_again_under_other_settings(cli):
    assert cli("score new.jsonl --keep-texts -o a.jsonl").code == 0
    run = cli("compare a.jsonl old.jsonl --layer 1 --format json")
    assert "|layer:1|" in run.json["signature"]


@pytest.mark.parametrize("has_ids", [True, False])
def test_compare_skips_a_row_for_every_system(cli, has_ids):
    for name, gap in (("a", 2), ("b", 7)):
        rows = [{k: v for k, v in row.items() if has_ids or k != "id"} for row in rows_of(NEW)]
        rows[gap]["candidate"] = None
        write_rows(f"{name}.jsonl", rows)
    found = cli("compare a.jsonl b.jsonl --skip-missing --format json").json
    assert (found["count"], found["skipped"], found["systems"][1]["ties"]) == (10, 2, 10)


def test_compare_joins_each_system_to_the_references(cli):
    write_rows("r.jsonl", [{"qid": i, "reference": text} for i, text in enumerate(REFERENCES)])
    rows = [{"qid": i, "prediction": text} for i, text in enumerate(NEW)]
    write_rows("a.jsonl", rows[1:])
    write_rows("b.jsonl", rows[:1:-1])
    found = cli("compare a.jsonl b.jsonl -r r.jsonl --skip-missing --format json").json
    assert (found["count"], found["skipped"], found["systems"][1]["ties"]) == (10, 2, 10)


def test_results_as_lists_and_in_a_notebook(scorers):
    scores = scorers[0].score(NEW, REFERENCES)
    columns = json.loads(json.dumps(scores.to_dict()))
    assert list(columns) == ["precision", "recall", "f1", "truncated", "empty", "signature"]
    assert (columns["f1"], {len(column) for column in columns.values()}) == (list(scores.f1), {12})
    view = scores._repr_html_()
    assert f"{scores.f1.mean():.4f}" in view
    assert view.count("<tr>") < 12
    drawn = explain(scorers[0], "the <script>cat", "a dog")._repr_html_()
    assert ("<script" in drawn, "dog</span>" in drawn) == (False, True)


def test_kept_texts_are_no_scores(cli, without_a_model):
    write_rows("p.jsonl", [{"hyp": str(n), "ref": str(n * n), "rating": n} for n in range(6)])
    assert cli("score p.jsonl --keep-texts -o a.csv").code == 0
    found = without_a_model("correlate a.csv --human rating --resamples 99 --format json").json
    assert [metric["name"] for metric in found["metrics"]] == ["bertscore"]


def test_only_saved_scores_may_lack_their_references(cli, without_a_model):
    for flags in ("-o a.jsonl", "--keep-texts -o b.jsonl"):
        assert cli(f"score new.jsonl {flags}").code == 0
    assert without_a_model("compare a.jsonl b.jsonl").code == 0
    write_rows("c.jsonl", [{"candidate": "a", "reference": "b"}] * 2)
    write_rows("d.jsonl", [{"candidate": "a"}] * 2)
    run = without_a_model("compare c.jsonl d.jsonl --metric geval --criterion fluency")
    assert run.refuses("the references differ")

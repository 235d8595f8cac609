import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np

from embedscore import BERTScorer
from embedscore.analysis import all_pairs, select
from embedscore.backends.cpu.backend import CpuBackend
from tests.support.cases import CANDIDATES
from tests.support.helpers import assert_close, refused, sentences, values, write_rows

GROUP = ["x ! 7", "the cat sat on the mat", "", "the cat sat on it", "the cat sat on it"]


def test_all_pairs_are_the_plain_scores_from_one_encoding(make_scorer, monkeypatch):
    scorer, texts, encoded, real = (
        make_scorer(cache_mb=0),
        CANDIDATES + CANDIDATES[:2],
        [],
        CpuBackend.run,
    )
    expected = scorer.score(*zip(*product(texts, texts), strict=True))
    monkeypatch.setattr(
        CpuBackend, "run", lambda self, batch: encoded.extend(batch) or real(self, batch)
    )
    found = all_pairs(scorer, texts)
    assert_close(values(found).reshape(-1, len(texts) ** 2), values(expected))
    assert (found.empty.ravel() == expected.empty).all()
    assert (found.truncated.ravel() == expected.truncated).all()
    assert len(encoded) == len({ids.tobytes() for ids in encoded}) <= len(CANDIDATES)


def test_select(scorer):
    found = select(scorer, GROUP)
    against = [
        values(scorer.score([text] * 4, GROUP[:i] + GROUP[i + 1 :]))[-1].mean()
        for i, text in enumerate(GROUP)
    ]
    assert_close(found.agreement, against)
    assert (found.index, found.text) == (3, GROUP[3])
    assert [select(scorer, texts).index for texts in (["", "", "a"], ["a"], ["", ""])] == [2, 0, 0]


def test_repeats_cost_nothing_and_different_texts_have_a_limit(bert, cli):
    scorer, texts = BERTScorer(bert, layer=2, idf=True), ["a cat", "the dog", "the dog ran"]
    tracemalloc.start()
    found = select(scorer, texts[:1] * 9000 + texts * 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.index, len(found.agreement), peak < 100e6) == (0, 12_000, True)
    few = texts + texts[:2]
    square = all_pairs(scorer, few).f1
    assert_close(select(scorer, few).agreement, (square.sum(axis=1) - np.diag(square)) / 4)
    with refused("2,049 texts"):
        all_pairs(scorer, ["a"] * 2049)
    with refused("tokens together"):
        select(scorer, sentences(2000, words=150))
    with refused(r"candidates\[2\] has 202 tokens"):
        select(BERTScorer(bert, layer=1, overflow="error"), ["a", "a", "cat " * 200])
    write_rows("p.jsonl", [{"id": 1, "candidate": text} for text in sentences(2049)])
    assert cli("select p.jsonl --model ./none").refuses("line 1 has 2,049 different candidates")


def test_select_reads_four_layouts(cli):
    write_rows("lists.jsonl", [{"candidates": GROUP, "id": 7}])
    write_rows("wide.jsonl", [{f"output_{n}": text for n, text in enumerate(GROUP)}])
    write_rows(
        "long.jsonl", [{"id": i, "candidate": t, "n": n} for n, t in enumerate(GROUP) for i in "ab"]
    )
    for n, text in enumerate(GROUP):
        Path(f"{n}.txt").write_text(f"{text}\n")
    for given in ("lists.jsonl", "wide.jsonl", " ".join(f"-c {n}.txt" for n in range(5))):
        assert [row["candidate"] for row in cli(f"select {given} --format jsonl").rows] == [
            GROUP[3]
        ]
    assert [(r["id"], r["n"]) for r in cli("select long.jsonl --format json").json["rows"]] == [
        ("a", 3),
        ("b", 3),
    ]
    assert "4 of 5" in cli("select lists.jsonl").out
    assert cli("select -c 0.txt").refuses("nothing to choose")

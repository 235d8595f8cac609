import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from embedscore import BERTScorer
from embedscore.analysis import fit_baseline
from tests.support.checkpoints import edit_json, write_checkpoint
from tests.support.helpers import assert_close, refused, sentences, values, write_rows


def test_a_baseline_is_the_mean_of_pairs_of_different_texts(bert):
    texts, plain = sentences(6), BERTScorer(bert, layer=2)
    found = fit_baseline(BERTScorer(bert, layer=2, rescale=(0.5,) * 3), [*texts, "", *texts])
    sides = list(zip(*permutations(texts, 2), strict=True))
    assert_close(
        [found.precision, found.recall, found.f1], values(plain.score(*sides)).mean(axis=1)
    )
    assert_close(
        values(BERTScorer(bert, layer=2, rescale=found).score(*sides)).mean(axis=1), np.zeros(3)
    )
    many = sentences(99)
    first, again, other = (
        fit_baseline(plain, t, pairs=9, seed=s) for t, s in ((many, 0), (many[::-1], 0), (many, 1))
    )
    assert first == again != other and first.pairs == 9
    with refused("at least 2 different"):
        fit_baseline(plain, ["a", "a", ""])


@pytest.mark.parametrize(("command", "flag"), [("idf", "idf"), ("baseline", "rescale")])
def test_the_files_serve_only_their_own_model(cli, bert, command, flag):
    write_rows("p.jsonl", [{"candidate": "the cat", "reference": text} for text in sentences(8)])
    Path("corpus.txt").write_text("\n".join(sentences(8)))
    assert (
        cli(f"{command} p.jsonl -o a.json").code == cli(f"{command} corpus.txt -o b.json").code == 0
    )
    assert Path("a.json").read_text() == Path("b.json").read_text()
    found = cli(f"score p.jsonl --{flag} a.json --format json").json
    assert found["mean"] != cli("score p.jsonl --format json").json["mean"]
    if command == "idf":
        assert found == cli("score p.jsonl --idf --format json").json
    else:
        assert cli("score p.jsonl --rescale a.json --layer 1").refuses("is for layer 2")
    assert cli(f"score p.jsonl --{flag} a.json --dtype fp16").code == 0
    other = write_checkpoint(Path("other"), "bert", seed=1)
    assert cli(f"score p.jsonl --{flag} a.json --model {other} --layer 2").refuses("another model")
    assert cli(f"score p.jsonl --{flag} a.json --tokenizer fast").refuses("another tokenizer")
    edit_json(
        Path("a.json"),
        fitted_on=json.loads(Path("a.json").read_text())["fitted_on"] | {"name": "x"},
    )
    assert cli(f"score p.jsonl --{flag} a.json").refuses("damaged")
    edit_json(Path("a.json"), format_version=9)
    assert cli(f"score p.jsonl --{flag} a.json").refuses("format version 9")

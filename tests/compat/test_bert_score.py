"""The drop-in for bert-score. tests/full compares it with the real one."""

import re
import weakref
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from embedscore import BERTScorer
from embedscore.cli.main import main
from embedscore.compat import bert_score
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.helpers import assert_close, finish, on_cases, recorded, refused, start


def test_score_and_what_scripts_do_with_it(bert):
    (*_, f1), code = result = bert_score.score(CANDIDATES, REFERENCES, bert, 2, return_hash=True)
    assert_close(result[0], recorded("bertscore/bert"), 2e-6)
    assert re.fullmatch(r".*_L2_no-idf_version=0\.3\.12\(hug_trans=embedscore-.*\)", code)
    plain = f1.detach().cpu().numpy()
    assert (type(plain), plain.dtype) == (np.ndarray, np.float32)
    assert f1.mean(dim=0).cpu().item() == np.mean(f1).item() == plain.mean()
    assert f"{f1.mean():.3f} {f1[0].numpy():.3f}" == f"{plain.mean():.3f} {plain[0]:.3f}"
    assert [x.item() for x in f1] == f1.tolist() == plain.tolist()
    assert (f1.std().item(), np.std(f1).item()) == (plain.std(ddof=1), plain.std())
    assert (f1[f1 > 0.5] * 100).numpy().tolist() == (plain[plain > 0.5] * 100).tolist()


def test_the_model_stays_loaded(bert):
    bert_score.score(["a"], ["b"], bert, 2)
    misses = bert_score._load.cache_info().misses
    bert_score.score(["a", "c"], ["b", "d"], bert, 2, idf=True, batch_size=1)
    assert bert_score._load.cache_info().misses == misses


def test_the_models_can_be_released(bert):
    model = weakref.ref(bert_score.BERTScorer(bert, 1)._loaded)
    assert model()
    bert_score.release_models()
    assert not model()


def test_idf_in_its_three_forms(bert):
    expected, flat = (
        recorded("bertscore/bert-idf"),
        [t for r in REFERENCES for t in np.atleast_1d(r)],
    )
    assert_close(bert_score.score(CANDIDATES, REFERENCES, bert, 3, idf=True), expected, 2e-6)
    scorer = bert_score.BERTScorer(bert, 3, idf=True, idf_sents=flat)
    assert_close(scorer.score(CANDIDATES, REFERENCES), expected, 2e-6)
    even = defaultdict(lambda: 2.5, {2: 0, 3: 0})
    assert_close(
        bert_score.score(CANDIDATES, REFERENCES, bert, 2, idf=even),
        recorded("bertscore/bert"),
        2e-6,
    )
    with refused("no weight for the token id"):
        bert_score.score(["the cat"], ["dog"], bert, 2, idf={2: 1.0})
    with refused("call compute_idf"):
        bert_score.BERTScorer(bert, 3, idf=True).score(["a"], ["b"])


def test_all_layers_with_a_baseline_file(bert, tmp_path):
    path = tmp_path / "baseline.csv"
    path.write_text("LAYER,P,R,F\n" + "".join(f"{n},0.{n}1,0.{n}2,0.{n}3\n" for n in range(4)))
    options = {"all_layers": True, "rescale_with_baseline": True, "baseline_path": path}
    found = np.array(bert_score.score(CANDIDATES, REFERENCES, bert, 2, **options))
    for layer in range(4):
        assert_close(found[:, layer], on_cases(BERTScorer(bert, layer=layer, rescale=path)))


def test_the_fast_tokenizer_has_no_leading_space(checkpoints):
    scorer = BERTScorer(checkpoints["roberta"], layer=1, tokenizer="fast")
    assert_close(on_cases(scorer), recorded("bertscore/fast-class"), 2e-6)
    assert "|tokenizer:fast|" in scorer.signature


def test_plot_example(bert, tmp_path):
    bert_score.plot_example("the $cat$", "a \\dog", bert, 2, fname=tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def tool(cli, bert, capsys):
    def tool(*flags):
        return main(["bert-score", "-m", str(bert), "-l", "2", *flags]), *capsys.readouterr()

    return tool


def test_the_tool(tool, bert):
    Path("c.txt").write_text("the cat\nit is paris\n")
    Path("r.txt").write_text("the dog\nparis\n")
    scores = BERTScorer(bert, layer=2).score(["the cat", "it is paris"], ["the dog", "paris"])
    head, *rows = tool("-c", "c.txt", "-r", "r.txt", "r.txt", "-s", "-b", "8")[1].splitlines()
    match = re.fullmatch(r"\S+_fast-tokenizer P: \d\.\d{6} R: \d\.\d{6} F1: (\d\.\d{6})", head)
    assert_close(float(match[1]), scores.f1.mean(), 2e-6)
    assert_close([float(row.split("\t")[1]) for row in rows], scores.recall, 2e-6)
    assert_close(float(tool("-c", "the cat", "-r", "the dog")[1].split()[-1]), scores.f1[0], 2e-6)
    for names in (("hyps.txt", "refs.txt"), ("c.txt", "the dog"), ("out/hyps", "r.txt")):
        assert tool("-c", names[0], "-r", names[1])[:2] == (2, "")


def test_variance_is_a_samples_as_in_pytorch(bert):
    *_, f1 = bert_score.score(CANDIDATES, REFERENCES, bert, 2)
    plain = f1.numpy()
    assert (f1.var().item(), np.var(f1).item()) == (plain.var(ddof=1), plain.var())


REPLACING = """
import importlib.util, pickle, sys
from embedscore.compat import replace_bert_score

replace_bert_score(max_length=40)
import bert_score.utils
from bert_score import score
from bert_score.scorer import BERTScorer

assert importlib.util.find_spec("bert_score") and bert_score.score is score
utils = bert_score.utils
assert utils.model2layers[utils.lang2model["en"]] == 17
assert utils.lang2model["de"] == "bert-base-multilingual-cased"
scorer = pickle.loads(pickle.dumps(BERTScorer(sys.argv[1], 2, device="mps")))
assert scorer.hash == utils.get_hash(sys.argv[1], 2, False, False, False, False)
assert scorer.hash.endswith("max_length=40")
pair = ["Paris"], ["It is Paris"]
print(scorer.score(*pair)[2].item(), score(*pair, sys.argv[1], 2)[2].item())
"""


def test_replace_bert_score(bert):
    code, out, err = finish(start("-c", REPLACING, bert))
    assert (code, err) == (0, "")
    assert_close(list(map(float, out.split())), [recorded("bertscore/bert")[2][1]] * 2, 2e-6)

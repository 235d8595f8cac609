"""The drop-in beside bert-score itself."""

import inspect
import json
import re
import sys
from pathlib import Path

import bert_score as original
import pytest
from bert_score.utils import get_idf_dict, get_tokenizer
from bert_score_cli.score import main as original_main

from embedscore.cli.main import main
from embedscore.compat import bert_score
from tests.support.helpers import assert_close, finish, start
from tests.support.texts import own_pairs

pytestmark = pytest.mark.filterwarnings("ignore")
MODEL = "distilroberta-base"
CANDIDATES, REFERENCES = map(list, zip(*own_pairs(5), ("Paris", "It is Paris"), strict=True))


def without_versions(text):
    return re.sub(r"\(hug_trans=.*?\)", "", text)


@pytest.mark.parametrize(
    "name", ["score", "plot_example", "BERTScorer", "BERTScorer.score", "BERTScorer.plot_example"]
)
def test_the_same_arguments(name):
    def arguments(thing):
        for part in name.split("."):
            thing = getattr(thing, part)
        found = inspect.signature(thing).parameters.values()
        return [(each.name, each.default) for each in found if each.kind != each.VAR_KEYWORD]

    assert arguments(bert_score) == arguments(original)


@pytest.mark.parametrize(
    "options",
    [
        {"use_fast_tokenizer": True, "num_layers": 3},
        {"idf": "dict"},
        {"all_layers": True, "idf": True, "rescale_with_baseline": True, "lang": "en"},
    ],
)
def test_the_same_numbers_and_hash(options):
    if options.get("idf") == "dict":
        options = {"idf": get_idf_dict(CANDIDATES, get_tokenizer(MODEL), nthreads=0)}
        options["idf"][0] = 3.0  # the start token counts if the dict says so
    (ours, code), (theirs, their_code) = (
        module.score(CANDIDATES, REFERENCES, MODEL, return_hash=True, nthreads=0, **options)
        for module in (bert_score, original)
    )
    assert_close(ours, [part.numpy() for part in theirs], 2e-5)
    assert without_versions(code) == without_versions(their_code)


@pytest.mark.parametrize("flags", ["-s --lang en --rescale_with_baseline", "--use_fast_tokenizer"])
def test_the_same_output(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, texts in (("c", CANDIDATES), ("r", REFERENCES), ("r2", REFERENCES[::-1])):
        Path(name).write_text("\n".join(texts) + "\n")
    words = f"-c c -r r r2 -m {MODEL} {flags}".split()
    monkeypatch.setattr(sys, "argv", ["bert-score", *words])
    original_main()
    theirs = without_versions(capsys.readouterr().out)
    assert main(["bert-score", *words]) == 0
    ours, number = without_versions(capsys.readouterr().out), re.compile(r"-?\d\.\d{6}")
    assert number.sub("#", ours) == number.sub("#", theirs)
    assert_close(*([float(x) for x in number.findall(text)] for text in (ours, theirs)), 2e-5)


AS_OTHER_PACKAGES_DO = """
import json, sys, torch
if sys.argv[2] == "replaced":
    from embedscore.compat import replace_bert_score
    replace_bert_score()
import bert_score
from bert_score.utils import get_idf_dict, get_tokenizer, lang2model, model2layers

model = sys.argv[1]
candidates, references = json.load(sys.stdin)
weights = get_idf_dict(candidates, get_tokenizer(model), nthreads=0)
P, R, F = bert_score.score(candidates, references, model, idf=weights)
scorer = bert_score.BERTScorer(model, lang="en", rescale_with_baseline=True)
with torch.no_grad():
    _, _, rescaled = scorer.score(cands=candidates, refs=references)
parts = [
    torch.mean(P), torch.stack([P, R]), torch.cat([F, rescaled]), F.var(), F.median(),
    F.reshape(2, 3).max(axis=1).values, scorer.baseline_vals,
]
numbers = torch.cat([part.flatten() for part in parts]).tolist()
print(json.dumps([numbers, str(F.dtype), model2layers, lang2model]))
"""


def test_a_program_for_bert_score_runs_unchanged():
    def run(how):
        process = start("-c", AS_OTHER_PACKAGES_DO, MODEL, how, stdin=-1)
        code, out, err = finish(process, json.dumps([CANDIDATES, REFERENCES]), timeout=600)
        assert code == 0, err
        return json.loads(out)

    ours, theirs = run("replaced"), run("original")
    assert_close(ours[0], theirs[0], 2e-5)
    assert ours[1:] == theirs[1:]

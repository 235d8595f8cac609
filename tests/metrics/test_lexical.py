"""BLEU, chrF, ROUGE-L and METEOR, against their libraries."""

import pickle
import sys
import unicodedata
from types import SimpleNamespace

import pytest
import sacrebleu
from nltk.translate import meteor_score
from rouge_score.rouge_scorer import RougeScorer

from embedscore import BLEUScorer, ChrFScorer, METEORScorer, ROUGELScorer
from embedscore.analysis import lexical_scores
from embedscore.cli.main import main
from embedscore.client import Client
from embedscore.files.reading import spool
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.helpers import Run, assert_close, refused, values, write_rows
from tests.support.server import serving

CANDIDATES = ["The cat sat on the mat.", "A café opened here today", "", "It is raining now"]
REFERENCES = [
    ["The cat sat on a mat.", "A cat sat."],
    ["The café opened today"],
    ["It"],
    ["It rains"],
]
STREAMS = [[group[0] for group in REFERENCES], ["A cat sat.", None, None, None]]
PAIRS = list(zip(CANDIDATES, REFERENCES, strict=True))
ROUGE = RougeScorer(["rougeL"])
EXPECTED = {
    "bleu": [sacrebleu.sentence_bleu(c, group).score for c, group in PAIRS],
    "chrf": [sacrebleu.sentence_chrf(c, group).score for c, group in PAIRS],
    "rouge-l": [ROUGE.score_multi(group, c)["rougeL"].fmeasure for c, group in PAIRS],
}
SCORERS = {"bleu": BLEUScorer, "chrf": ChrFScorer, "rouge-l": ROUGELScorer}


@pytest.fixture
def run(in_empty_folder, capsys):
    write_rows("p.jsonl", [{"candidate": c, "reference": group} for c, group in PAIRS])
    return lambda line: Run(main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize("name", SCORERS)
def test_everywhere(name, run):
    scorer = pickle.loads(pickle.dumps(SCORERS[name]()))
    assert_close(values(scorer.score(CANDIDATES, REFERENCES)), EXPECTED[name])
    rows = run(f"score p.jsonl --metric {name} --format jsonl").rows
    assert_close([row[name] for row in rows], EXPECTED[name])
    assert [row["empty"] for row in rows] == [False, False, True, False]
    assert_close(Reward(name)(completions=CANDIDATES, reference=REFERENCES), EXPECTED[name])
    with serving(build_app(scorer, Options(Rules(name, None, 0, False, True)))) as url:
        assert_close(values(Client(url).score(CANDIDATES, REFERENCES)), EXPECTED[name])


@pytest.mark.parametrize(("name", "kind"), [("bleu", sacrebleu.BLEU), ("chrf", sacrebleu.CHRF)])
def test_the_corpus_score_is_sacrebleus(name, kind, run, monkeypatch):
    metric = kind()
    score = pytest.approx(metric.corpus_score(CANDIDATES, STREAMS).score)
    expected = {"score": score, "signature": str(metric.get_signature())}
    assert SCORERS[name]().corpus_score(CANDIDATES, REFERENCES)._asdict() == expected
    monkeypatch.setattr(spool, "_BLOCK_ROWS", 1)
    assert run(f"score p.jsonl --metric {name} --format json").json["corpus"] == expected
    assert expected["signature"] in run(f"score p.jsonl --metric {name} -o out.csv").err
    systems = run(f"compare p.jsonl p.jsonl --metric {name} --format json").json["systems"]
    assert systems[0]["corpus"] == expected


def test_other_scripts_score_alike_in_any_batch():
    texts = ["кот сидит дома", CANDIDATES[1]], ["кот спит дома", REFERENCES[1]]
    assert_close(ROUGELScorer().score(*texts).rouge_l, [2 / 3, EXPECTED["rouge-l"][1]])
    chinese = ["今天天气很好"], ["今天天气不好"]
    with pytest.warns(match="Set tokenize to 'zh'"):
        assert BLEUScorer(tokenize="13a").score(*chinese).bleu == 0
    assert BLEUScorer(tokenize="zh").score(*chinese).bleu > 50
    with refused(r"candidates\[0\] has 6,000 words against 6,000"):
        ROUGELScorer().score(["a " * 6000], ["b " * 6000])


def test_meteor_with_a_wordnet_that_has_no_synonyms(monkeypatch):
    wordnet = SimpleNamespace(ensure_loaded=lambda: None, synsets=lambda word: [])
    real = meteor_score.meteor_score
    monkeypatch.setitem(vars(sys.modules["nltk.corpus"]), "wordnet", wordnet)
    monkeypatch.setattr(meteor_score, "meteor_score", lambda *sides: real(*sides, wordnet=wordnet))
    # Three words match by their stems, in one chunk: all of the recall, and 3/4 of the precision.
    expected = 0.75 / (0.9 * 0.75 + 0.1) * (1 - 0.5 / 3**3)
    assert_close(METEORScorer().score(["It is raining, now"], ["it is rains"]).meteor, expected)


def test_the_overlap_metrics():
    sides = (
        ["the cat sat on the mat", "the cat"],
        ["the cat sat on the mat", ["dog", "the big cat"]],
    )
    assert_close(lexical_scores("rouge-l", *sides), [1, 0.8])
    assert_close([lexical_scores(name, *sides)[0] for name in ("bleu", "chrf")], [100, 100])
    assert_close(lexical_scores("rouge-l", ["今天下雨"], ["今天晴"]), 4 / 7)
    assert_close(lexical_scores("rouge-l", ["кот спит"], ["кот ест"]), 0.5)
    with refused(r"candidates\[0\] has 6,000 words against 5,000"):
        lexical_scores("rouge-l", ["a " * 6000], ["b " * 5000])


THAI = "แมวนั่งอยู่บนเสื่อสีแดง"
UNSPACED = [
    THAI,
    "ねこがまっとにすわっています",
    "ឆ្មាអង្គុយលើកន្ទេល",
    "ແມວນັ່ງຢູ່ເທິງເສື່ອ",
    "ကြောင်ဖျာပေါ်မှာထိုင်နေသည်",
]


@pytest.mark.parametrize("text", UNSPACED)
@pytest.mark.parametrize("tokenize", ["13a", "zh"])
def test_bleu_names_a_tokenizer_that_works(text, tokenize):
    with pytest.warns(match="Set tokenize to 'char'"):
        BLEUScorer(tokenize=tokenize).score([text[:-1]], [text])
    assert BLEUScorer(tokenize="char").score([text[:-1]], [text]).bleu[0] > 80


@pytest.mark.filterwarnings("ignore:A text has no spaces")
@pytest.mark.parametrize("text", [THAI, "Кошка сидит", "猫坐在垫子上", "The cat sat", "👍"])
@pytest.mark.parametrize("kind", [BLEUScorer, ChrFScorer, ROUGELScorer])
def test_a_copy_of_one_reference_gets_the_top_score(kind, text):
    others = ["A long reference in English, which outweighs it. " * 9, THAI * 9]
    scores = values(kind().score([text] * 2, [[other, text] for other in others]))
    assert_close(scores, [1 if kind is ROUGELScorer else 100] * 2)


@pytest.mark.parametrize(
    ("tokenize", "sides"),
    [
        ("zh", (["今天天气很好"], ["今天天气不好"])),
        ("char", (["ねこがすきです"], ["ねこがすきだ"])),
    ],
)
def test_bleu_splits_a_script_with_no_spaces(tokenize, sides):
    usual, named = BLEUScorer(), BLEUScorer(tokenize=tokenize)
    assert usual.score(*sides).bleu == named.score(*sides).bleu > 40
    assert usual.corpus_score(*sides) == named.corpus_score(*sides)


def test_rouge_is_not_moved_by_accents_or_spaces():
    text = "Le café est à 5 € près de l'église"
    other = unicodedata.normalize("NFD", text).replace(" ", "\u00a0")
    assert ROUGELScorer().score([other, text], [text, other]).rouge_l.tolist() == [1, 1]

"""Real models and live reference implementations."""

import csv
import json
import shutil
from pathlib import Path

import bert_score
import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

from embedscore import BERTScorer, SemScorer
from embedscore.bundles import catalog
from embedscore.export.architectures.mpnet import distance_buckets
from tests.support import references
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.helpers import assert_close, on_cases, recorded
from tests.support.texts import strange_texts

pytestmark = pytest.mark.filterwarnings("ignore")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
# A model of each family, with the layer to match where none is tuned.
ENCODERS = {
    "distilroberta-base": None,
    "distilbert-base-uncased": None,
    "bert-base-chinese": None,
    "xlm-roberta-base": None,
    MPNET: 8,
}
SENTENCE_MODELS = [MPNET, MINILM, "sentence-transformers/distiluse-base-multilingual-cased-v2"]


def test_the_recorded_scores_are_the_references():
    for name, scores in references.tiny_scores().items():
        # PyTorch's last digits vary with the processor, and BARTScores are near -10.
        np.testing.assert_allclose(recorded(name), scores, rtol=5e-7, atol=2e-6, err_msg=name)


@pytest.mark.parametrize(("model", "layer"), ENCODERS.items())
def test_bertscore(model, layer):
    expected = references.bertscore(model, CANDIDATES, REFERENCES, layer, idf=True)
    assert_close(on_cases(BERTScorer(model, dtype="fp32", layer=layer, idf=True)), expected, 1e-5)


@pytest.mark.parametrize(
    ("model", "lang"), [("distilroberta-base", "en"), ("xlm-roberta-base", "de")]
)
def test_rescaled(model, lang):
    expected = references.bertscore(model, CANDIDATES, REFERENCES, rescale=True, lang=lang)
    assert_close(on_cases(BERTScorer(model, dtype="fp32", lang=lang, rescale=True)), expected, 1e-4)


@pytest.mark.parametrize("model", SENTENCE_MODELS)
def test_semscore(model):
    assert_close(
        on_cases(SemScorer(model, dtype="fp32")),
        references.semscore(model, CANDIDATES, REFERENCES),
        1e-5,
    )


@pytest.mark.parametrize("model", ENCODERS)
def test_bertscore_tokens(model):
    ours = BERTScorer(model, dtype="fp32", layer=0)._core.model.reader
    theirs = AutoTokenizer.from_pretrained(model, use_fast=False)
    for text in strange_texts(5000):
        assert ours.read(text).ids.tolist() == bert_score.utils.sent_encode(theirs, text), ascii(
            text
        )


@pytest.mark.parametrize("model", [*SENTENCE_MODELS, "distilroberta-base", "xlm-roberta-base"])
def test_semscore_tokens(model):
    ours, theirs = (
        SemScorer(model, dtype="fp32")._core.model.reader,
        AutoTokenizer.from_pretrained(model),
    )
    for text in strange_texts(5000):
        expected = theirs.encode(text, truncation=True, max_length=ours.window)
        assert ours.read(text).ids.tolist() == expected, ascii(text)


@pytest.mark.parametrize("tokenizer", ["slow", "fast"])
@pytest.mark.parametrize("model", [name for name in ENCODERS if "xlm" not in name])
def test_reading_by_words_gives_the_same_tokens(model, tokenizer):
    reader = BERTScorer(model, dtype="fp32", layer=0, tokenizer=tokenizer)._core.model.reader
    texts = strange_texts(5000)
    for _ in range(2):  # the second time with no special token, so new words are read together
        texts = [f"{text} {other}." for text, other in zip(texts, texts[::-1], strict=True)]
        found = {text: key for text, key in reader.read_plain(texts).items() if key}
        assert len(found) > 20
        assert found == {text: reader.read(text).key for text in found}
        texts = [text[::-1] for text in found]


def test_every_distance_has_mpnets_bucket():
    from transformers.models.mpnet.modeling_mpnet import MPNetEncoder

    distances = np.arange(-600, 601)
    expected = MPNetEncoder.relative_position_bucket(torch.tensor(-distances))
    assert distance_buckets(distances).tolist() == expected.tolist()


@pytest.mark.parametrize("zipped", [True, False])
def test_pytorch_model_bin(own_bert, zipped):
    tensors = load_file(own_bert / "model.safetensors")
    # Views with their own offset and strides, as tied and transposed weights are saved.
    tensors = {k: torch.stack([v.t(), v.t()])[1].t() for k, v in tensors.items()}
    torch.save(tensors, own_bert / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    (own_bert / "model.safetensors").unlink()
    assert_close(on_cases(BERTScorer(own_bert, layer=2)), recorded("bertscore/bert"), 2e-6)


def test_a_local_copy_keeps_its_layer_and_baseline(tmp_path):
    files = ["*.json", "*.txt", "model.safetensors"]
    copy = shutil.copytree(
        snapshot_download("distilroberta-base", allow_patterns=files), tmp_path / "m"
    )
    expected = on_cases(BERTScorer("distilbert/distilroberta-base", dtype="fp32", rescale=True))
    assert_close(on_cases(BERTScorer(copy, dtype="fp32", rescale=True)), expected)
    halves = {k: v.bfloat16() for k, v in load_file(copy / "model.safetensors").items()}
    save_file(halves, copy / "model.safetensors")
    assert (
        "|layer:5|idf:none|baseline:en|" in BERTScorer(copy, dtype="fp32", rescale=True).signature
    )


def test_added_tokens(own_bert):
    tokenizer = AutoTokenizer.from_pretrained(own_bert, use_fast=False)
    tokenizer.add_tokens(["Paris", "cat sat"])
    tokenizer.add_special_tokens({"additional_special_tokens": ["<Tool>"]})
    tokenizer.save_pretrained(own_bert)
    tensors = load_file(own_bert / "model.safetensors")
    words = tensors["embeddings.word_embeddings.weight"]
    tensors["embeddings.word_embeddings.weight"] = torch.cat([words, -words[5:8]])
    save_file(tensors, own_bert / "model.safetensors", {"format": "pt"})
    config = json.loads((own_bert / "config.json").read_text()) | {"vocab_size": len(words) + 3}
    (own_bert / "config.json").write_text(json.dumps(config))
    pair = ["The Cat sat in PARIS<Tool> <tool>"], ["<Tool>cat sat, Paris"]
    assert_close(
        BERTScorer(own_bert, layer=2).score(*pair).f1, references.bertscore(own_bert, *pair, 2)[2]
    )
    assert_close(SemScorer(own_bert).score(*pair).similarity, references.semscore(own_bert, *pair))


def test_the_catalog_holds_bert_scores_figures():
    for name, layer in bert_score.utils.model2layers.items():
        assert catalog.tuned_layer(catalog.by_name(name)) == layer
    root = Path(bert_score.__file__).parent / "rescale_baseline"
    files = list(root.rglob("*.tsv"))
    assert len(files) == 72
    for path in files:
        lang, name = path.relative_to(root).as_posix().removesuffix(".tsv").split("/", 1)
        for layer, row in enumerate(list(csv.reader(path.read_text().splitlines()))[1:]):
            assert catalog.baselines(name, layer)[lang] == tuple(map(float, row[1:]))


def test_a_prompt_as_in_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    pairs = ["It rained.", "Paris", "déjà vu"], ["It was wet.", "It is Paris", "Seen before"]
    peer = SentenceTransformer(MINILM)
    left, right = (peer.encode(t, prompt="query: ", normalize_embeddings=True) for t in pairs)
    found = SemScorer(MINILM, dtype="fp32", prompt="query: ").score(*pairs).similarity
    assert_close(found, (left * right).sum(axis=1), 2e-6)

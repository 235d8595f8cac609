"""The model that scores is the one that its user thinks."""

import os
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from embedscore import BERTScorer, SemScorer
from embedscore.backends.onnx_runtime import private_weights
from embedscore.cli.main import main
from embedscore.models import folders
from embedscore.support.checksums import digest
from tests.support.checkpoints import add_sentence_modules, write_json
from tests.support.helpers import DATA, assert_close, finish, on_cases, recorded, refused, start

THAI = ["วันนี้อากาศดีมาก", "ฉันชอบกินข้าวผัด 2 จาน.", "it is on the วันนี้อากาศดีมาก"]


def test_an_adapter_beside_the_weights(own_bert, make_scorer, monkeypatch):
    write_json(own_bert / "adapter_config.json", {"peft_type": "LORA"})
    with refused(r"LoRA \(adapter_config.json\).* merge_and_unload"):
        make_scorer(own_bert)
    # 0.2.0 exported such a folder, and named the bundle after its files.
    with monkeypatch.context() as earlier:
        earlier.setattr("embedscore.export.bundle_writer.refuse_adapter", lambda *_: None)
        earlier.setattr(folders, "digest", lambda x: digest(x[0] if len(x) == 1 else x))
        make_scorer(own_bert)
    with refused("has an adapter"):
        make_scorer(own_bert)


def test_an_adapter_among_the_weights(own_bert):
    tensors = load_file(own_bert / "model.safetensors")
    tensors["encoder.layer.0.attention.self.query.lora_A"] = np.ones((2, 32), np.float32)
    save_file(tensors, own_bert / "model.safetensors")
    with refused(r"query\.lora_A"):
        BERTScorer(own_bert, layer=1)


@pytest.mark.parametrize("family", ["bert", "mpnet", "xlm-roberta"])
def test_a_text_that_the_model_does_not_know(checkpoints, family):
    for scorer, suited in (
        (BERTScorer(checkpoints[family], layer=1), "xlm-roberta-base"),
        (SemScorer(checkpoints[family]), "paraphrase-multilingual"),
    ):
        for text in THAI:
            with pytest.warns(UserWarning, match=f"unknown to tiny-{family}.*{suited}"):
                scorer.score(["the cat"], [text])
        with warnings.catch_warnings(action="error"):
            scorer.score(["cat 😀", ""], ["it is paris", "a"])


@pytest.mark.parametrize(
    "damage", ["1_Pooling", "2_Dense/model.safetensors", "1_Pooling/config.json"]
)
def test_a_broken_head_stops_only_semscore(own_bert, damage):
    path = add_sentence_modules(own_bert, dense="Tanh") / damage
    shutil.rmtree(path) if path.is_dir() else path.write_text("[1]")
    assert_close(on_cases(BERTScorer(own_bert, layer=2)), recorded("bertscore/bert"), 2e-6)
    with refused("modules that follow the encoder .* cannot be read"):
        SemScorer(own_bert)


def overwrite(bundle):
    for path in bundle.glob("*.bin"):
        with path.open("r+b") as stream:
            stream.write(bytes(path.stat().st_size // 2))


def empty(bundle):
    for path in bundle.glob("*.bin"):
        path.write_bytes(b"")


@pytest.mark.filterwarnings("ignore:In int8")
@pytest.mark.parametrize(
    "sample", ["format-1/fp32", "format-1/int8", "format-2/fp16", "format-2/traced"]
)
def test_weights_that_change_under_a_scorer(tmp_path, sample):
    bundle = shutil.copytree(DATA / sample, tmp_path / "bundle")
    loaded, waiting = (BERTScorer(bundle, layer=1, cache_mb=0) for _ in range(2))
    expected = on_cases(loaded)
    overwrite(bundle)
    assert (on_cases(loaded) == expected).all()
    with refused("does not match its checksum"):
        on_cases(waiting)
    with refused("does not match its checksum"):
        pickle.loads(pickle.dumps(loaded))
    if Path("/proc/self/maps").exists():
        assert str(bundle) not in Path("/proc/self/maps").read_text()


@pytest.mark.filterwarnings("ignore:In int8")
@pytest.mark.parametrize("sample", ["format-1/fp32", "format-1/int8"])
@pytest.mark.parametrize("damage", [overwrite, empty])
def test_words_first_used_after_the_weights_change(tmp_path, monkeypatch, sample, damage):
    expected = on_cases(BERTScorer(DATA / sample, layer=1))
    monkeypatch.setattr(private_weights, "_BLOCK_BYTES", 200)  # these tables are tiny
    bundle = shutil.copytree(DATA / sample, tmp_path / "bundle")
    scorer = BERTScorer(bundle, layer=1, cache_mb=0)
    scorer.score(["a"], ["a"])
    damage(bundle)
    with refused("was written to while in use"):
        on_cases(scorer)
    shutil.copytree(DATA / sample, bundle, dirs_exist_ok=True)
    if os.name != "nt":
        for path in bundle.glob("*.bin"):
            path.unlink()
    assert (on_cases(scorer) == expected).all()


COPIED_OVER = """
import shutil, sys, threading
from embedscore import BERTScorer
scorer = BERTScorer(sys.argv[1], layer=3, cache_mb=0)
def f1(): return scorer.score(["the cat sat " * 50], ["it is paris " * 50]).f1[0]
expected = f1()
def copy():
    for _ in range(200): shutil.copytree(sys.argv[2], sys.argv[1], dirs_exist_ok=True)
copying, found = threading.Thread(target=copy), set()
copying.start()
while copying.is_alive(): found.add(f1())
print(found == {expected})
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows lets nobody write to a mapped file")
def test_a_bundle_copied_over_itself_while_it_scores(tmp_path):
    bundle = shutil.copytree(DATA / "format-1/fp32", tmp_path / "bundle")
    assert finish(start("-c", COPIED_OVER, bundle, DATA / "format-1/fp32")) == (0, "True\n", "")


def test_export_does_not_clear_away_its_checkpoint(own_bert, tmp_path):
    hidden = own_bert.rename(tmp_path / ".bundle.partial")
    assert main(["export", str(hidden), "-o", str(tmp_path / "bundle")]) == 2
    assert (hidden / "model.safetensors").exists()

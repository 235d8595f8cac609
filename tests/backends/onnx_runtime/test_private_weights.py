import os
import pickle
import shutil
from pathlib import Path

import pytest

from embedscore import BERTScorer
from embedscore.backends.onnx_runtime import private_weights
from tests.support.helpers import DATA, finish, on_cases, refused, start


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

"""int8 and int16 on real models, and on a processor that it was not exported on."""

import json
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.cli.main import main
from tests.support.helpers import assert_close, values
from tests.support.kernel import needs_the_kernel
from tests.support.texts import own_pairs

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
SIDES = list(zip(*own_pairs(60), strict=True))


@pytest.mark.parametrize(
    ("kind", "model", "mean", "most"),
    [
        (BERTScorer, "distilroberta-base", 6e-4, 5e-3),
        (BERTScorer, "distilbert-base-uncased", 6e-4, 5e-3),
        (SemScorer, MINILM, 3e-3, 2e-2),
        (SemScorer, MPNET, 3e-3, 2e-2),
    ],
)
def test_the_error_is_bounded_and_the_batch_does_not_matter(kind, model, mean, most):
    scorer = kind(model, dtype="int8", cache_mb=0)
    together = values(scorer.score(*SIDES))
    gaps = np.abs(together - values(kind(model, dtype="fp32").score(*SIDES)))[-1]
    assert gaps.mean() <= mean
    assert gaps.max() <= most
    alone = [values(scorer.score([text], [other])) for text, other in zip(*SIDES, strict=True)]
    assert_close(np.hstack(alone), together)


EMULATED = """
import json, sys
from embedscore import SemScorer
scorer = SemScorer(sys.argv[1], threads=1, cache_mb=0)
candidates, references = json.load(sys.stdin)
alone = scorer.score(candidates[:1], references[:1]).similarity
print(json.dumps([*scorer.score(candidates, references).similarity, *alone]))
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
def test_a_bundle_is_right_without_vnni(tmp_path):
    assert main(["export", MINILM, "-o", str(tmp_path / "bundle"), "--dtype", "int8"]) == 0
    sides = [side[:3] for side in SIDES]
    command = "qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", EMULATED, tmp_path / "bundle"
    done = subprocess.run(command, input=json.dumps(sides), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *together, alone = json.loads(done.stdout)
    # Weights that can saturate move these scores by up to 7e-3.
    assert_close(together, SemScorer(tmp_path / "bundle").score(*sides).similarity, 2e-3)
    assert_close(alone, together[0])


@needs_the_kernel
@pytest.mark.parametrize(
    ("kind", "model"), [(BERTScorer, "distilroberta-base"), (SemScorer, MPNET)]
)
def test_int16_is_within_its_bounds_in_any_batch(kind, model):
    scorer = kind(model, dtype="int16", cache_mb=0)
    together = values(scorer.score(*SIDES))
    gaps = np.abs(together - values(kind(model, dtype="fp32").score(*SIDES)))[-1]
    assert 0 < gaps.mean() <= 1e-5 and gaps.max() <= 1e-4
    alone = [values(scorer.score([text], [other])) for text, other in zip(*SIDES, strict=True)]
    assert_close(np.hstack(alone), together, 1e-7)


def test_auto_keeps_the_bounds_for_a_model_at_their_edge():
    """In int16 it is off by 1.1e-5 on export's check texts, so auto leaves it in fp32."""
    auto, exact = (SemScorer(MINILM, dtype=dtype).score(*SIDES) for dtype in ("auto", "fp32"))
    gaps = np.abs(auto.similarity - exact.similarity)
    assert gaps.mean() <= 1e-5 and gaps.max() <= 1e-4

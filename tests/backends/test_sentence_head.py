import shutil

import pytest

from embedscore import BERTScorer, SemScorer
from tests.support.checkpoints import add_sentence_modules
from tests.support.helpers import assert_close, on_cases, recorded, refused


@pytest.mark.parametrize(
    "damage", ["1_Pooling", "2_Dense/model.safetensors", "1_Pooling/config.json"]
)
def test_a_broken_head_stops_only_semscore(own_bert, damage):
    path = add_sentence_modules(own_bert, dense="Tanh") / damage
    shutil.rmtree(path) if path.is_dir() else path.write_text("[1]")
    assert_close(on_cases(BERTScorer(own_bert, layer=2)), recorded("bertscore/bert"), 2e-6)
    with refused("modules that follow the encoder .* cannot be read"):
        SemScorer(own_bert)

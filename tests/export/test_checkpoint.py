"""The forms that checkpoints come in."""

import json
import pickle
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from embedscore import BERTScorer, SemScorer
from embedscore.bundles import folders
from embedscore.support.checksums import digest
from tests.support.checkpoints import INNER, add_sentence_modules, edit_json, write_json
from tests.support.helpers import assert_close, on_cases, recorded, refused


def take_weights(folder):
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    return tensors


def assert_same_model(folder):
    assert_close(on_cases(BERTScorer(folder, layer=2)), recorded("bertscore/bert"), 2e-6)


def test_a_prefix_old_names_and_a_head(own_bert):
    tensors = {"cls.predictions.bias": np.zeros(3, np.float32)}
    for name, tensor in take_weights(own_bert).items():
        name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        tensors[f"bert.{name}"] = tensor
    save_file(tensors, own_bert / "model.safetensors")
    assert_same_model(own_bert)


def test_a_width_that_export_pads(own_bert):
    """Units with no weights change nothing, and bring the inner width to 1,024."""
    tensors = {
        name: np.pad(tensor, [(0, 1024 - INNER if size == INNER else 0) for size in tensor.shape])
        for name, tensor in take_weights(own_bert).items()
    }
    save_file(tensors, own_bert / "model.safetensors")
    edit_json(own_bert / "config.json", intermediate_size=1024)
    assert_same_model(own_bert)


def test_shards(own_bert):
    tensors = take_weights(own_bert)
    homes = {name: f"part-{index % 3}.safetensors" for index, name in enumerate(tensors)}
    for file in set(homes.values()):
        save_file({k: v for k, v in tensors.items() if homes[k] == file}, own_bert / file)
    write_json(own_bert / "model.safetensors.index.json", {"weight_map": homes})
    assert_same_model(own_bert)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_is_computed_in_full(own_bert, dtype):
    halves = {name: tensor.astype(dtype) for name, tensor in take_weights(own_bert).items()}
    save_file(halves, own_bert / "model.safetensors")
    scores = on_cases(BERTScorer(own_bert, layer=2))
    save_file({k: v.astype(np.float32) for k, v in halves.items()}, own_bert / "model.safetensors")
    assert_close(scores, on_cases(BERTScorer(own_bert, layer=2)))


@pytest.mark.parametrize("settings", [{}, {"model_max_length": 10**30}])
def test_with_no_declared_limit_the_positions_decide(own_bert, settings):
    write_json(own_bert / "tokenizer_config.json", settings)
    assert_same_model(own_bert)


def test_no_model_type(own_bert):
    edit_json(own_bert / "config.json", model_type=None)
    assert_same_model(own_bert)


def test_padding_and_truncation_in_tokenizer_json_are_off(own_bert):
    from tokenizers import BertWordPieceTokenizer

    tokenizer = BertWordPieceTokenizer(str(own_bert / "vocab.txt"))
    tokenizer.enable_padding(length=16)
    tokenizer.enable_truncation(16)
    tokenizer.save(str(own_bert / "tokenizer.json"))
    (own_bert / "vocab.txt").unlink()
    assert_same_model(own_bert)
    assert_close(on_cases(SemScorer(own_bert)), recorded("semscore/no-modules"), 2e-6)


def test_an_encoder_one_folder_down(own_bert):
    add_sentence_modules(own_bert)
    (own_bert / "0_BERT").mkdir()
    for path in own_bert.glob("*.*"):
        if path.name not in ("modules.json", "config_sentence_transformers.json"):
            path.rename(own_bert / "0_BERT" / path.name)
    modules = json.loads((own_bert / "modules.json").read_text())
    write_json(own_bert / "modules.json", [modules[0] | {"path": "0_BERT"}, modules[1]])
    assert_close(on_cases(SemScorer(own_bert)), recorded("semscore/bert"), 2e-6)


@pytest.mark.parametrize("kind", ["sentence_transformers.models.LSTM", "own_code.Normalize"])
def test_an_unknown_module_stops_only_semscore(own_bert, kind):
    modules = json.loads((add_sentence_modules(own_bert) / "modules.json").read_text())
    write_json(own_bert / "modules.json", [*modules, {"path": "2", "type": kind}])
    with refused(kind):
        SemScorer(own_bert)
    assert_same_model(own_bert)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "gpt2"}, r"architecture 'gpt2'.* install \"\.\[export\]"),
        ("config.json", {"hidden_act": "mish"}, "sets hidden_act to 'mish'"),
        ("config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("config.json", {"is_decoder": True}, "is_decoder"),
        ("config.json", {"auto_map": {"AutoModel": "own.Model"}}, "auto_map"),
        ("config.json", {"num_hidden_layers": 4}, "has no weight encoder.layer.3"),
        ("config.json", {"intermediate_size": 8}, r"has shape \(64, 32\)"),
        ("config.json", {"hidden_size": None}, "Cannot read the settings"),
        ("tokenizer_config.json", {"tokenizer_class": "BertJapaneseTokenizer"}, "BertJapanese"),
    ],
)
def test_what_would_score_wrongly_is_refused(own_bert, file, change, message, monkeypatch):
    monkeypatch.setitem(
        sys.modules, "embedscore.export.traced.tracer", None
    )  # as without the extra
    edit_json(own_bert / file, **change)
    with refused(message):
        BERTScorer(own_bert, layer=1)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "vocab.txt"])
def test_a_missing_or_broken_file_is_named(own_bert, file):
    (own_bert / file).write_bytes(b"\xff\xfe broken")
    with refused("Cannot read"):
        BERTScorer(own_bert, layer=1)
    (own_bert / file).unlink()
    with refused(file):
        BERTScorer(own_bert, layer=1)


def test_nan_in_a_weight(own_bert):
    tensors = take_weights(own_bert)
    tensors["encoder.layer.0.output.dense.bias"][3] = np.nan
    save_file(tensors, own_bert / "model.safetensors")
    with refused(r"output\.dense\.bias .* holds NaN"):
        BERTScorer(own_bert, layer=1)


def test_a_pickle_of_anything_but_tensors_is_refused(own_bert):
    take_weights(own_bert)
    with zipfile.ZipFile(own_bert / "pytorch_model.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({"weight": print}))
    with refused(r"builtins\.print, which is not a plain tensor"):
        BERTScorer(own_bert, layer=1)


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

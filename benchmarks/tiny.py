"""An encoder that costs next to nothing, so that all else shows."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

TOKENIZER = "distilroberta-base"
WIDTH = 16


def write_tiny_model(folder: Path, *flags: str) -> Path:
    """A bundle of one random layer, with a real tokenizer. The flags are `export`'s."""
    model = folder / "tiny"
    model.mkdir()
    for file in ("config.json", "tokenizer.json", "vocab.json", "merges.txt"):
        shutil.copyfile(hf_hub_download(TOKENIZER, file), model / file)
    config = json.loads((model / "config.json").read_text())
    config |= {"hidden_size": WIDTH, "intermediate_size": WIDTH}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    (model / "config.json").write_text(json.dumps(config))

    shapes = {
        "embeddings.word_embeddings.weight": (config["vocab_size"], WIDTH),
        "embeddings.position_embeddings.weight": (config["max_position_embeddings"], WIDTH),
        "embeddings.token_type_embeddings.weight": (1, WIDTH),
    }
    layer = "encoder.layer.0"
    outputs = [f"{layer}.attention.output", f"{layer}.output"]
    products = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
    products += [f"{part}.dense" for part in (f"{layer}.intermediate", *outputs)]
    for name in products:
        shapes |= {f"{name}.weight": (WIDTH, WIDTH), f"{name}.bias": (WIDTH,)}
    for name in ("embeddings", *outputs):
        shapes |= {f"{name}.LayerNorm.weight": (WIDTH,), f"{name}.LayerNorm.bias": (WIDTH,)}
    chance = np.random.default_rng(0)
    tensors = {name: chance.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(tensors, model / "model.safetensors")

    bundle = folder / "bundle"
    command = [sys.executable, "-m", "embedscore", "export", model, "-o", bundle, *flags]
    subprocess.run(command, check=True, capture_output=True)
    return bundle

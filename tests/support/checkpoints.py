"""Tiny checkpoints with seeded random weights, in the layout that transformers saves."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers.pre_tokenizers import ByteLevel

FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert", "mpnet")
WIDTH, INNER, HEADS, LAYERS, WINDOW = 32, 64, 4, 3, 160
WORDS = ["the", "cat", "sat", "on", "mat", "dog", "ran", "it", "is", "paris", "and", "cafe", "was"]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def edit_json(path, **changes):
    write_json(path, json.loads(path.read_text()) | changes)


def write_checkpoint(folder, family, seed=0, **config):
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = {"roberta": _write_bpe, "xlm-roberta": _write_sentencepiece}.get(
        family, _write_wordpiece
    )(folder, family)
    positions = WINDOW if family in ("bert", "distilbert") else WINDOW + 2
    sizes = {"dim": WIDTH, "hidden_dim": INNER, "n_heads": HEADS, "n_layers": LAYERS}
    if family != "distilbert":
        sizes = {
            "hidden_size": WIDTH,
            "intermediate_size": INNER,
            "num_attention_heads": HEADS,
            "num_hidden_layers": LAYERS,
            "type_vocab_size": 2,
            "layer_norm_eps": 1e-5,
        }
    common = {"model_type": family, "vocab_size": vocabulary, "max_position_embeddings": positions}
    write_json(folder / "config.json", common | sizes | config)
    write_json(folder / "tokenizer_config.json", {"model_max_length": WINDOW})
    tensors = _weights(family, vocabulary, positions, np.random.RandomState(seed))
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def add_sentence_modules(folder, pooling=None, dense=None, settings=None, general=None):
    """Make a checkpoint a sentence-transformers model. `dense` names an activation."""
    pooling = pooling or {"pooling_mode_mean_tokens": True}
    flags = {"word_embedding_dimension": WIDTH, "pooling_mode_mean_tokens": False}
    write_json(folder / "1_Pooling/config.json", flags | pooling)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 48} | (settings or {}))
    write_json(folder / "config_sentence_transformers.json", general or {})
    modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
    if dense:
        inputs = WIDTH * sum(on for key, on in pooling.items() if key.startswith("pooling_mode_"))
        config = {
            "in_features": inputs,
            "out_features": 16,
            "activation_function": f"torch.nn.{dense}",
        }
        write_json(folder / "2_Dense/config.json", config)
        random = np.random.RandomState(1)
        tensors = {
            "linear.weight": _normal(random, 0.2, 16, inputs),
            "linear.bias": _normal(random, 0.2, 16),
        }
        save_file(tensors, folder / "2_Dense/model.safetensors")
        modules += [("2_Dense", "Dense"), ("3_Normalize", "Normalize")]
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (path, kind) in enumerate(modules)
    ]
    write_json(folder / "modules.json", entries)
    return folder


def _normal(random, scale, *shape):
    return random.normal(0, scale, shape).astype(np.float32)


def _weights(family, vocabulary, positions, random):
    tensors = {
        "embeddings.word_embeddings.weight": _normal(random, 1.0, vocabulary, WIDTH),
        "embeddings.position_embeddings.weight": _normal(random, 0.5, positions, WIDTH),
    }

    def norm(name):
        tensors[f"{name}.weight"] = 1 + _normal(random, 0.2, WIDTH)
        tensors[f"{name}.bias"] = _normal(random, 0.1, WIDTH)

    norm("embeddings.LayerNorm")
    stack, norms = "encoder.layer", ["attention.output.LayerNorm", "output.LayerNorm"]
    products = [f"attention.self.{part}" for part in ("query", "key", "value")]
    products += ["attention.output.dense", "intermediate.dense", "output.dense"]
    if family == "distilbert":
        stack, norms = "transformer.layer", ["sa_layer_norm", "output_layer_norm"]
        products = [f"attention.{part}_lin" for part in ("q", "k", "v", "out")]
        products += ["ffn.lin1", "ffn.lin2"]
    elif family == "mpnet":
        products[:4], norms[0] = [f"attention.attn.{p}" for p in "qkvo"], "attention.LayerNorm"
        tensors["encoder.relative_attention_bias.weight"] = _normal(random, 1.0, 32, HEADS)
    else:
        tensors["embeddings.token_type_embeddings.weight"] = _normal(random, 0.3, 2, WIDTH)
    shapes = [(WIDTH, WIDTH)] * 4 + [(INNER, WIDTH), (WIDTH, INNER)]
    for layer in range(LAYERS):
        for name, shape in zip(products, shapes, strict=True):
            tensors[f"{stack}.{layer}.{name}.weight"] = _normal(random, 0.15, *shape)
            tensors[f"{stack}.{layer}.{name}.bias"] = _normal(random, 0.1, shape[0])
        for name in norms:
            norm(f"{stack}.{layer}.{name}")
    return tensors


def _write_wordpiece(folder, family):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    if family == "mpnet":
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "[UNK]", "<mask>"]
    letters = string.ascii_letters + string.digits + "éσς中文"
    tokens += [*WORDS, *string.punctuation, *letters, *(f"##{letter}" for letter in letters)]
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    return len(tokens)


def _write_bpe(folder, family):
    merges = {}
    for word in (f"Ġ{word}" for word in WORDS):
        merges |= {word[: end + 1]: f"{word[:end]} {word[end]}" for end in range(1, len(word))}
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), *merges, "<mask>"]
    write_json(folder / "vocab.json", {token: index for index, token in enumerate(tokens)})
    lines = ["#version: 0.2", *merges.values(), ""]
    (folder / "merges.txt").write_text("\n".join(lines), encoding="utf-8")
    return len(tokens)


def _write_sentencepiece(folder, family):
    from sentencepiece import sentencepiece_model_pb2 as schema

    model = schema.ModelProto()
    model.normalizer_spec.name = "identity"
    kinds = schema.ModelProto.SentencePiece
    model.pieces.add(piece="<unk>", type=kinds.UNKNOWN)
    model.pieces.add(piece="<s>", type=kinds.CONTROL)
    model.pieces.add(piece="</s>", type=kinds.CONTROL)
    pieces = [*(f"▁{word}" for word in WORDS), "▁", *string.printable[:94], *"é中文"]
    for rank, piece in enumerate(pieces):
        model.pieces.add(piece=piece, score=-1 - rank / 100)
    (folder / "sentencepiece.bpe.model").write_bytes(model.SerializeToString())
    return len(model.pieces) + 2

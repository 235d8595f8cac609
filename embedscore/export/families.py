"""The encoder families, and how each one's config.json and weight names map to one shape."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from embedscore.errors import EmbedScoreError
from embedscore.export.source import Source

ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


class NotNativeError(EmbedScoreError):
    """Our own builder cannot write this model. The message says why, as a clause."""


class LayerNames(NamedTuple):
    """Where a layer's weights are in a checkpoint, below `stack.N`."""

    stack: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    mix: str = "attention.output.dense"
    mix_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    down_norm: str = "output.LayerNorm"


_NAMES = {
    "bert": LayerNames(),
    "roberta": LayerNames(),
    "xlm-roberta": LayerNames(),
    "distilbert": LayerNames(
        stack="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        mix="attention.out_lin",
        mix_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        down_norm="output_layer_norm",
    ),
    "mpnet": LayerNames(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        mix="attention.attn.o",
        mix_norm="attention.LayerNorm",
    ),
}
_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "intermediate_size": "hidden_dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "hidden_act": "activation",
}
# What transformers assumes where config.json is silent.
_DEFAULTS = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "hidden_act": "gelu",
    "max_position_embeddings": 512,
    "layer_norm_eps": 1e-12,
}


@dataclass(frozen=True, slots=True)
class Architecture:
    family: str
    names: LayerNames
    layers: int
    width: int
    inner_width: int
    heads: int
    activation: str
    epsilon: float
    position_rows: int
    padding_id: int | None  # if set, positions start above it and skip this token

    @property
    def positions(self) -> int:
        """The most tokens in a text."""
        return self.position_rows - (0 if self.padding_id is None else self.padding_id + 1)


def read_architecture(source: Source) -> Architecture:
    config = source.json("config.json", required=True)
    if "AutoModel" in (config.get("auto_map") or {}):
        raise EmbedScoreError(
            f"{source.name} needs code from its own repository (auto_map in config.json), and "
            "embedscore runs none. Choose a model whose architecture is part of transformers."
        )
    family = config.get("model_type") or _guess_family(source, config)
    if family not in _NAMES:
        raise NotNativeError(f"{source.name} has the architecture {family!r}")
    if family == "distilbert":
        renamed = {ours: config[key] for ours, key in _DISTILBERT_KEYS.items() if key in config}
        config = {"num_hidden_layers": 6} | config | renamed | {"layer_norm_eps": 1e-12}
    config = {"num_hidden_layers": 12} | _DEFAULTS | config
    _refuse_variants(source, config)
    pad = config.get("pad_token_id", 1)
    return Architecture(
        family,
        _NAMES[family],
        layers=int(config["num_hidden_layers"]),
        width=int(config["hidden_size"]),
        inner_width=int(config["intermediate_size"]),
        heads=int(config["num_attention_heads"]),
        activation=ACTIVATIONS[config["hidden_act"]],
        epsilon=float(config["layer_norm_eps"]),
        position_rows=int(config["max_position_embeddings"]),
        padding_id={"roberta": pad, "xlm-roberta": pad, "mpnet": 1}.get(family),
    )


def _guess_family(source: Source, config: dict[str, Any]) -> str | None:
    """The oldest configs have no model_type. With a WordPiece vocabulary, they are BERT."""
    named = "".join(config.get("architectures") or ["Bert"])
    is_bert = named.startswith("Bert") and "type_vocab_size" in config and source.has("vocab.txt")
    return "bert" if is_bert else None


def _refuse_variants(source: Source, config: dict[str, Any]) -> None:
    """Settings under which the same weights compute something other than our graph."""
    unsupported = {
        "hidden_act": config["hidden_act"] not in ACTIVATIONS,
        "position_embedding_type": config.get("position_embedding_type", "absolute") != "absolute",
        "is_decoder": config.get("is_decoder"),
        "pruned_heads": config.get("pruned_heads"),
    }
    for key, refused in unsupported.items():
        if refused:
            raise NotNativeError(f"{source.name} sets {key} to {config[key]!r} in config.json")

"""ModernBERT (Warner et al., 2024): pre-norm, rotary positions, gates and local attention."""

from collections.abc import Iterator

import numpy as np

from embedscore.export.architectures.base import (
    ACTIVATIONS,
    Architecture,
    ClassifierHead,
    Config,
    read_linear,
    read_norm,
    refuse_variants,
    register,
    rotary_angles,
    rotary_speeds,
)
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Embeddings, Linear, Norm, Ops, Pattern, Rotary, Rows

# What transformers assumes where config.json is silent.
_DEFAULTS: Config = {
    "num_hidden_layers": 22,
    "hidden_size": 768,
    "intermediate_size": 1152,
    "num_attention_heads": 12,
    "hidden_activation": "gelu",
    "max_position_embeddings": 8192,
    "norm_eps": 1e-5,
    "global_attn_every_n_layers": 3,
    "local_attention": 128,
    "global_rope_theta": 160_000.0,
    "local_rope_theta": 10_000.0,
    "classifier_activation": "gelu",
    "classifier_pooling": "cls",
}
_GLOBAL = "full_attention"
_LOCAL = "sliding_attention"


@register
class ModernBert(Architecture):
    family = "modernbert"
    title = "ModernBERT"
    tokenizer_class = "PreTrainedTokenizerFast"
    lists_tokens = True
    weight_prefix = "model."

    def __init__(self, name: str, config: Config) -> None:
        self._config = config = {**_DEFAULTS, **config}
        self.layers = int(config["num_hidden_layers"])
        self.width = int(config["hidden_size"])
        self.heads = int(config["num_attention_heads"])
        self.positions = int(config["max_position_embeddings"])
        self.pools_mean = config["classifier_pooling"] == "mean"
        # transformers 5 saves these two settings in another form than transformers 4.
        every = config["global_attn_every_n_layers"]
        usual = [_LOCAL if index % every else _GLOBAL for index in range(self.layers)]
        self._kinds = config.get("layer_types") or usual
        ropes = config.get("rope_parameters") or {
            _GLOBAL: {"rope_theta": config["global_rope_theta"]},
            _LOCAL: {"rope_theta": config["local_rope_theta"] or config["global_rope_theta"]},
        }
        is_scaled = any(rope.get("rope_type", "default") != "default" for rope in ropes.values())
        unsupported = {
            "hidden_activation": config["hidden_activation"] not in ACTIVATIONS,
            "classifier_activation": config["classifier_activation"] not in ACTIVATIONS,
            "rope_scaling": config.get("rope_scaling"),
            "rope_parameters": is_scaled,
            "is_causal": config.get("is_causal"),
        }
        refuse_variants(name, config, unsupported)
        self._rotaries = {kind: self._rotary(kind, ropes[kind]["rope_theta"]) for kind in ropes}

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        words = weights.get("embeddings.tok_embeddings.weight", -1, self.width)
        return ops.embed(
            Embeddings(words, None, is_pre_norm=True), self._norm(weights, "embeddings.norm")
        )

    def layer(
        self, ops: Ops, hidden: Rows, weights: Weights, index: int, only_first: bool = False
    ) -> Rows:
        config = self._config
        at = f"layers.{index}"
        inner_width = int(config["intermediate_size"])

        def linear(part: str, inputs: int, outputs: int) -> Linear:
            has_bias = config.get("attention_bias" if part.startswith("attn") else "mlp_bias")
            return read_linear(weights, f"{at}.{part}", inputs, outputs, bool(has_bias))

        normed = ops.norm(hidden, self._norm(weights, f"{at}.attn_norm")) if index else hidden
        joined = linear("attn.Wqkv", self.width, 3 * self.width)
        query, key, value = ops.linears(normed, *_split(joined, 3))
        kind = self._kinds[index]
        query, key = (ops.rotate(rows, self._rotaries[kind]) for rows in (query, key))
        reach = int(config["local_attention"]) // 2 if kind == _LOCAL else None
        context = ops.attention(query, key, value, Pattern(reach=reach))
        if only_first:
            context = ops.first(context)
            hidden = ops.first(hidden)
        mixed = ops.add(ops.linear(context, linear("attn.Wo", self.width, self.width)), hidden)

        normed = ops.norm(mixed, self._norm(weights, f"{at}.mlp_norm"))
        inner, gates = ops.linears(
            normed, *_split(linear("mlp.Wi", self.width, 2 * inner_width), 2)
        )
        gated = ops.gate(ops.activate(inner, ACTIVATIONS[config["hidden_activation"]]), gates)
        return ops.add(ops.linear(gated, linear("mlp.Wo", inner_width, self.width)), mixed)

    def finish(self, ops: Ops, hidden: Rows, weights: Weights) -> Rows:
        return ops.norm(hidden, self._norm(weights, "final_norm"))

    def head(self, weights: Weights, labels: int) -> ClassifierHead:
        has_bias = bool(self._config.get("classifier_bias"))
        return ClassifierHead(
            read_linear(weights, "head.dense", self.width, self.width, has_bias),
            ACTIVATIONS[self._config["classifier_activation"]],
            read_linear(weights, "classifier", self.width, labels),
            self._norm(weights, "head.norm"),
        )

    def fingerprinted(self) -> Iterator[str]:
        return (f"layers.{index}.attn.Wqkv.weight" for index in range(self.layers))

    def _norm(self, weights: Weights, name: str) -> Norm:
        has_bias = bool(self._config.get("norm_bias"))
        return read_norm(weights, name, self.width, float(self._config["norm_eps"]), has_bias)

    def _rotary(self, kind: str, base: float) -> Rotary:
        speeds = rotary_speeds(base, self.head_sizes.size)
        return Rotary(kind, rotary_angles(speeds, self.positions))


def _split(joined: Linear, count: int) -> list[Linear]:
    parts = zip(np.split(joined.matrix, count, axis=1), np.split(joined.bias, count), strict=True)
    return [Linear(f"{joined.name}.{index}", *part) for index, part in enumerate(parts)]

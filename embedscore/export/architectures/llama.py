"""Llama (Touvron et al., 2023) as an embedder: RMS norm first, causal attention, shared keys."""

from typing import ClassVar

import numpy as np

from embedscore.export.architectures.base import (
    ACTIVATIONS,
    Architecture,
    Config,
    read_linear,
    refuse_variants,
    register,
    rotary_angles,
    rotary_speeds,
)
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import (
    Array,
    Embeddings,
    Heads,
    Linear,
    Norm,
    Ops,
    Pattern,
    Rotary,
    Rows,
)

_MOST_TOKENS = 32_768  # each position has a row in the tables for rotation


@register
class Llama(Architecture):
    family = "llama"
    title = "Llama"
    tokenizer_class = "Llama"
    lists_tokens = True
    weight_prefix = "model."
    # What transformers assumes where config.json is silent.
    defaults: ClassVar[Config] = {
        "num_hidden_layers": 32,
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_attention_heads": 32,
        "hidden_act": "silu",
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10_000.0,
    }

    def __init__(self, name: str, config: Config) -> None:
        self._config = config = {**self.defaults, **config}
        self.layers = int(config["num_hidden_layers"])
        self.width = int(config["hidden_size"])
        self.heads = int(config["num_attention_heads"])
        self.positions = min(int(config["max_position_embeddings"]), _MOST_TOKENS)
        # transformers 5 saves in one setting what transformers 4 saves in two.
        key = "rope_parameters" if config.get("rope_parameters") else "rope_scaling"
        rope = {"rope_theta": config["rope_theta"], **(config.get(key) or {})}
        scaling = rope.get("rope_type", rope.get("type", "default"))
        unsupported = {
            "hidden_act": config["hidden_act"] not in ACTIVATIONS,
            key: scaling not in ("default", "linear", "llama3"),
            "partial_rotary_factor": {**config, **rope}.get("partial_rotary_factor", 1) != 1,
            "is_causal": not config.get("is_causal", True),
            "use_bidirectional_attention": config.get("use_bidirectional_attention"),
            "use_sliding_window": config.get("use_sliding_window"),
        }
        refuse_variants(name, config, unsupported)
        speeds = _scaled(rotary_speeds(rope["rope_theta"], self.head_sizes.size), scaling, rope)
        self._rotary = Rotary("rotary", rotary_angles(speeds, self.positions))

    @property
    def head_sizes(self) -> Heads:
        size = self._config.get("head_dim") or self.width // self.heads
        of_keys = self._config.get("num_key_value_heads") or self.heads
        return Heads(self.heads, int(size), int(of_keys))

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        words = weights.get("embed_tokens.weight", -1, self.width)
        return ops.embed(Embeddings(words, None, is_pre_norm=True), None)

    def layer(
        self, ops: Ops, hidden: Rows, weights: Weights, index: int, only_first: bool = False
    ) -> Rows:
        config, heads, at = self._config, self.head_sizes, f"layers.{index}"
        inner_width = int(config["intermediate_size"])

        def linear(part: str, inputs: int, outputs: int) -> Linear:
            has_bias = config.get("mlp_bias" if part.startswith("mlp") else "attention_bias")
            return read_linear(weights, f"{at}.{part}_proj", inputs, outputs, bool(has_bias))

        query, key, value = ops.linears(
            ops.norm(hidden, self._norm(weights, f"{at}.input_layernorm", self.width)),
            linear("self_attn.q", self.width, heads.of_queries * heads.size),
            *(linear(f"self_attn.{part}", self.width, heads.of_keys * heads.size) for part in "kv"),
        )
        query, key = (
            ops.rotate(self.before_rotation(ops, rows, weights, name), self._rotary)
            for rows, name in ((query, f"{at}.self_attn.q"), (key, f"{at}.self_attn.k"))
        )
        context = ops.attention(query, key, value, Pattern(is_causal=True))
        projection = linear("self_attn.o", heads.of_queries * heads.size, self.width)
        mixed = ops.add(ops.linear(context, projection), hidden)

        inner, gates = ops.linears(
            ops.norm(mixed, self._norm(weights, f"{at}.post_attention_layernorm", self.width)),
            *(linear(f"mlp.{part}", self.width, inner_width) for part in ("gate", "up")),
        )
        gated = ops.gate(ops.activate(inner, ACTIVATIONS[config["hidden_act"]]), gates)
        return ops.add(ops.linear(gated, linear("mlp.down", inner_width, self.width)), mixed)

    def before_rotation(self, ops: Ops, rows: Rows, weights: Weights, name: str) -> Rows:
        """The queries or the keys."""
        return rows

    def finish(self, ops: Ops, hidden: Rows, weights: Weights) -> Rows:
        return ops.norm(hidden, self._norm(weights, "norm", self.width))

    def _norm(self, weights: Weights, name: str, width: int) -> Norm:
        scale = weights.get(f"{name}.weight", width)
        return Norm(name, scale, None, float(self._config["rms_norm_eps"]))


def _scaled(speeds: Array, scaling: str, rope: Config) -> Array:
    """Llama 3 slows the long waves, keeps the short ones, and blends those between."""
    if scaling == "default":
        return speeds
    kept = 0.0
    if scaling == "llama3":
        turns = rope["original_max_position_embeddings"] * speeds / (2 * np.pi)
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1)
    return np.asarray((1 - kept) * speeds / rope["factor"] + kept * speeds, np.float32)

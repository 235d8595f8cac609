"""DeBERTa v2 and v3 (He et al., 2021 and 2023), whose attention knows only of distances."""

import numpy as np

from embedscore.export.architectures.base import (
    ACTIVATIONS,
    Config,
    read_linear,
    refuse_variants,
    register,
)
from embedscore.export.architectures.post_norm import LayerNames, LayerWeights, PostNorm
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Array, Embeddings, Linear, Ops, Pattern, Relative, Rows

_MOST_TOKENS = 16_384  # no table bounds a text, so attention's memory does
# What transformers assumes where config.json is silent.
_DEFAULTS: Config = {
    "num_hidden_layers": 24,
    "hidden_size": 1536,
    "intermediate_size": 6144,
    "num_attention_heads": 24,
    "layer_norm_eps": 1e-7,
    "position_biased_input": True,
    "position_buckets": -1,
    "max_relative_positions": -1,
    "norm_rel_ebd": "none",
    "conv_kernel_size": 0,
    "conv_act": "tanh",
    "pooler_hidden_act": "gelu",
}


@register
class Deberta(PostNorm):
    family = "deberta-v2"
    title = "DeBERTa (v2, v3)"
    tokenizer_class = "DebertaV2"
    lists_tokens = True
    weight_prefix = "deberta."
    has_token_types = False
    names = LayerNames(
        query="attention.self.query_proj",
        key="attention.self.key_proj",
        value="attention.self.value_proj",
    )

    def __init__(self, name: str, config: Config) -> None:
        config = {**_DEFAULTS, **config}
        super().__init__(name, config)
        refuse_variants(name, config, self._variants(config))
        self.usual_window = self.positions
        self.positions = max(self.positions, _MOST_TOKENS)
        self.head_names = ("pooler.dense", ACTIVATIONS[config["pooler_hidden_act"]], "classifier")
        self._shares_projections = bool(config.get("share_att_key"))
        self._norms_distances = "layer_norm" in config["norm_rel_ebd"].lower()
        self._convolution = ACTIVATIONS[config["conv_act"]] if config["conv_kernel_size"] else None
        reach = int(config["max_relative_positions"])
        reach = reach if reach > 0 else self.usual_window
        count = int(config["position_buckets"])
        self._span = count if count > 0 else reach
        distances = np.arange(-2 * reach, 2 * reach + 1)
        buckets = log_buckets(distances, count, reach) if count > 0 else distances
        self._buckets = np.clip(buckets + self._span, 0, 2 * self._span - 1)

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        words = weights.get("embeddings.word_embeddings.weight", -1, self.width)
        return ops.embed(Embeddings(words, None), self._norm(weights, "embeddings.LayerNorm"))

    def layer(
        self, ops: Ops, hidden: Rows, weights: Weights, index: int, only_first: bool = False
    ) -> Rows:
        if index or not self._convolution:
            return super().layer(ops, hidden, weights, index, only_first)
        # In v2, a convolution over the embeddings joins the first layer's output.
        kernel = weights.get("encoder.conv.conv.weight", self.width, self.width, 3)
        bias = weights.get("encoder.conv.conv.bias", self.width)
        linear = Linear("encoder.conv.conv", kernel.T.reshape(-1, self.width), bias)
        local = ops.activate(ops.linear(ops.with_neighbours(hidden), linear), self._convolution)
        norm = self._norm(weights, "encoder.conv.LayerNorm")
        joined = ops.add_and_norm(local, super().layer(ops, hidden, weights, index), norm)
        return ops.first(joined) if only_first else joined

    def pattern(self, weights: Weights, its: LayerWeights) -> Pattern:
        """The distances' keys and queries depend on no text, so they are made here, once."""
        vectors = self._distance_vectors(weights)

        def project(linear: Linear) -> Array:
            rows: Array = (vectors @ linear.matrix + linear.bias).astype(np.float32)
            return rows.reshape(len(rows), self.heads, -1).swapaxes(0, 1)

        keys, queries = map(project, self._distance_projections(weights, its))
        name = f"{its.key.name.rpartition('.')[0]}.distances"
        return Pattern(relative=Relative(name, keys, queries, self._buckets))

    def _distance_projections(self, weights: Weights, its: LayerWeights) -> list[Linear]:
        """To keys, and to queries."""
        if self._shares_projections:
            return [its.key, its.query]
        at = its.key.name.rpartition(".")[0]
        names = f"{at}.pos_key_proj", f"{at}.pos_query_proj"
        return [read_linear(weights, name, self.width, self.width) for name in names]

    def _distance_vectors(self, weights: Weights) -> Array:
        stored = weights.get("encoder.rel_embeddings.weight", 2 * self._span, self.width)
        vectors: Array = stored.astype(np.float64)
        if self._norms_distances:
            norm = self._norm(weights, "encoder.LayerNorm")
            centred = vectors - vectors.mean(axis=1, keepdims=True)
            spread = np.sqrt(centred.var(axis=1, keepdims=True) + norm.epsilon)
            vectors = centred / spread * norm.scale + norm.bias
        return vectors

    def _variants(self, config: Config) -> dict[str, object]:
        """No published checkpoint has any of these."""
        kinds = config.get("pos_att_type") or []
        kinds = kinds.lower().replace(" ", "").split("|") if isinstance(kinds, str) else kinds
        size = self.width // self.heads
        return {
            "relative_attention": not config.get("relative_attention"),
            "pos_att_type": not {"c2p", "p2c"} <= set(kinds),
            "position_biased_input": config["position_biased_input"],
            "type_vocab_size": config.get("type_vocab_size"),
            "embedding_size": config.get("embedding_size", self.width) != self.width,
            "attention_head_size": config.get("attention_head_size", size) != size,
            "conv_kernel_size": config["conv_kernel_size"] not in (0, 3),
            "conv_groups": config.get("conv_groups", 1) != 1,
            "conv_act": config["conv_act"] not in ACTIVATIONS,
            "pooler_hidden_act": config["pooler_hidden_act"] not in ACTIVATIONS,
        }


def log_buckets(distances: Array, count: int, reach: int) -> Array:
    """Up to `count` / 2, each distance is a bucket. From there to `reach`, they widen."""
    near = count // 2
    sizes = np.maximum(np.abs(distances), near)
    far = np.ceil(np.log(sizes / near) / np.log((reach - 1) / near) * (near - 1)) + near
    return np.where(np.abs(distances) <= near, distances, np.sign(distances) * far).astype(np.int64)

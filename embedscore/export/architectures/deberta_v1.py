"""The first DeBERTa (He et al., 2021). One product gives queries, keys and values, head by head."""

from collections.abc import Iterator

import numpy as np

from embedscore.export.architectures.base import Config, read_linear, refuse_variants, register
from embedscore.export.architectures.deberta import Deberta
from embedscore.export.architectures.post_norm import LayerWeights
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Linear

# What transformers assumes where config.json is silent, as far as that differs from v2.
_DEFAULTS: Config = {
    "num_hidden_layers": 12,
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
}
_ONLY_IN_V2: Config = {"position_buckets": -1, "norm_rel_ebd": "none", "conv_kernel_size": 0}


@register
class DebertaV1(Deberta):
    family = "deberta"
    title = "DeBERTa (v1)"
    tokenizer_class = "Deberta"

    def __init__(self, name: str, config: Config) -> None:
        super().__init__(name, {**_DEFAULTS, **config, **_ONLY_IN_V2})
        refuse_variants(name, config, {"talking_head": config.get("talking_head")})

    def fingerprinted(self) -> Iterator[str]:
        return (f"encoder.layer.{at}.attention.self.in_proj.weight" for at in range(self.layers))

    def _attention_weights(self, weights: Weights, at: str) -> list[Linear]:
        at += "attention.self."
        joined = weights.get(f"{at}in_proj.weight", 3 * self.width, self.width)
        matrices = joined.reshape(self.heads, 3, -1, self.width).swapaxes(0, 1)
        of_queries, of_values = (weights.get(f"{at}{part}_bias", self.width) for part in "qv")
        biases = of_queries, np.zeros(self.width, np.float32), of_values
        return [
            Linear(at + part, matrix.reshape(self.width, self.width).T, bias)
            for part, matrix, bias in zip("qkv", matrices, biases, strict=True)
        ]

    def _distance_projections(self, weights: Weights, its: LayerWeights) -> list[Linear]:
        at = its.key.name.rpartition(".")[0]
        return [
            read_linear(weights, f"{at}.pos_proj", self.width, self.width, has_bias=False),
            read_linear(weights, f"{at}.pos_q_proj", self.width, self.width),
        ]

"""Qwen3 (Yang et al., 2025), which is Llama with a norm on each head's queries and keys."""

from typing import ClassVar

from embedscore.export.architectures.base import Config, register
from embedscore.export.architectures.llama import Llama
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Ops, Rows


@register
class Qwen3(Llama):
    family = "qwen3"
    title = "Qwen3"
    tokenizer_class = "Qwen2"
    defaults: ClassVar[Config] = {
        **Llama.defaults,
        "intermediate_size": 22016,
        "num_key_value_heads": 32,
        "head_dim": 128,
        "max_position_embeddings": 32_768,
    }

    def before_rotation(self, ops: Ops, rows: Rows, weights: Weights, name: str) -> Rows:
        return ops.norm_heads(rows, self._norm(weights, f"{name}_norm", self.head_sizes.size))

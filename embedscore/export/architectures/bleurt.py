"""BLEURT (Sellam et al., 2020; Pu et al., 2021), as bleurt-pytorch saves it.

It is BERT, but its embeddings may be narrower than its layers.
"""

from embedscore.export.architectures.base import Config, read_linear, register
from embedscore.export.architectures.post_norm import PostNorm
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Ops, Rows


@register
class Bleurt(PostNorm):
    family = "bleurt"
    title = "BLEURT"
    tokenizer_class = "Bleurt"
    weight_prefix = "bleurt."

    def __init__(self, name: str, config: Config) -> None:
        super().__init__(name, config)
        self._embedding_width = config.get("embedding_size")

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        narrow = self._embedding_width
        if narrow is None:
            return super().embed(ops, weights)
        projection = read_linear(weights, "encoder.embedding_projection", narrow, self.width)
        return ops.linear(self._embed(ops, weights, narrow), projection)

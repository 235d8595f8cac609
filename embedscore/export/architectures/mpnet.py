"""MPNet (Song et al., 2020), whose attention also has a learned score for each distance."""

import numpy as np
from numpy.typing import NDArray

from embedscore.export.architectures.base import Config, register
from embedscore.export.architectures.post_norm import LayerNames, PostNorm
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Ops, Rows

_REACH = 128  # it tells no longer distances apart


@register
class MpNet(PostNorm):
    family = "mpnet"
    title = "MPNet"
    tokenizer_class = "MPNet"
    weight_prefix = "mpnet."
    has_token_types = False
    head_names = ("classifier.dense", "tanh", "classifier.out_proj")
    names = LayerNames(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        mix="attention.attn.o",
        mix_norm="attention.LayerNorm",
    )

    def padding_id(self, config: Config) -> int:
        return 1  # transformers ignores the config's

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        rows = super().embed(ops, weights)
        by_bucket = weights.get("encoder.relative_attention_bias.weight", -1, self.heads)
        ops.bias_attention(by_bucket[distance_buckets(np.arange(-_REACH, _REACH + 1))].T)
        return rows


def distance_buckets(distances: NDArray[np.int64]) -> NDArray[np.int64]:
    """MPNet's bucket for each query position minus key position.

    Each direction has 16: one each for distances below 8, then eight that widen by a factor of
    sqrt(2) up to 128. Squares keep the edges exact, where a logarithm would round.
    """
    size = np.abs(distances)
    far = 8 + np.searchsorted(64 << np.arange(1, 8), size**2, side="right")
    return np.where(size < 8, size, far) + np.where(distances < 0, 16, 0)

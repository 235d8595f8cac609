"""BERT (Devlin et al., 2019)."""

from embedscore.export.architectures.base import register
from embedscore.export.architectures.post_norm import PostNorm


@register
class Bert(PostNorm):
    family = "bert"
    title = "BERT"
    tokenizer_class = "Bert"
    weight_prefix = "bert."

"""RoBERTa (Liu et al., 2019), and XLM-R (Conneau et al., 2020), which differs in its tokenizer."""

from embedscore.export.architectures.base import Config, register
from embedscore.export.architectures.post_norm import PostNorm


@register
class Roberta(PostNorm):
    family = "roberta"
    title = "RoBERTa"
    tokenizer_class = "Roberta"
    weight_prefix = "roberta."
    head_names = ("classifier.dense", "tanh", "classifier.out_proj")

    def padding_id(self, config: Config) -> int | None:
        padding_id: int | None = config.get("pad_token_id", 1)
        return padding_id


@register
class XlmRoberta(Roberta):
    family = "xlm-roberta"
    title = "XLM-R"
    tokenizer_class = "XLMRoberta"

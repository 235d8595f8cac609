"""DistilBERT (Sanh et al., 2019): BERT with no token types, and with names of its own."""

from embedscore.export.architectures.base import Config, register
from embedscore.export.architectures.post_norm import LayerNames, PostNorm

_BERTS_KEYS = {
    "dim": "hidden_size",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}


@register
class DistilBert(PostNorm):
    family = "distilbert"
    title = "DistilBERT"
    tokenizer_class = "DistilBert"
    weight_prefix = "distilbert."
    has_token_types = False
    head_names = ("pre_classifier", "relu", "classifier")
    names = LayerNames(
        stack="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        mix="attention.out_lin",
        mix_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        down_norm="output_layer_norm",
    )

    def __init__(self, name: str, config: Config) -> None:
        renamed = {berts: config[own] for own, berts in _BERTS_KEYS.items() if own in config}
        fixed = {"layer_norm_eps": 1e-12}
        super().__init__(name, {"num_hidden_layers": 6, **config, **renamed, **fixed})

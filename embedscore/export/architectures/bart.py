"""BART (Lewis et al., 2020): an encoder, and a decoder that attends to it."""

import numpy as np

from embedscore.export.architectures.base import Config, NotNativeError, read_linear, register
from embedscore.export.architectures.post_norm import LayerNames, PostNorm
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Array, Embeddings, Linear, Ops, Pattern, Rows

_UNUSED_POSITIONS = 2
# What transformers assumes where config.json is silent.
_DEFAULTS: Config = {
    "d_model": 1024,
    "encoder_layers": 12,
    "decoder_layers": 12,
    "encoder_ffn_dim": 4096,
    "decoder_ffn_dim": 4096,
    "encoder_attention_heads": 16,
    "decoder_attention_heads": 16,
    "activation_function": "gelu",
    "max_position_embeddings": 1024,
    "decoder_start_token_id": 2,
    "tie_word_embeddings": True,
}
# A checkpoint holds the one table under any of these names.
_WORDS = ("shared.weight", "decoder.embed_tokens.weight", "encoder.embed_tokens.weight")


@register
class Bart(PostNorm):
    family = "bart"
    title = "BART"
    tokenizer_class = "Bart"
    weight_prefix = "model."
    has_token_types = False
    names = LayerNames(
        stack="encoder.layers",
        query="self_attn.q_proj",
        key="self_attn.k_proj",
        value="self_attn.v_proj",
        mix="self_attn.out_proj",
        mix_norm="self_attn_layer_norm",
        up="fc1",
        down="fc2",
        down_norm="final_layer_norm",
    )

    def __init__(self, name: str, config: Config) -> None:
        self._config = config = {**_DEFAULTS, **config}
        as_berts = {
            "num_hidden_layers": config["encoder_layers"],
            "hidden_size": config["d_model"],
            "intermediate_size": config["encoder_ffn_dim"],
            "num_attention_heads": config["encoder_attention_heads"],
            "hidden_act": config["activation_function"],
            "max_position_embeddings": config["max_position_embeddings"],
            "layer_norm_eps": 1e-5,
        }
        super().__init__(name, as_berts)
        if config["decoder_attention_heads"] != self.heads or not config["tie_word_embeddings"]:
            raise NotNativeError(f"{name} has a decoder that is unlike its encoder")
        self.decoder_start = int(config["decoder_start_token_id"])

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        return self._embed_side(ops, weights, "encoder")

    def decode(self, ops: Ops, weights: Weights) -> Rows:
        hidden = self._embed_side(ops, weights, "decoder")
        source = ops.source()
        for index in range(int(self._config["decoder_layers"])):
            hidden = self._decoder_layer(ops, hidden, source, weights, f"decoder.layers.{index}")
        return hidden

    def to_vocabulary(self, weights: Weights) -> Linear:
        words = self._words(weights)
        bias = np.zeros(len(words), np.float32)
        if "final_logits_bias" in weights.names:
            bias = weights.get("final_logits_bias", 1, len(words))[0]
        return Linear("vocabulary", words.T, bias)

    def _decoder_layer(
        self, ops: Ops, hidden: Rows, source: Rows, weights: Weights, at: str
    ) -> Rows:
        inner_width = int(self._config["decoder_ffn_dim"])

        def linear(part: str, inputs: int = self.width, outputs: int = self.width) -> Linear:
            return read_linear(weights, f"{at}.{part}", inputs, outputs)

        def joined(rows: Rows, residual: Rows, norm: str) -> Rows:
            return ops.add_and_norm(rows, residual, self._norm(weights, f"{at}.{norm}"))

        query, key, value = ops.linears(hidden, *(linear(f"self_attn.{x}_proj") for x in "qkv"))
        context = ops.attention(query, key, value, Pattern(key_bias_cancels=True, is_causal=True))
        mixed = ops.linear(context, linear("self_attn.out_proj"))
        hidden = joined(mixed, hidden, "self_attn_layer_norm")

        query = ops.linear(hidden, linear("encoder_attn.q_proj"))
        key, value = ops.linears(source, *(linear(f"encoder_attn.{x}_proj") for x in "kv"))
        context = ops.attention(query, key, value, Pattern(key_bias_cancels=True, is_cross=True))
        mixed = ops.linear(context, linear("encoder_attn.out_proj"))
        hidden = joined(mixed, hidden, "encoder_attn_layer_norm")

        inner = ops.activate(
            ops.linear(hidden, linear("fc1", outputs=inner_width)), self._activation
        )
        return joined(
            ops.linear(inner, linear("fc2", inputs=inner_width)), hidden, "final_layer_norm"
        )

    def _embed_side(self, ops: Ops, weights: Weights, side: str) -> Rows:
        words = self._words(weights)
        if self._config.get("scale_embedding"):
            words = words * np.float32(self.width**0.5)
        rows = self.positions + _UNUSED_POSITIONS
        positions = weights.get(f"{side}.embed_positions.weight", rows, self.width)
        tables = Embeddings(words, positions[_UNUSED_POSITIONS:])
        return ops.embed(tables, self._norm(weights, f"{side}.layernorm_embedding"))

    def _words(self, weights: Weights) -> Array:
        name = next((name for name in _WORDS if name in weights.names), _WORDS[0])
        return weights.get(name, -1, self.width)

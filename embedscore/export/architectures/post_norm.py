"""The encoder of Vaswani et al. (2017), as BERT and its kin have it. Defaults are BERT's."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from embedscore.export.architectures.base import (
    ACTIVATIONS,
    Architecture,
    ClassifierHead,
    Config,
    read_linear,
    read_norm,
    refuse_variants,
)
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Embeddings, Linear, Norm, Ops, Pattern, Rows

# What transformers assumes where config.json is silent.
_DEFAULTS: Config = {
    "num_hidden_layers": 12,
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "hidden_act": "gelu",
    "max_position_embeddings": 512,
    "layer_norm_eps": 1e-12,
}


class LayerNames(NamedTuple):
    """Where a layer's weights are in a checkpoint, below `stack.N`."""

    stack: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    mix: str = "attention.output.dense"
    mix_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    down_norm: str = "output.LayerNorm"


class LayerWeights(NamedTuple):
    query: Linear
    key: Linear
    value: Linear
    mix: Linear
    mix_norm: Norm
    up: Linear
    down: Linear
    down_norm: Norm


class PostNorm(Architecture):
    names: ClassVar[LayerNames] = LayerNames()
    has_token_types = True
    # A classifier's dense layer, its activation and its last product.
    head_names: tuple[str, str, str] = ("pooler.dense", "tanh", "classifier")

    def __init__(self, name: str, config: Config) -> None:
        config = {**_DEFAULTS, **config}
        _refuse_variants(name, config)
        self.layers = int(config["num_hidden_layers"])
        self.width = int(config["hidden_size"])
        self.heads = int(config["num_attention_heads"])
        self._inner_width = int(config["intermediate_size"])
        self._activation = ACTIVATIONS[config["hidden_act"]]
        self._epsilon = float(config["layer_norm_eps"])
        self._position_rows = int(config["max_position_embeddings"])
        self._padding_id = self.padding_id(config)
        unused = 0 if self._padding_id is None else self._padding_id + 1
        self.positions = self._position_rows - unused

    def padding_id(self, config: Config) -> int | None:
        """If there is one, positions start above it and skip this token."""
        return None

    def embed(self, ops: Ops, weights: Weights) -> Rows:
        return self._embed(ops, weights, self.width)

    def layer(
        self, ops: Ops, hidden: Rows, weights: Weights, index: int, only_first: bool = False
    ) -> Rows:
        its = self._layer_weights(weights, index)
        query, key, value = ops.linears(hidden, its.query, its.key, its.value)
        pattern = self.pattern(weights, its)
        context = ops.attention(query, key, value, pattern)
        if only_first:
            context = ops.first(context)
            hidden = ops.first(hidden)
        mix = ops.linear(context, its.mix)
        mixed = ops.add_and_norm(mix, hidden, its.mix_norm)
        up = ops.linear(mixed, its.up)
        down = ops.linear(ops.activate(up, self._activation), its.down)
        return ops.add_and_norm(down, mixed, its.down_norm)

    def pattern(self, weights: Weights, its: LayerWeights) -> Pattern:
        """The key's bias lifts all of a query's scores alike, which softmax ignores."""
        return Pattern(key_bias_cancels=True)

    def head(self, weights: Weights, labels: int) -> ClassifierHead:
        dense, activation, out = self.head_names
        return ClassifierHead(
            read_linear(weights, dense, self.width, self.width),
            activation,
            read_linear(weights, out, self.width, labels),
        )

    def fingerprinted(self) -> Iterator[str]:
        for index in range(self.layers):
            for part in (self.names.query, self.names.value, self.names.mix):
                yield f"{self.names.stack}.{index}.{part}.weight"

    def _embed(self, ops: Ops, weights: Weights, width: int) -> Rows:
        words = weights.get("embeddings.word_embeddings.weight", -1, width)
        positions = weights.get("embeddings.position_embeddings.weight", self._position_rows, width)
        types = None
        if self.has_token_types:
            types = weights.get("embeddings.token_type_embeddings.weight", -1, width)
            if self.folds_token_types:
                positions = positions + types[0]
                types = None
        tables = Embeddings(words, positions, types, self._padding_id)
        return ops.embed(tables, read_norm(weights, "embeddings.LayerNorm", width, self._epsilon))

    def _layer_weights(self, weights: Weights, index: int) -> LayerWeights:
        names = self.names
        at = f"{names.stack}.{index}."

        def linear(part: str, inputs: int = self.width, outputs: int = self.width) -> Linear:
            return read_linear(weights, at + part, inputs, outputs)

        query, key, value = self._attention_weights(weights, at)
        return LayerWeights(
            query,
            key,
            value,
            mix=linear(names.mix),
            mix_norm=self._norm(weights, at + names.mix_norm),
            up=linear(names.up, outputs=self._inner_width),
            down=linear(names.down, inputs=self._inner_width),
            down_norm=self._norm(weights, at + names.down_norm),
        )

    def _attention_weights(self, weights: Weights, at: str) -> list[Linear]:
        parts = self.names.query, self.names.key, self.names.value
        return [read_linear(weights, at + part, self.width, self.width) for part in parts]

    def _norm(self, weights: Weights, name: str) -> Norm:
        return read_norm(weights, name, self.width, self._epsilon)


def _refuse_variants(name: str, config: Config) -> None:
    unsupported = {
        "hidden_act": config["hidden_act"] not in ACTIVATIONS,
        "position_embedding_type": config.get("position_embedding_type", "absolute") != "absolute",
        "is_decoder": config.get("is_decoder"),
        "pruned_heads": config.get("pruned_heads"),
    }
    refuse_variants(name, config, unsupported)

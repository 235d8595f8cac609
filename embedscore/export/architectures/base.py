"""The Architecture seam, and which one a checkpoint has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from embedscore.errors import EmbedScoreError
from embedscore.export.checkpoint.source import Source
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.ops.base import Array, Heads, Linear, Norm, Ops, Rows
from embedscore.support.registry import Registry

Config = Mapping[str, Any]  # a config.json
# transformers' names -> ours
ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
    "tanh": "tanh",
}


class NotNativeError(EmbedScoreError):
    """Our own builder cannot write this model. The message says why, as a clause."""


class ClassifierHead(NamedTuple):
    """From a text's pooled row to its logits."""

    dense: Linear
    activation: str
    out: Linear
    norm: Norm | None = None  # between the two


class Architecture(ABC):
    """What a family computes, said once for every target."""

    family: ClassVar[str]  # config.json's model_type
    title: ClassVar[str]
    tokenizer_class: ClassVar[str]  # transformers' default for it, without "Tokenizer"
    lists_tokens: ClassVar[bool] = False  # whether its tokenizers are `ListedTokenizerFiles`
    weight_prefix: ClassVar[str]  # before each weight's name, in a checkpoint with a head

    layers: int
    width: int
    heads: int
    positions: int  # the most tokens in a text
    usual_window: int | None = None  # where the tokenizer names none, if not `positions`
    has_token_types: bool = False
    decoder_start: int | None = None  # with a decoder, the token that it reads first
    pools_mean: bool = False  # for a classifier, in place of the first token
    # Folding type 0 into the positions saves a step, but then the graph cannot read a text pair.
    folds_token_types: bool = True

    @abstractmethod
    def __init__(self, name: str, config: Config) -> None:
        """Raises NotNativeError for a setting under which the weights compute something else."""

    @property
    def head_sizes(self) -> Heads:
        return Heads(self.heads, self.width // self.heads, self.heads)

    @abstractmethod
    def embed(self, ops: Ops, weights: Weights) -> Rows: ...

    @abstractmethod
    def layer(
        self, ops: Ops, hidden: Rows, weights: Weights, index: int, only_first: bool = False
    ) -> Rows:
        """With `only_first`, the result is as from `ops.first`, and the rest need not be made."""

    def finish(self, ops: Ops, hidden: Rows, weights: Weights) -> Rows:
        """What follows the last layer that is kept."""
        return hidden

    @classmethod
    def has_head(cls) -> bool:
        return cls.head is not Architecture.head

    def head(self, weights: Weights, labels: int) -> ClassifierHead:
        """That of transformers' class for sequence classification, if we know it."""
        raise NotImplementedError

    def decode(self, ops: Ops, weights: Weights) -> Rows:
        """The decoder's last layer, for a family with a `decoder_start`."""
        raise NotImplementedError

    def to_vocabulary(self, weights: Weights) -> Linear:
        """From that layer to a logit for each word."""
        raise NotImplementedError

    def fingerprinted(self) -> Iterable[str]:
        """The matrices by which the catalog knows a model in a folder."""
        return ()


ARCHITECTURES: Registry[type[Architecture]] = Registry("embedscore.export.architectures")
Kind = TypeVar("Kind", bound=type[Architecture])


def register(kind: Kind) -> Kind:
    ARCHITECTURES.add(kind.family, kind)
    return kind


def refuse_variants(name: str, config: Config, is_refused: Mapping[str, object]) -> None:
    for key, refused in is_refused.items():
        if refused:
            raise NotNativeError(f"{name} sets {key} to {config.get(key)!r} in config.json")


def read_linear(
    weights: Weights, name: str, inputs: int, outputs: int, has_bias: bool = True
) -> Linear:
    matrix = weights.get(f"{name}.weight", outputs, inputs).T
    return Linear(name, matrix, _bias(weights, name, outputs, has_bias))


def read_norm(
    weights: Weights, name: str, width: int, epsilon: float, has_bias: bool = True
) -> Norm:
    scale = weights.get(f"{name}.weight", width)
    return Norm(name, scale, _bias(weights, name, width, has_bias), epsilon)


def _bias(weights: Weights, name: str, size: int, is_stored: bool) -> Array:
    return weights.get(f"{name}.bias", size) if is_stored else np.zeros(size, np.float32)


def rotary_speeds(base: float, size: int) -> Array:
    """The angle a position, for each pair of a head's channels."""
    return np.asarray(1 / (base ** (np.arange(0, size, 2) / size)).astype(np.float32))


def rotary_angles(speeds: Array, positions: int) -> Array:
    """In fp32, as transformers has it: far angles are rounded by as much as 5e-4."""
    return np.outer(np.arange(positions, dtype=np.float32), speeds)


def read_architecture(source: Source) -> Architecture:
    config = source.json("config.json", required=True)
    if "AutoModel" in (config.get("auto_map") or {}):
        raise EmbedScoreError(
            f"{source.name} needs code from its own repository (auto_map in config.json), and "
            "embedscore runs none. Choose a model whose architecture is part of transformers."
        )
    family = config.get("model_type") or _guess_family(source, config)
    kind = ARCHITECTURES.get(family)
    if kind is None:
        raise NotNativeError(f"{source.name} has the architecture {family!r}")
    return kind(source.name, config)


def _guess_family(source: Source, config: Config) -> Any:
    """The oldest configs have no model_type. With a WordPiece vocabulary, they are BERT."""
    named = "".join(config.get("architectures") or ["Bert"])
    is_bert = named.startswith("Bert") and "type_vocab_size" in config and source.has("vocab.txt")
    return "bert" if is_bert else None

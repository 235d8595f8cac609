"""The Architecture seam, and which one a checkpoint has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from embedscore.errors import EmbedScoreError
from embedscore.export.ops.base import Ops, Rows
from embedscore.export.source import Source
from embedscore.export.weights import Weights
from embedscore.registry import Registry

Config = Mapping[str, Any]  # a config.json


class NotNativeError(EmbedScoreError):
    """Our own builder cannot write this model. The message says why, as a clause."""


class Architecture(ABC):
    """What a family computes, said once for every target."""

    family: ClassVar[str]  # config.json's model_type
    title: ClassVar[str]
    tokenizer_class: ClassVar[str]  # transformers' default for it, without "Tokenizer"
    weight_prefix: ClassVar[str]  # before each weight's name, in a checkpoint with a head

    layers: int
    width: int
    heads: int
    positions: int  # the most tokens in a text

    @abstractmethod
    def __init__(self, name: str, config: Config) -> None:
        """Raises NotNativeError for a setting under which the weights compute something else."""

    @abstractmethod
    def embed(self, ops: Ops, weights: Weights) -> Rows: ...

    @abstractmethod
    def layer(self, ops: Ops, hidden: Rows, weights: Weights, index: int) -> Rows: ...

    def fingerprinted(self) -> Iterable[str]:
        """The matrices by which the catalog knows a model in a folder."""
        return ()


ARCHITECTURES: Registry[type[Architecture]] = Registry("embedscore.export.architectures")
Kind = TypeVar("Kind", bound=type[Architecture])


def register(kind: Kind) -> Kind:
    ARCHITECTURES.add(kind.family, kind)
    return kind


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

"""A checkpoint's tensors as fp32 arrays, under one spelling of their names."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from embedscore.errors import EmbedScoreError
from embedscore.export.checkpoint import torch_pickle
from embedscore.export.checkpoint.source import Source

_OLD_SUFFIXES = {"gamma": "weight", "beta": "bias"}

Loader = Callable[[], NDArray[Any]]
_ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")
_ADAPTER_WEIGHT = re.compile(r"(^|\.)(lora_\w+|adapters|ia3_l)(\.|$)")


class Weights:
    """Reads one tensor at a time, so that export never holds a whole model."""

    def __init__(self, source: Source, prefix: str = "") -> None:
        """`prefix` is taken off the names that have it."""
        self._source = source
        self._loaders: dict[str, tuple[str, Loader]] = {}
        for file in weight_files(source):
            path = source.path(file)
            index = (
                _index_safetensors if file.endswith("safetensors") else torch_pickle.index_tensors
            )
            try:
                for name, load in index(path).items():
                    self._loaders[_usual_name(name.removeprefix(prefix))] = file, load
            except Exception as error:  # a broken file can fail either parser in any way
                raise source.unreadable(file, error) from error

    @property
    def names(self) -> list[str]:
        return list(self._loaders)

    def get(self, name: str, *shape: int) -> NDArray[np.float32]:
        """The tensor, which must have this shape. A size of -1 matches any."""
        model = self._source.name
        if name not in self._loaders:
            raise EmbedScoreError(
                f"{model} has no weight {name}, which its config.json calls for. "
                "Save the whole encoder again with save_pretrained."
            )
        file, load = self._loaders[name]
        try:
            stored = load()
        except Exception as error:
            raise self._source.unreadable(file, error) from error
        if "float" not in stored.dtype.name or stored.dtype.itemsize < 2:
            raise EmbedScoreError(
                f"The weight {name} of {model} is stored as {stored.dtype}. "
                "Export from the model as it was before quantisation."
            )
        if stored.ndim != len(shape) or any(
            wanted not in (-1, found) for wanted, found in zip(shape, stored.shape, strict=True)
        ):
            raise EmbedScoreError(
                f"The weight {name} of {model} has shape {stored.shape}, and its config.json "
                f"calls for {shape}. Use the config.json that was saved with these weights."
            )
        tensor = stored.astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise EmbedScoreError(
                f"The weight {name} of {model} holds NaN or infinity. Use another checkpoint."
            )
        return tensor


def weight_files(source: Source) -> list[str]:
    for file in ("model.safetensors", "pytorch_model.bin"):
        if source.has(file):
            return [file]
        shards = source.json(f"{file}.index.json").get("weight_map")
        if shards:
            return sorted(set(shards.values()))
    raise EmbedScoreError(
        f"{source.name} has no weights. It needs model.safetensors or pytorch_model.bin, "
        "whole or in shards."
    )


def _index_safetensors(path: Path) -> dict[str, Loader]:
    def load(name: str) -> NDArray[Any]:
        with safe_open(path, framework="numpy") as file:
            return np.asarray(file.get_tensor(name))

    with safe_open(path, framework="numpy") as file:
        return {name: partial(load, name) for name in file.keys()}  # noqa: SIM118


def _usual_name(name: str) -> str:
    stem, dot, last = name.rpartition(".")
    return stem + dot + _OLD_SUFFIXES.get(last, last)


def refuse_adapter(source: Source, weight_names: Iterable[str] = ()) -> None:
    """transformers would apply it, so the base model's scores would not be the reference's."""
    signs = [*filter(source.has, _ADAPTER_FILES), *filter(_ADAPTER_WEIGHT.search, weight_names)]
    if signs:
        raise EmbedScoreError(
            f"{source.name} has an adapter, such as LoRA ({signs[0]}), and embedscore does not "
            "apply one. Merge it with PEFT's merge_and_unload(), and save the result to a new "
            "folder. For the base model's scores, name the base model."
        )

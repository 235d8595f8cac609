"""From a text's token vectors to its sentence vector, as the model's modules prescribe."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from embedscore.bundle import Bundle
from embedscore.errors import EmbedScoreError
from embedscore.kernels.pooling import MODES, pool
from embedscore.store import StaleBundleError

Rows = NDArray[np.float64]

_ACTIVATIONS: dict[str, Callable[[Rows], Rows]] = {
    "identity": lambda rows: rows,
    "tanh": np.tanh,
    "relu": lambda rows: np.maximum(rows, 0.0),
    "sigmoid": lambda rows: 0.5 + 0.5 * np.tanh(0.5 * rows),
}


class SentenceHead:
    def __init__(self, bundle: Bundle) -> None:
        settings = self._settings = bundle.sentence
        if "refusal" in settings:
            kind = StaleBundleError if settings.get("partial") else EmbedScoreError
            raise kind(settings["refusal"])
        self.pooling: list[str] = settings["pooling"]
        self.prompt: str = settings.get("prompt", "")
        self.pools_prompt: bool = settings.get("pool_prompt", True)
        self._tensors = (
            load(bundle.path(settings["file"]).read_bytes()) if "file" in settings else {}
        )

    @property
    def has_dense(self) -> bool:
        return bool(self._tensors)

    def adjust(self, tokenizer: dict[str, Any]) -> dict[str, Any]:
        """The tokenizer's settings, with this model's window and letter case."""
        return tokenizer | {k: v for k in ("window", "lowercase") if (v := self._settings.get(k))}

    def embed(
        self,
        vectors: NDArray[np.float32],
        offsets: NDArray[np.int64],
        pooling: Sequence[str],
        skip: int,
    ) -> Rows:
        """A vector of length 1 for each text."""
        pooled = np.empty((len(pooling), len(offsets) - 1, vectors.shape[1]))
        for mode, out in zip(pooling, pooled, strict=True):
            pool(vectors, offsets, MODES.index(mode), skip, out)
        rows = np.hstack(list(pooled))
        for step in self._settings["steps"]:
            if step["kind"] == "normalize":
                rows = _unit(rows)
            else:
                weight, bias = (self._tensors[f"{step['name']}.{p}"] for p in ("weight", "bias"))
                # einsum stays on this thread, where `@` would start BLAS's pool.
                rows = _ACTIVATIONS[step["activation"]](np.einsum("ti,oi->to", rows, weight) + bias)
        return _unit(rows[:, : self._settings.get("dimensions")])


def _unit(rows: Rows) -> Rows:
    lengths: Rows = np.sqrt(np.square(rows).sum(axis=1, keepdims=True))
    return rows / np.maximum(lengths, 1e-12)

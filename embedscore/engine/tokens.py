"""A text as the encoder sees it: wrapped in its start and end tokens, and cut to the window."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.bundle import Bundle
from embedscore.engine.tokenizers import load_tokenizer

Ids = NDArray[np.int32]


class Tokens(NamedTuple):
    ids: Ids
    full_length: int  # before the cut

    @property
    def truncated(self) -> bool:
        return self.full_length > len(self.ids)


class TextReader:
    def __init__(self, bundle: Bundle, settings: dict[str, Any], window: int) -> None:
        self.window = window
        self.start: int = settings["start"]
        self.end: int = settings["end"]
        self.vocabulary: str = settings["vocabulary"]
        self._keep = slice(2 - window, None) if settings["keep_end"] else slice(window - 2)
        self._tokenize = load_tokenizer(bundle.path(settings["file"]), settings)

    def read(self, text: str) -> Tokens:
        ids = self._tokenize(text)
        return Tokens(np.array([self.start, *ids[self._keep], self.end], np.int32), len(ids) + 2)


def offsets_of(texts: Sequence[Ids]) -> NDArray[np.int64]:
    """Where each text starts when they lie end to end, and then where the last one ends."""
    return np.cumsum([0, *map(len, texts)], dtype=np.int64)

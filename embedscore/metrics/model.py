"""A model made ready for one metric: its bundle, tokenizer and encoder."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore import store
from embedscore.bundle import Bundle, ModelInfo
from embedscore.engine.cores import allowed_cores
from embedscore.engine.encoder import Encoder, Vectors
from embedscore.engine.forks import PerProcess
from embedscore.engine.tokens import TextReader, Tokens, offsets_of
from embedscore.errors import EmbedScoreError
from embedscore.metrics.chunks import Chunk, Chunker
from embedscore.metrics.head import SentenceHead
from embedscore.metrics.memory import Memory
from embedscore.metrics.pairs import Row
from embedscore.metrics.settings import Settings
from embedscore.version import __version__

CHUNK_TOKENS = 4096  # for each core
# Takes a batch's token vectors and offsets, on a worker thread, and gives an array for each text.
Finish = Callable[[Vectors, NDArray[np.int64]], Iterable[NDArray[Any]]]
# If set, it is told how many more rows are done, from any worker thread.
progress: ContextVar[Callable[[float], object] | None] = ContextVar("progress", default=None)


class Model:
    """Holds nothing of any one call, so threads share it. Pickles as its settings."""

    def __init__(
        self, place: str | Path, bundle: Bundle, metric: str, layer: int, settings: Settings
    ) -> None:
        self.info = bundle.model
        self.layer = layer
        self._place, self._metric, self._settings = place, metric, settings
        tokenizer = bundle.tokenizers[metric]
        self.head: SentenceHead | None = None
        if metric == "semscore":
            self.head = SentenceHead(bundle)
            tokenizer = self.head.adjust(tokenizer)
        self.graph = bundle.graph(layer, settings.dtype)
        self._calibration = {"calibration": bundle.checksum[:12]} if bundle.errors else {}
        self._memory = PerProcess(partial(Memory, int(settings.cache_mb or 0) * 10**6))
        window = int(settings.max_length or min(tokenizer["window"], self.info.positions))
        self.reader = TextReader(bundle, tokenizer, window)
        self.encoder = Encoder(bundle, self.graph, int(settings.threads or allowed_cores()))
        bundle.warn_if_inexact(metric)

    def chunks(self, rows: Sequence[Row], read: Callable[[str], Tokens | None]) -> Chunker:
        budget = CHUNK_TOKENS * max(2, self.encoder.threads)
        return Chunker(rows, read, budget, refuse_long=self._settings.overflow == "error")

    def embed(self, chunk: Chunk, finish: Finish, variant: str = "") -> dict[int, NDArray[Any]]:
        """What `finish` makes of each of the chunk's texts. `variant` tells finishes apart."""
        memory, report = self._memory.get(), progress.get()
        keys = [variant.encode() + b":" + ids.tobytes() for ids in chunk.texts]
        found = {i: kept for i, key in enumerate(keys) if (kept := memory.get(key)) is not None}
        missing = [index for index in range(len(keys)) if index not in found]
        texts = [chunk.texts[index] for index in missing]
        total = sum(map(len, texts))

        def keep(batch: list[int], vectors: Vectors) -> None:
            results = finish(vectors, offsets_of([texts[index] for index in batch]))
            found.update(zip((missing[index] for index in batch), results, strict=True))
            if report:
                report(chunk.rows * len(vectors) / total)

        self.encoder.encode(texts, keep)
        if report and not texts:
            report(chunk.rows)
        for index in {reference for _, _, reference in chunk.pairs}:
            memory.put(keys[index], found[index])
        return found

    def signature(self, **of_metric: object) -> str:
        fields = {
            "metric": self._metric,
            "model": self.info.catalog_name or self.info.name,
            "revision": self.info.revision[:12],
            "layer": self.layer,
            **of_metric,
            "dtype": self.graph.dtype,
            **self._calibration,
            "provider": "cpu",
            "window": self.reader.window,
            "overflow": self._settings.overflow,
            "version": __version__,
        }
        return "|".join(
            f"{key}:{'_'.join(str(value).replace('|', ' ').split())}"
            for key, value in fields.items()
        )

    def not_finite(self) -> EmbedScoreError:
        return EmbedScoreError(
            f"{self.info.name} gave NaN or infinity at layer {self.layer}, so there is no score. "
            "Its weights overflow on these texts: use another checkpoint."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self._settings
        if isinstance(self._place, str):  # another machine's "main" may be another commit
            settings = replace(settings, revision=self.info.revision)
        return _restore, (self._place, self._metric, self.layer, settings, self.info.revision)


def open_model(
    place: str | Path, metric: str, settings: Settings, choose_layer: Callable[[ModelInfo], int]
) -> Model:
    """`choose_layer` may refuse the model, and is asked before any weights are downloaded."""

    def check(info: ModelInfo) -> int:
        if settings.max_length and settings.max_length > info.positions:
            raise EmbedScoreError(
                f"max_length is {settings.max_length}, and {info.name} has positions for only "
                f"{info.positions} tokens. Choose {info.positions} or less."
            )
        layer = choose_layer(info)
        info.check_layer(layer)
        return layer

    def load(bundle: Bundle) -> Model:
        return Model(place, bundle, metric, check(bundle.model), settings)

    return store.load_model(place, settings.revision, settings.stored_dtype, check, load)


# A process pool unpickles the scorer with every task, and must not load it each time.
@lru_cache(maxsize=2)
def _restore(
    place: str | Path, metric: str, layer: int, settings: Settings, revision: str
) -> Model:
    if isinstance(place, Path) and not place.is_dir():
        raise EmbedScoreError(
            f"A pickled scorer needs the model in {place}, which is missing. Copy it there."
        )
    model = open_model(place, metric, settings, lambda _: layer)
    if model.info.revision != revision:
        raise EmbedScoreError(
            f"The model in {place} has changed since this scorer was pickled. Create it again."
        )
    return model

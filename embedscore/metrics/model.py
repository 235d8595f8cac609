"""A model made ready for one metric: its bundle, tokenizer and encoder."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore import store
from embedscore.bundle import Bundle, ModelInfo
from embedscore.engine.cores import allowed_cores
from embedscore.engine.devices import CPU, Device, choose_device, warn_once
from embedscore.engine.encoder import Encoder, Vectors
from embedscore.engine.forks import PerProcess
from embedscore.engine.gpu import TOKEN_BUDGET as GPU_TOKENS
from embedscore.engine.gpu import Placement
from embedscore.engine.tokens import TextReader, Tokens, Window, offsets_of
from embedscore.engine.workers import run_all
from embedscore.errors import EmbedScoreError
from embedscore.metrics.chunks import Chunk, Chunker
from embedscore.metrics.head import SentenceHead
from embedscore.metrics.memory import Memory
from embedscore.metrics.pairs import Row
from embedscore.metrics.settings import Settings
from embedscore.version import __version__

CHUNK_TOKENS = 4096  # for each core
Array = NDArray[Any]
# If set, it is told how many more rows are done, from any worker thread.
progress: ContextVar[Callable[[float], object] | None] = ContextVar("progress", default=None)


class Recipe(NamedTuple):
    """What a metric makes of a text's token vectors."""

    # Takes a batch's vectors and offsets, on a worker thread, and gives an array for each window.
    finish: Callable[[Vectors, NDArray[np.int64]], Iterable[Array]]
    # Takes the arrays of one text's several windows.
    join: Callable[[list[Array], list[Window]], Array]
    name: str = ""  # tells recipes apart in the cache
    prompt: int = 0  # tokens to repeat in each window


class Model:
    """Holds nothing of any one call, so threads share it. Pickles as its settings."""

    def __init__(
        self,
        place: str | Path,
        bundle: Bundle,
        metric: str,
        layer: int,
        settings: Settings,
        device: Device,
    ) -> None:
        self.bundle, self.info = bundle, bundle.model
        self.layer, self.settings = layer, settings
        self._place, self._metric = place, metric
        tokenizer = bundle.tokenizers[metric]
        if settings.tokenizer == "fast":
            tokenizer = bundle.tokenizers["semscore"]
        self.head: SentenceHead | None = None
        if metric == "semscore":
            self.head = SentenceHead(bundle)
            tokenizer = self.head.adjust(tokenizer)
        self.tokenizer = tokenizer
        self.graph = bundle.graph(layer, settings.dtype, device.provider)
        self._calibration = {"calibration": bundle.checksum[:12]} if bundle.errors else {}
        self._memory = PerProcess(partial(Memory, int(settings.cache_mb or 0) * 10**6))
        window = int(settings.max_length or min(tokenizer["window"], self.info.positions))
        self.reader = TextReader(bundle, tokenizer, window, whole=settings.overflow == "window")
        placement = Placement(device)
        if device != CPU:
            engines, is_auto = store.cache_folder() / "tensorrt", settings.device == "auto"
            placement = Placement(device, window, settings.gpu_memory_mb, engines, is_auto)
        threads = int(settings.threads or allowed_cores())
        self.encoder = Encoder(bundle, self.graph, threads, placement)
        bundle.warn_if_inexact(metric)

    def with_overflow(self, overflow: str) -> "Model":
        """The same loaded model, under another rule for long texts."""
        twin = object.__new__(Model)  # `copy` would go through __reduce__, and its cache
        vars(twin).update(vars(self))
        twin.settings = replace(self.settings, overflow=overflow)
        whole = overflow == "window"
        twin.reader = TextReader(self.bundle, self.tokenizer, self.reader.window, whole=whole)
        return twin

    def each_chunk(
        self,
        rows: Sequence[Row],
        read: Callable[[str], Tokens | None],
        work: Callable[[Chunk], None],
    ) -> Chunker:
        """Call `work` on each chunk, perhaps from several threads, and return the rows' flags."""
        budget, lanes = CHUNK_TOKENS * max(2, self.encoder.threads), 1
        if self.encoder.is_bucketed:  # while the GPU has one chunk, the host reads and matches
            budget, lanes = GPU_TOKENS, 3
        chunks = Chunker(rows, read, budget, self.settings.overflow)
        run_all(work, chunks, min(lanes, len(rows)))
        return chunks

    def embed(self, chunk: Chunk, recipe: Recipe) -> dict[int, Array]:
        """What the recipe makes of each of the chunk's texts."""
        memory, report = self._memory.get(), progress.get()
        keys = [recipe.name.encode() + b":" + ids.tobytes() for ids in chunk.texts]
        found = {i: kept for i, key in enumerate(keys) if (kept := memory.get(key)) is not None}
        windows = {
            index: self.reader.windows(ids, recipe.prompt)
            for index, ids in enumerate(chunk.texts)
            if index not in found
        }
        texts = [window.ids for group in windows.values() for window in group]
        total = sum(map(len, texts))
        finished: dict[int, Array] = {}

        def keep(batch: list[int], vectors: Vectors) -> None:
            results = recipe.finish(vectors, offsets_of([texts[index] for index in batch]))
            finished.update(zip(batch, results, strict=True))
            if report:
                report(chunk.rows * len(vectors) / total)

        self.encoder.encode(texts, keep)
        if report and not texts:
            report(chunk.rows)
        in_order = (finished.pop(index) for index in range(len(texts)))
        for index, group in windows.items():
            parts = list(islice(in_order, len(group)))
            found[index] = parts[0] if len(parts) == 1 else recipe.join(parts, group)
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
            **({"tokenizer": "fast"} if self.settings.tokenizer == "fast" else {}),
            "dtype": self.graph.dtype,
            **self._calibration,
            "provider": self.encoder.provider,
            "window": self.reader.window,
            "overflow": self.settings.overflow,
            "version": __version__,
        }
        return "|".join(
            f"{key}:{'_'.join(str(value).replace('|', ' ').split())}"
            for key, value in fields.items()
        )

    def not_finite(self) -> EmbedScoreError:
        fix = "set dtype to 'fp32'" if self.graph.dtype == "fp16" else "use another checkpoint"
        return EmbedScoreError(
            f"{self.info.name} gave NaN or infinity at layer {self.layer}, so there is no score. "
            f"Its weights overflow on these texts: {fix}."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self.settings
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
        chosen = device
        if settings.device == "auto" and device != CPU and not bundle.runs_on_gpu:
            chosen = CPU
            if bundle.graphs[0].dtype != "int8":
                warn_once(
                    f"Scoring on the CPU, as {bundle.folder} was made for one. For the GPU, export "
                    "it again with --device cuda."
                )
        return Model(place, bundle, metric, check(bundle.model), settings, chosen)

    device = CPU if settings.dtype == "int8" else choose_device(settings.device)
    variant = settings.variant(device.provider)
    return store.load_model(place, settings.revision, variant, check, load)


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

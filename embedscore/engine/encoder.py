"""A chunk's texts -> their vectors: from the cache, or in windows and batches from a back end."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Backend, Floats, Held
from embedscore.backends.head import Pooling
from embedscore.engine.batching import in_batches
from embedscore.engine.cache import Cache
from embedscore.engine.chunks import Chunk
from embedscore.parallel.forks import PerProcess
from embedscore.text.packed import Indices, Packed
from embedscore.text.reader import TextReader


class TokenVectors:
    """Those of a chunk's texts, which are named by their indices."""

    def __init__(self, backend: Backend[Any], texts: Sequence[Any]) -> None:
        self._backend = backend
        self._texts = texts

    def match(self, pairs: Indices, weights: Sequence[Floats]) -> Floats:
        """For each pair, each side's weighted sum of its tokens' best cosines."""
        return self._backend.match(self._texts, weights, pairs)

    def cosines(self, left: int, right: int) -> Iterator[NDArray[np.float32]]:
        """Of each token on the left with each on the right, in blocks of rows."""
        return self._backend.cosines(self._texts[left], self._texts[right])


class Encoder(Generic[Held]):
    """Holds nothing of any one call, so threads share it."""

    def __init__(self, backend: Backend[Held], reader: TextReader, cache_bytes: int) -> None:
        self._backend = backend
        self._reader = reader
        self._cache = PerProcess(partial(Cache[Held], cache_bytes, backend.detach))

    def token_vectors(self, chunk: Chunk) -> TokenVectors:
        backend = self._backend
        return TokenVectors(backend, self._embed(chunk, backend.encode, backend.stitch))

    def similarities(self, chunk: Chunk, pooling: Pooling) -> Floats:
        """The cosine of the sentence vectors of each of the chunk's pairs."""
        backend = self._backend
        pool = partial(backend.pool, pooling=pooling)
        kind = f"{pooling.label} {pooling.prompt} {pooling.skip}"  # scorers may share a model
        vectors = self._embed(chunk, pool, backend.blend, kind, pooling.prompt)
        return backend.similarities(vectors, chunk.pairs)

    def _embed(
        self,
        chunk: Chunk,
        encode: Callable[[Packed], Sequence[Held]],
        join: Callable[[Sequence[Held], Sequence[slice]], Held],
        kind: str = "",  # tells the cache's entries for one text apart
        prompt: int = 0,
    ) -> list[Held]:
        cache = self._cache.get()
        texts = chunk.texts
        keys = [f"{kind}:".encode() + texts.key(index) for index in range(len(texts))]
        carried = chunk.carry.copy()
        cached = enumerate(carried[key] if key in carried else cache.get(key) for key in keys)
        found = {index: vectors for index, vectors in cached if vectors is not None}
        missing = [index for index in range(len(texts)) if index not in found]

        if texts.lengths.max(initial=0) <= self._reader.window:
            encoded = in_batches(self._backend, texts.take(missing), encode, chunk.share)
            found.update(zip(missing, encoded, strict=True))
        else:
            groups = [self._reader.windows(texts[index], prompt) for index in missing]
            windows = Packed.of([window.ids for group in groups for window in group])
            in_order = iter(in_batches(self._backend, windows, encode, chunk.share))
            for index, group in zip(missing, groups, strict=True):
                parts = list(islice(in_order, len(group)))
                owned = [window.own for window in group]
                found[index] = parts[0] if len(parts) == 1 else join(parts, owned)

        for index in chunk.references:
            cache.put(keys[index], found[index])
        chunk.carry.clear()
        chunk.carry.update({keys[index]: found[index] for index in chunk.carried})
        return [found[index] for index in range(len(texts))]

"""A bundle's layers, in our kernel and in ONNX Runtime."""

from dataclasses import replace

import numpy as np
import pytest

from embedscore.backends.cpu.backend import open_kernel
from embedscore.backends.cpu.session import Session
from embedscore.kernels.encoder.targets import host
from embedscore.text.packed import Packed

needs_the_kernel = pytest.mark.skipif(not host.available(), reason="needs AVX2 or ARM's sdot")
needs_int16 = pytest.mark.skipif(not host.fastest(16), reason="needs AVX2")
both_dtypes = pytest.mark.parametrize("dtype", ["int8", pytest.param("int16", marks=needs_int16)])
LENGTHS = [1, 2, 15, 16, 17, 31, 32, 33, 7, 160, 3, 97]  # about each edge of a vector and a block


def texts(lengths=LENGTHS):
    chance = np.random.default_rng(0)
    return Packed.of([chance.integers(5, 40, length).astype(np.int32) for length in lengths])


def in_kernel(bundle, *layers, threads=1, dtype=None):
    graphs = [replace(bundle.graph(layer), dtype=dtype or bundle.own_dtype) for layer in layers]
    return open_kernel(bundle, graphs, threads)


def by_runtime(bundle, layer, batch):
    return Session(bundle, bundle.graph(layer).file, 1).run_batch(batch)[0]

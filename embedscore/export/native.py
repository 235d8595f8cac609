"""A checkpoint of a family that we know, written as ONNX node by node."""

from pathlib import Path

import numpy as np
import xxhash

from embedscore.bundle.records import Tokenizers
from embedscore.export.calibrate import calibrate
from embedscore.export.families import read_architecture
from embedscore.export.graph import EncoderGraph
from embedscore.export.int8 import Int8Products
from embedscore.export.padded import PaddedGraph
from embedscore.export.products import Products
from embedscore.export.route import Describe, Route
from embedscore.export.source import Source
from embedscore.export.tokenizer import check_native, write_tokenizers
from embedscore.export.trial import check_runs, check_scores, measure_deviations
from embedscore.export.weights import Weights


class Native(Route):
    has_one_layer = False

    def __init__(self, source: Source, variant: str) -> None:
        super().__init__(source, variant)
        self._architecture = architecture = read_architecture(source)
        self.family = architecture.family
        self.layers = architecture.layers
        self.width = architecture.width
        self.positions = architecture.positions
        check_native(source, self.family)

    def fingerprint(self) -> str:
        """The signs of the weights, which survive saving in half precision."""
        state, names, weights = xxhash.xxh3_64(), self._architecture.names, Weights(self.source)
        for layer in range(self.layers):
            for part in (names.query, names.value, names.mix):
                matrix = weights.get(f"{names.stack}.{layer}.{part}.weight", -1, -1)
                state.update(np.packbits(np.signbit(matrix)).tobytes())
        return state.hexdigest()

    def write_tokenizers(self, folder: Path) -> Tokenizers:
        return write_tokenizers(folder, self.source, self.family, self.positions)

    def graph_count(self, depth: int) -> int:
        """int8 follows fp32, and a GPU gets two graphs a layer."""
        return (depth + 1) * (1 if self.variant == "fp32" else 2)

    def write_graphs(self, folder: Path, depth: int, describe: Describe) -> None:
        shape, weights, kept = self._architecture, Weights(self.source), set(folder.iterdir())
        if self.variant not in ("fp32", "int8"):
            check_runs(describe(PaddedGraph(folder, shape, weights, self.dtype).write(depth), {}))
            return
        exact = Products()
        builder = EncoderGraph(folder, shape, weights, exact)
        check_runs(bundle := describe(builder.write(depth), {}))
        if self.dtype == "int8":
            calibration, expected = calibrate(bundle, builder.graph, exact), check_scores(bundle)
            for path in set(folder.iterdir()) - kept:
                path.unlink()
            builder = EncoderGraph(folder, shape, weights, Int8Products(calibration))
            check_runs(bundle := describe(builder.write(depth), {}))
            describe(bundle.graphs, measure_deviations(bundle, expected))

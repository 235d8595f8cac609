"""A checkpoint of a family that we know, written as ONNX node by node."""

from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from embedscore.bundle.folder import Bundle
from embedscore.bundle.records import PairTemplate, Tokenizers
from embedscore.export.architectures.base import NotNativeError, read_architecture
from embedscore.export.builder import Builder
from embedscore.export.calibrate import calibrate
from embedscore.export.graph import write_encoder
from embedscore.export.listed_tokenizer import ListedTokenizerFiles
from embedscore.export.ops.base import Ops
from embedscore.export.ops.cpu import CpuOps
from embedscore.export.ops.cuda import CudaOps
from embedscore.export.ops.int8 import Int8Ops
from embedscore.export.ops.tensorrt import TensorRtOps
from embedscore.export.pair_template import read_template
from embedscore.export.route import Describe, Route
from embedscore.export.source import Source
from embedscore.export.tokenizer import TokenizerFiles
from embedscore.export.trial import check_runs, check_scores, measure_deviations
from embedscore.export.weights import Weights


class Native(Route):
    has_one_layer = False

    def __init__(self, source: Source, variant: str, labels: int = 0) -> None:
        """With `labels`, the checkpoint's classifier is written too."""
        super().__init__(source, variant)
        self._labels = labels
        self._architecture = architecture = read_architecture(source)
        self._tokenizer = TokenizerFiles(source, architecture.tokenizer_class)
        if architecture.lists_tokens or self._tokenizer.stem == "BleurtSP":
            self._tokenizer = ListedTokenizerFiles(source, architecture.tokenizer_class)
        elif self._tokenizer.kind == "pieces":
            if not self._tokenizer.only_fast:
                raise NotNativeError(f"{source.name} uses DeBERTa's tokenizer")
            self._tokenizer.kind = "fast"
        self.family = architecture.family
        self.layers = architecture.layers
        self.width = architecture.width
        self.positions = architecture.positions

    @cached_property
    def _weights(self) -> Weights:
        return Weights(self.source, self._architecture.weight_prefix)

    def fingerprint(self) -> str:
        """The signs of some weights, which survive saving in half precision."""
        state = xxhash.xxh3_64()
        for name in self._architecture.fingerprinted():
            state.update(np.packbits(np.signbit(self._weights.get(name, -1, -1))).tobytes())
        return state.hexdigest()

    def write_tokenizers(self, folder: Path) -> Tokenizers:
        return self._tokenizer.write(folder, self.positions, self._architecture.usual_window)

    def pair_template(self, folder: Path, tokenizers: Tokenizers) -> PairTemplate | None:
        if not self._labels:
            return None
        template = read_template(self._tokenizer, folder, tokenizers)
        has_types = template.has_token_types and self._architecture.has_token_types
        self._architecture.folds_token_types = not has_types
        return template._replace(has_token_types=has_types)

    def graph_count(self, depth: int) -> int:
        """int8 follows fp32, and a GPU gets two graphs a layer."""
        return (depth + 1 + bool(self._labels)) * (1 if self.variant == "fp32" else 2)

    def write_graphs(self, folder: Path, depth: int, describe: Describe) -> None:
        def write(*targets: Ops) -> Bundle:
            graphs = write_encoder(self._architecture, self._weights, targets, depth, self._labels)
            bundle = describe(graphs, {})
            check_runs(bundle)
            return bundle

        sizes = self.width, self._architecture.heads
        if self.variant not in ("fp32", "int8"):
            graph = Builder(folder)
            write(CudaOps(graph, self.dtype, *sizes), TensorRtOps(graph, self.dtype, *sizes))
            return
        kept = set(folder.iterdir())
        exact = CpuOps(Builder(folder), "fp32", *sizes)
        bundle = write(exact)
        if self.dtype == "int8":
            calibration = calibrate(bundle, exact)
            expected = check_scores(bundle)
            for path in set(folder.iterdir()) - kept:
                path.unlink()
            bundle = write(Int8Ops(Builder(folder), *sizes, calibration))
            describe(bundle.all_graphs, measure_deviations(bundle, expected))

"""The versioned folder that `export` writes and `engine` reads. See docs/formats.md."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import xxhash

from embedscore.errors import EmbedScoreError
from embedscore.version import __version__

FORMAT = "embedscore-bundle"
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
PRODUCT_GRAPH = "product.onnx"
# The mean and the largest difference from fp32 that pass without a warning.
ERROR_BOUNDS = {"bertscore": (1.5e-3, 1e-2), "semscore": (3e-3, 2e-2)}


class MissingGraphError(EmbedScoreError):
    """A bundle has no graph for the layer, dtype or device that was asked for."""


class DamagedBundleError(EmbedScoreError):
    """A bundle's files are not the ones that export wrote."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(folder, cause)

    def __str__(self) -> str:
        folder, cause = self.args
        return f"The bundle {folder} is damaged: {cause}. Copy it or export it again."


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """The checkpoint that a bundle came from."""

    name: str
    revision: str
    family: str
    layers: int
    width: int
    positions: int  # the most tokens that the position table can serve
    catalog_name: str | None  # the entry for its tuned layer and baselines

    def check_layer(self, layer: int) -> None:
        if layer > self.layers:
            raise EmbedScoreError(
                f"{self.name} has no layer {layer}. "
                f"Choose one from 0 (the embeddings) to {self.layers}."
            )


@dataclass(frozen=True, slots=True)
class Graph:
    """An ONNX graph from token ids to one layer's vectors."""

    file: str
    layer: int
    dtype: str
    weights: list[str]
    target: str = "cpu"  # or "cuda" or "tensorrt"; "any" for a graph traced from PyTorch


@dataclass(frozen=True, slots=True, eq=False)
class Bundle:
    """A bundle whose manifest has been read. Its other files are checked as they are asked for."""

    folder: Path
    checksum: str
    model: ModelInfo
    graphs: list[Graph]
    tokenizers: dict[str, dict[str, Any]]  # by metric
    sentence: dict[str, Any]
    errors: dict[str, dict[str, Any]]  # by metric, against fp32; empty for fp32 itself
    files: dict[str, dict[str, Any]]

    @property
    def runs_on_gpu(self) -> bool:
        return self.graphs[0].target != "cpu"

    def graph(self, layer: int, dtype: str = "auto", provider: str = "cpu") -> Graph:
        self.model.check_layer(layer)
        name, first, last = self.model.name, self.graphs[0], self.graphs[-1]
        if dtype not in ("auto", first.dtype):
            raise MissingGraphError(
                f"The bundle {self.folder} is in {first.dtype}, not {dtype}. Leave dtype "
                f"unset, or export {name} again with --dtype {dtype}."
            )
        if provider != "cpu" and not self.runs_on_gpu:
            raise MissingGraphError(
                f"The bundle {self.folder} was made for CPUs. Set device to 'cpu', or export "
                f"{name} again with --device {provider}."
            )
        graphs = [graph for graph in self.graphs if graph.layer == layer]
        if not graphs:
            has = "has only" if first.target == "any" else "ends at"
            raise MissingGraphError(
                f"The bundle {self.folder} {has} layer {last.layer}, and layer {layer} is "
                f"needed. Export {name} again with --layer {layer}."
            )
        return next((graph for graph in graphs if graph.target == provider), graphs[0])

    def warn_if_inexact(self, metric: str) -> None:
        found, (mean, most) = self.errors.get(metric), ERROR_BOUNDS[metric]
        if found and not (found["mean"] <= mean and found["max"] <= most):
            warnings.warn(
                f"In {self.graphs[0].dtype}, {self.model.name} moved {metric} by "
                f"{found['mean']:.1e} on average and {found['max']:.1e} at most on the export's "
                f"check texts. The bounds are {mean:.1e} and {most:.1e}. fp32 is exact.",
                stacklevel=1,
            )

    def path(self, name: str) -> Path:
        """A file of the bundle, after checking that it holds what export wrote."""
        path = self.folder / name
        try:
            if _describe_file(path) != self.files[name]:
                raise DamagedBundleError(self.folder, f"{name} does not match its checksum")
        except FileNotFoundError as error:
            raise DamagedBundleError(self.folder, f"{name} is missing") from error
        except OSError as error:
            raise EmbedScoreError(f"Cannot read {path}: {error.strerror}.") from error
        return path

    def check_unchanged(self) -> None:
        """Refuse to go on if another export has replaced the folder since it was opened."""
        if open_bundle(self.folder).checksum != self.checksum:
            raise EmbedScoreError(
                f"The bundle {self.folder} was replaced while in use. Create the scorer again."
            )


def is_bundle(folder: Path) -> bool:
    """Whether export wrote this folder, even if it has since been damaged."""
    try:
        return (folder / PRODUCT_GRAPH).exists() or FORMAT.encode() in (
            folder / MANIFEST
        ).read_bytes()
    except OSError:
        return False


def open_bundle(folder: Path) -> Bundle:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        found = manifest["format_version"]
        if found > FORMAT_VERSION:
            raise EmbedScoreError(
                f"The bundle {folder} has format version {found}, and embedscore {__version__} "
                f"reads up to version {FORMAT_VERSION}. Upgrade embedscore, or export the model "
                "again with this release."
            )
        checksum = manifest.pop("checksum")
        if checksum != digest(manifest):
            raise DamagedBundleError(folder, f"{MANIFEST} does not match its checksum")
        return Bundle(
            folder,
            checksum,
            ModelInfo(**manifest["model"]),
            [Graph(**graph) for graph in manifest["graphs"]],
            manifest["tokenizers"],
            manifest["sentence"],
            manifest["errors"],
            manifest["files"],
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedBundleError(folder, f"{MANIFEST} cannot be read ({error})") from error


def write_manifest(
    folder: Path,
    model: ModelInfo,
    graphs: Iterable[Graph],
    tokenizers: dict[str, dict[str, Any]],
    sentence: dict[str, Any],
    errors: dict[str, dict[str, Any]],
) -> Bundle:
    """Describe the files already in `folder`."""
    (folder / MANIFEST).unlink(missing_ok=True)
    entries = [asdict(graph) for graph in graphs]
    fits_version_1 = all(entry["target"] == "cpu" for entry in entries)
    if fits_version_1:  # then every release opens it
        for entry in entries:
            del entry["target"]
    manifest = {
        "format": FORMAT,
        "format_version": 1 if fits_version_1 else FORMAT_VERSION,
        "written_by": __version__,
        "model": asdict(model),
        "graphs": entries,
        "tokenizers": tokenizers,
        "sentence": sentence,
        "errors": errors,
        "files": {path.name: _describe_file(path) for path in sorted(folder.iterdir())},
    }
    manifest["checksum"] = digest(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="ascii")
    return open_bundle(folder)


def digest(value: Any) -> str:
    """A checksum of JSON data that ignores its layout."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    state = xxhash.xxh3_64()
    buffer = memoryview(bytearray(1 << 20))
    with path.open("rb", buffering=0) as stream:
        while size := stream.readinto(buffer):
            state.update(buffer[:size])
    return state.hexdigest()


def _describe_file(path: Path) -> dict[str, Any]:
    return {"bytes": path.stat().st_size, "xxh3": file_digest(path)}

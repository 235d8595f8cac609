"""A manifest's JSON, in every released version."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from embedscore.bundle.checksums import describe_file, digest
from embedscore.bundle.records import (
    Contents,
    Deviation,
    FileEntry,
    Graph,
    ModelInfo,
    Tokenizers,
    TokenizerSpec,
    Use,
)
from embedscore.errors import EmbedScoreError
from embedscore.version import __version__

FORMAT = "embedscore-bundle"
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
# The format names each use after the first metric that made it.
_KEYS = {Use.TOKENS: "bertscore", Use.SENTENCES: "semscore"}
# This is stored, so rewording it would change the revision of the folders that it applies to.
HEAD_REFUSAL = (
    "{model} has {part}, which SemScore cannot follow. Choose a model made of a Transformer, a "
    "Pooling, and any Dense and Normalize modules."
)


class DamagedBundleError(EmbedScoreError):
    """A bundle's files are not the ones that export wrote."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(folder, cause)

    def __str__(self) -> str:
        folder, cause = self.args
        return f"The bundle {folder} is damaged: {cause}. Copy it or export it again."


class Manifest(NamedTuple):
    contents: Contents
    files: dict[str, FileEntry]
    checksum: str


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        found = stored["format_version"]
        if found > FORMAT_VERSION:
            raise EmbedScoreError(
                f"The bundle {folder} has format version {found}, and embedscore {__version__} "
                f"reads up to version {FORMAT_VERSION}. Upgrade embedscore, or export the model "
                "again with this release."
            )
        checksum = stored.pop("checksum")
        if checksum != digest(stored):
            raise DamagedBundleError(folder, f"{MANIFEST} does not match its checksum")
        tokenizers = {use: stored["tokenizers"][key] for use, key in _KEYS.items()}
        errors = stored["errors"]
        contents = Contents(
            model=ModelInfo(**stored["model"]),
            graphs=[Graph(**graph) for graph in stored["graphs"]],
            tokenizers=Tokenizers(slow=tokenizers[Use.TOKENS], fast=tokenizers[Use.SENTENCES]),
            head=stored["sentence"],
            deviations={use: Deviation(**errors[k]) for use, k in _KEYS.items() if k in errors},
        )
        return Manifest(contents, stored["files"], checksum)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedBundleError(folder, f"{MANIFEST} cannot be read ({error})") from error


def write_manifest(folder: Path, contents: Contents) -> None:
    """Describe the files already in `folder`."""
    (folder / MANIFEST).unlink(missing_ok=True)
    graphs = [asdict(graph) for graph in contents.graphs]
    fits_version_1 = all(graph["target"] == "cpu" for graph in graphs)
    if fits_version_1:  # then every release opens it
        for graph in graphs:
            del graph["target"]
    stored = {
        "format": FORMAT,
        "format_version": 1 if fits_version_1 else FORMAT_VERSION,
        "written_by": __version__,
        "model": asdict(contents.model),
        "graphs": graphs,
        "tokenizers": stored_tokenizers(contents.tokenizers),
        "sentence": contents.head,
        "errors": {_KEYS[use]: found._asdict() for use, found in contents.deviations.items()},
        "files": {path.name: describe_file(path) for path in sorted(folder.iterdir())},
    }
    stored["checksum"] = digest(stored)
    (folder / MANIFEST).write_text(json.dumps(stored, indent=1) + "\n", encoding="ascii")


def stored_tokenizers(tokenizers: Tokenizers) -> dict[str, TokenizerSpec]:
    return {key: tokenizers.usual_for(use) for use, key in _KEYS.items()}

"""The files of a model that lies in a folder."""

import re
from contextlib import suppress
from pathlib import Path

from embedscore.bundles.bundle import Bundle, is_bundle
from embedscore.bundles.manifest import MANIFEST
from embedscore.support.checksums import digest

_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")
_MODEL_NAMES = re.compile(
    r"config|^(modules|tokenizer|vocab|merges)\.|tokens|\.(model|safetensors|bin)"
)


def model_files(folder: Path) -> list[Path]:
    """What a bundle or a checkpoint is read from. Results may lie beside them."""
    if is_bundle(folder):
        return [folder / name for name in (MANIFEST, *Bundle(folder).files)]
    return [path for path in _checkpoint_files(folder) if _MODEL_NAMES.search(path.name)]


def _checkpoint_files(folder: Path) -> list[Path]:
    paths = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return [path for path in paths if path.suffix in _MODEL_FILES]


def folder_state(folder: Path) -> str:
    """Changes whenever a checkpoint's files do."""
    state = []
    for path in _checkpoint_files(folder):
        with suppress(OSError):  # a dangling link
            stat = path.stat()
            state.append([str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
    # A cache may hold a bundle that ignores this folder's adapter. It must not be found.
    has_adapter = any(Path(str(name)).name.startswith("adapter_") for name, *_ in state)
    return digest([state] if has_adapter else state)

"""Exports a model into the cache, or into a folder that the user has named."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from embedscore.bundles import cache
from embedscore.bundles.bundle import Bundle, is_bundle
from embedscore.bundles.cache import BundleKind
from embedscore.bundles.contents import ModelInfo, Use
from embedscore.bundles.manifest import DamagedBundleError
from embedscore.errors import EmbedScoreError
from embedscore.kernels.encoder.auto_dtype import would_gain_by_int16
from embedscore.support.atomic import atomic_text, locked, scratch_folders

if TYPE_CHECKING:
    from embedscore.export.bundle_writer import BundleWriter
    from embedscore.export.checkpoint.source import Source

T = TypeVar("T")


def export_to_cache(
    place: str | Path,
    revision: str | None,
    kind: BundleKind,
    check: Callable[[ModelInfo], int],
    load: Callable[[Bundle], T],
    version: str | None,
) -> T:
    """`check` gives the layer that is needed, and may refuse the model before any download."""
    start = _bundle_writer()
    source = _open_source(place, version or revision)  # a known commit holds for every dtype
    writer = start(source, *kind)
    entry = cache.entry_folder(cache.cache_folder(), place)
    ref_file = cache.commit_file(entry, revision)
    suffix = f"-layer{check(writer.model)}" if writer.has_one_layer else ""
    target = entry / f"{source.commit or version}.{kind.suffixes[0]}{suffix}"
    if kind.variant in ("auto", "int16") and not suffix and _lacks_int16(target, kind.variant):
        target = target.with_suffix(f".{kind.suffixes[1]}")

    def depth(model: ModelInfo) -> int:
        layer = check(model)
        return layer if writer.has_one_layer else model.layers

    cache.make_folder(entry)
    with locked(target):
        if source.commit:
            cache.make_folder(ref_file.parent)
            with atomic_text(ref_file) as stream:
                stream.write(source.commit)
        with suppress(*cache.UNSOUND):  # another process may have been first
            bundle = Bundle(target)
            if not cache.is_superseded(bundle):
                return load(bundle)
        writer.write(target, depth)
    for traced in entry.glob(f"{target.name}-layer*"):
        shutil.rmtree(traced, ignore_errors=True)
    if isinstance(place, Path):
        for outdated in entry.glob("[!.]*"):
            if outdated.stem != version:
                shutil.rmtree(outdated, ignore_errors=True)
    return load(Bundle(target))


def _lacks_int16(folder: Path, variant: str) -> bool:
    """Under "auto", one that could not run in int16 here anyway lacks nothing."""
    try:
        bundle = Bundle(folder)
    except DamagedBundleError:
        return False
    lacks = would_gain_by_int16(bundle) if variant == "auto" else not bundle.int16_deviations
    return lacks and not cache.is_superseded(bundle)


def export_to_folder(
    place: str | Path,
    revision: str | None,
    target: Path,
    kind: BundleKind,
    depth: Callable[[ModelInfo, Use], int],
    may_classify: bool = False,
) -> Bundle:
    """Export a bundle to `target`, bypassing the cache.

    `depth` gets the model and what it is made for, and gives the deepest layer. With
    `may_classify`, a model with no tuned layer keeps any classifier that it has.
    """
    start = _bundle_writer()
    if isinstance(place, Path) and is_bundle(place):
        raise EmbedScoreError(f"{place} is already a bundle. Copy it, or name its checkpoint.")
    target = target.resolve()
    _check_replaceable(target)
    if isinstance(place, Path) and any(map(place.is_relative_to, scratch_folders(target))):
        raise EmbedScoreError(f"Export to {target} would delete {place}. Name another folder.")
    source = _open_source(place, revision)
    writer = start(source, *kind)
    if may_classify:
        writer = writer.with_any_classifier()
    with locked(target):
        _check_replaceable(target)
        made_for = Use.SENTENCES if source.has("modules.json") else Use.TOKENS
        writer.write(target, lambda model: depth(model, writer.top or made_for))
        return Bundle(target)


def _check_replaceable(target: Path) -> None:
    """Refuse to replace anything but an empty folder or the files of an earlier export."""
    if not target.exists():
        return
    if target == Path.cwd() or os.path.ismount(target):
        raise EmbedScoreError(f"Export cannot replace {target} itself. Name a folder inside it.")
    if target.is_dir():
        ours = set()
        if is_bundle(target):
            try:
                ours = {"manifest.json", *Bundle(target).files}
            except DamagedBundleError as error:
                raise EmbedScoreError(
                    f"{target} holds a damaged bundle. Delete it, or name a new folder."
                ) from error
        others = {path.name for path in target.iterdir()} - ours
        if not others:
            return
        raise EmbedScoreError(
            f"{target} holds {min(others)}, which export would delete. Name a new or empty folder."
        )
    raise EmbedScoreError(f"{target} is a file. Name a new or empty folder.")


def _bundle_writer() -> type["BundleWriter"]:
    try:
        from embedscore.export.bundle_writer import BundleWriter
    except ModuleNotFoundError as error:
        raise EmbedScoreError(
            f"This install cannot export models, as it lacks {error.name}. Name a bundle made "
            "elsewhere by `embedscore export`, or run: pip install onnx ml-dtypes huggingface-hub"
        ) from error
    return BundleWriter


def _open_source(place: str | Path, revision: str | None) -> "Source":
    if isinstance(place, Path):
        from embedscore.export.checkpoint.source import Source

        return Source(str(place), place)
    from embedscore.export.checkpoint.hub import open_hub

    return open_hub(place, revision)

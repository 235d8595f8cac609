"""Model name -> bundle: finds it in the cache, or has it exported."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from urllib.parse import quote

import platformdirs

from embedscore import catalog
from embedscore.atomic import atomic_text, is_writable, locked, scratch_folders, spare_folder
from embedscore.bundle.checksums import digest
from embedscore.bundle.folder import Bundle, StaleBundleError, is_bundle
from embedscore.bundle.manifest import MANIFEST, DamagedBundleError
from embedscore.bundle.records import ModelInfo, Use
from embedscore.errors import EmbedScoreError, describe

if TYPE_CHECKING:
    from embedscore.export.source import Source
    from embedscore.export.writer import Export

T = TypeVar("T")
Check = Callable[[ModelInfo], int]

_BUNDLES = "bundles-v1"
_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")
_MODEL_NAMES = re.compile(
    r"config|^(modules|tokenizer|vocab|merges)\.|tokens|\.(model|safetensors|bin)"
)
_UNSOUND = (DamagedBundleError, StaleBundleError)
# The release from which each of these families is no longer traced.
_NATIVE_SINCE = {"deberta-v2": (0, 4), "modernbert": (0, 4)}


class Form(NamedTuple):
    """Which of a model's bundles is wanted."""

    variant: str  # as for `Export`
    top: Use | None = None

    @property
    def suffix(self) -> str:
        return f"{self.variant}-{self.top.value}" if self.top else self.variant


def cache_folder() -> Path:
    """Where exports go: the chosen folder, the usual one, or if that is read-only a spare one."""
    usual = _usual_folder()
    if os.environ.get("EMBEDSCORE_CACHE") or is_writable(usual):
        return usual
    return spare_folder() or usual


def _usual_folder() -> Path:
    chosen = os.environ.get("EMBEDSCORE_CACHE")
    # Up to 0.2.0, the cache was here on every system.
    former = f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/embedscore"
    folder = os.path.expanduser(chosen or former)  # noqa: PTH111  (there may be no home)
    if chosen or os.path.isdir(folder):  # noqa: PTH112  (pathlib raises if it cannot look)
        return Path(folder).absolute()
    return platformdirs.user_cache_path("embedscore", appauthor=False).absolute()


def locate(model: object, revision: object, use: Use = Use.TOKENS) -> str | Path:
    """A Hub name as a string, or a folder as a path."""
    if not isinstance(model, str | os.PathLike) or not str(model).strip():
        raise EmbedScoreError(f"model must be a Hub name or a folder, not {describe(model)}.")
    if revision is not None and not (isinstance(revision, str) and revision.strip(".")):
        raise EmbedScoreError(
            f"revision must be a branch, tag or commit, not {describe(revision)}."
        )
    path = Path(os.path.expanduser(model))  # noqa: PTH111  (pathlib raises on an unknown user)
    if os.path.isdir(path):  # noqa: PTH112  (pathlib raises on a name that is too long)
        if revision is not None:
            raise EmbedScoreError(f"{model} is a folder, which has no revisions. Drop revision.")
        return path.resolve()
    if isinstance(model, str) and _HUB_NAME.fullmatch(model):
        # As in sentence-transformers, a name with no owner is theirs, unless it is an old encoder.
        is_theirs = use is Use.SENTENCES and "/" not in model and not catalog.is_ownerless(model)
        return f"sentence-transformers/{model}" if is_theirs else model
    raise EmbedScoreError(
        f"Unknown model {str(model)!r}: it is neither a folder nor a Hub name. Give a name such "
        "as 'roberta-large', or the folder of a checkpoint or a bundle."
    )


def load_model(
    place: str | Path, revision: str | None, form: Form, check: Check, load: Callable[[Bundle], T]
) -> T:
    """Call `load` on the model's bundle, exporting it first if the cache has no sound one.

    `check` gives the layer that is needed, and may refuse the model before its weights are
    downloaded.
    """
    if isinstance(place, Path) and is_bundle(place):
        return load(Bundle(place))
    version = _folder_state(place) if isinstance(place, Path) else None
    superseded = []
    for root in dict.fromkeys([_usual_folder(), cache_folder()]):  # the last is written to
        entry = _cache_entry(root, place)
        version = version or _known_commit(_pointer(entry, revision), revision)
        name = f"{version}.{form.suffix}"
        for folder in (entry / name, *entry.glob(f"{name}-layer*")):
            with suppress(*_UNSOUND):
                bundle = Bundle(folder)
                if not _is_superseded(bundle):
                    return load(bundle)
                superseded.append(bundle)
    try:
        return _export_and_load(place, revision, form, check, load, version)
    except EmbedScoreError:  # with no network or no exporter, what worked before must still work
        for bundle in superseded:
            with suppress(*_UNSOUND):
                return load(bundle)
        raise


def _is_superseded(bundle: Bundle) -> bool:
    """Whether it was traced or padded for CUDA, and would now be written in a faster way."""
    release = tuple(map(int, re.findall(r"\d+", bundle.written_by)[:2]))
    first = bundle.graphs[0]
    if first.is_traced:
        return release < _NATIVE_SINCE.get(bundle.model.family, ())
    return first.target == "cuda"


def _pointer(entry: Path, revision: str | None) -> Path:
    return entry / "refs" / quote(revision or "main", safe="")


def _export_and_load(
    place: str | Path,
    revision: str | None,
    form: Form,
    check: Check,
    load: Callable[[Bundle], T],
    version: str | None,
) -> T:
    start = _exporter()
    source = _open_source(place, version or revision)  # a known commit holds for every dtype
    export = start(source, *form)
    entry = _cache_entry(cache_folder(), place)
    pointer = _pointer(entry, revision)
    suffix = f"-layer{check(export.model)}" if export.has_one_layer else ""
    target = entry / f"{source.commit or version}.{form.suffix}{suffix}"

    def depth(model: ModelInfo) -> int:
        layer = check(model)
        return layer if export.has_one_layer else model.layers

    _make_cache_folder(entry)
    with locked(target):
        if source.commit:
            _make_cache_folder(pointer.parent)
            with atomic_text(pointer) as stream:
                stream.write(source.commit)
        with suppress(*_UNSOUND):  # another process may have been first
            bundle = Bundle(target)
            if not _is_superseded(bundle):
                return load(bundle)
        export.write(target, depth)
    for traced in entry.glob(f"{target.name}-layer*"):
        shutil.rmtree(traced, ignore_errors=True)
    if isinstance(place, Path):
        for outdated in entry.glob("[!.]*"):
            if outdated.stem != version:
                shutil.rmtree(outdated, ignore_errors=True)
    return load(Bundle(target))


def cached_bundles() -> list[Path]:
    roots = {_usual_folder(), cache_folder()}
    return sorted(folder for root in roots for folder in root.glob(f"{_BUNDLES}/*/[!.]*.*"))


def export_model(
    place: str | Path,
    revision: str | None,
    target: Path,
    form: Form,
    depth: Callable[[ModelInfo, Use], int],
    may_classify: bool = False,
) -> Bundle:
    """Export a bundle to `target`, bypassing the cache.

    `depth` gets the model and what it is made for, and gives the deepest layer. With
    `may_classify`, a model with no tuned layer keeps any classifier that it has.
    """
    start = _exporter()
    if isinstance(place, Path) and is_bundle(place):
        raise EmbedScoreError(f"{place} is already a bundle. Copy it, or name its checkpoint.")
    target = target.resolve()
    _check_replaceable(target)
    if isinstance(place, Path) and any(map(place.is_relative_to, scratch_folders(target))):
        raise EmbedScoreError(f"Export to {target} would delete {place}. Name another folder.")
    source = _open_source(place, revision)
    export = start(source, *form)
    if may_classify:
        export = export.with_any_classifier()
    with locked(target):
        _check_replaceable(target)
        made_for = Use.SENTENCES if source.has("modules.json") else Use.TOKENS
        export.write(target, lambda model: depth(model, export.top or made_for))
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


def _exporter() -> type["Export"]:
    try:
        from embedscore.export.writer import Export
    except ModuleNotFoundError as error:
        raise EmbedScoreError(
            f"This install cannot export models, as it lacks {error.name}. Name a bundle made "
            "elsewhere by `embedscore export`, or run: pip install onnx ml-dtypes huggingface-hub"
        ) from error
    return Export


def _open_source(place: str | Path, revision: str | None) -> "Source":
    if isinstance(place, Path):
        from embedscore.export.source import Source

        return Source(str(place), place)
    from embedscore.export.hub import open_hub

    return open_hub(place, revision)


def _cache_entry(root: Path, place: str | Path) -> Path:
    if isinstance(place, Path):
        name = f"folder--{digest(str(place))}"
    else:
        name = "hub--" + (catalog.by_name(place) or place).replace("/", "--")
    return root / _BUNDLES / name


def _make_cache_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EmbedScoreError(
            f"Cannot write to the model cache {cache_folder()}: {error.strerror}. "
            "Set EMBEDSCORE_CACHE to a writable folder."
        ) from error


def _known_commit(pointer: Path, revision: str | None) -> str | None:
    """The commit that a revision meant when it was first used. It never moves by itself."""
    with suppress(OSError, ValueError):
        revision = pointer.read_text(encoding="ascii")
    return revision if re.fullmatch("[0-9a-f]{40}", revision or "") else None


def model_files(folder: Path) -> list[Path]:
    """What a bundle or a checkpoint is read from. Results may lie beside them."""
    if is_bundle(folder):
        return [folder / name for name in (MANIFEST, *Bundle(folder).files)]
    return [path for path in _checkpoint_files(folder) if _MODEL_NAMES.search(path.name)]


def _checkpoint_files(folder: Path) -> list[Path]:
    paths = sorted([*folder.glob("*"), *folder.glob("*/*")])
    return [path for path in paths if path.suffix in _MODEL_FILES]


def _folder_state(folder: Path) -> str:
    """Changes whenever a checkpoint's files do."""
    state = []
    for path in _checkpoint_files(folder):
        with suppress(OSError):  # a dangling link
            stat = path.stat()
            state.append([str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
    # Up to 0.2.0, export passed over an adapter. Such a bundle must not be found again.
    has_adapter = any(Path(str(name)).name.startswith("adapter_") for name, *_ in state)
    return digest([state] if has_adapter else state)

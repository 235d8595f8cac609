"""ONNX Runtime, or how to repair it."""

import re
from typing import Any

from embedscore.backends import probe
from embedscore.errors import EmbedScoreError, install_hint, is_installed, printable

_PACKAGES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime-directml")
_CUDNN = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
_NEEDED = ("InferenceSession", "SessionOptions", "__version__")


def runtime() -> Any:
    try:
        module = probe.runtime()
    except Exception as error:  # a mix of two builds' files fails in many ways
        raise _broken(printable(f"{type(error).__name__}: {error}", 300)) from error
    if not all(hasattr(module, name) for name in _NEEDED):
        place = getattr(module, "__file__", None)
        raise _broken(f"{place} is imported in its place" if place else "its files are gone")
    return module


def clash() -> str | None:
    """What to tell a user who has two builds."""
    found = list(filter(is_installed, _PACKAGES))
    if len(found) < 2:
        return None
    return f"{' and '.join(found)} are both installed, and overwrite each other. {_repair()}"


def cuda_clash() -> str | None:
    """What to tell a user whose CUDA 12 and CUDA 13 packages get in each other's way."""
    major = pytorchs_cuda()
    extra = install_hint(cuda_extra())
    if all(map(is_installed, _CUDNN)):
        return (
            f"{' and '.join(_CUDNN)} are both installed, and overwrite each other. Run: pip "
            f"uninstall -y {' '.join(_CUDNN)}. Then install any PyTorch again as you first did, "
            f"which brings back its own. {extra}"
        )
    ours = (getattr(runtime(), "cuda_version", None) or "").partition(".")[0]
    if major and ours and major != ours:
        return f"PyTorch is built for CUDA {major}, and ONNX Runtime for CUDA {ours}. {extra}"
    return None


def pytorchs_cuda() -> str | None:
    """The major version, read without importing it."""
    from importlib import metadata

    for torch in metadata.distributions(name="torch"):
        found = re.search(r"[+-]cu(1[0-9])", " ".join([torch.version, *(torch.requires or ())]))
        return found[1] if found else None
    return None


def cuda_extra() -> str:
    """The one that leaves an installed PyTorch's libraries as they are."""
    return "cuda12" if pytorchs_cuda() == "12" else "cuda"


def _broken(cause: str) -> EmbedScoreError:
    return EmbedScoreError(
        f"ONNX Runtime cannot be loaded ({cause}). Its packages share one folder, so adding or "
        f"removing one can break another. {_repair()}"
    )


def _repair() -> str:
    names = " ".join([*_PACKAGES[:2], *filter(is_installed, _PACKAGES[2:])])
    return (
        f"Run: pip uninstall -y {names} && pip install onnxruntime "
        "(for a GPU, install onnxruntime-gpu instead)"
    )

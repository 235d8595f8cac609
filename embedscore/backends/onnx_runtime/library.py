"""ONNX Runtime, or how to repair it."""

import os
from importlib import import_module
from typing import Any

from embedscore.errors import EmbedScoreError, is_installed, printable

_PACKAGES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime-directml")
_NEEDED = ("InferenceSession", "SessionOptions", "__version__")


def runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads
    try:
        module = import_module("onnxruntime")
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

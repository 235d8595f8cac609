"""Whether PyTorch and ONNX Runtime want the same version of CUDA."""

import re

from embedscore.backends.onnx_runtime.library import runtime
from embedscore.errors import install_hint, is_installed

_CUDNN = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")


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

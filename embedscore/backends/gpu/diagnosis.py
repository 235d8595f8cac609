"""Whether an NVIDIA GPU works, and if not, why."""

import ctypes
import json
import re
import subprocess
import sys
from functools import cache

from embedscore.backends.base import Device, DeviceStatus
from embedscore.backends.gpu import probe
from embedscore.backends.onnx_runtime.library import runtime
from embedscore.errors import install_hint, is_installed

_CUDNN = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")


@cache
def examine(device: Device) -> DeviceStatus:
    """Try the device in another process. With no driver, that is not even started."""
    try:
        ctypes.CDLL(probe.DRIVER)
    except OSError:
        problem = f"NVIDIA's driver ({probe.DRIVER}) is missing. Install it, or use the CPU."
        return DeviceStatus([], problem, is_absent=True)
    command = [sys.executable, "-P", probe.__file__, device.provider, str(device.number)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=180)
        found = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        return DeviceStatus([], f"its check crashed or hung. Run it yourself: {' '.join(command)}")
    cards = found["cards"]
    if "problem" in found:
        log = f"{found['problem']}\n{done.stderr.decode(errors='replace')}"
        return DeviceStatus(cards, _explain(device.provider, log))
    if device.number >= len(cards):
        count = f"only {len(cards)}, numbered from 0" if cards else "no GPU"
        return DeviceStatus(
            cards, f"the driver shows {count}. Check CUDA_VISIBLE_DEVICES.", not cards
        )
    return DeviceStatus(cards, None)


def _explain(provider: str, log: str) -> str:
    log = re.sub(r"\x1b\[[0-9;]*m|\x00", "", log)
    hint = install_hint(cuda_extra() if provider == "cuda" else provider)
    if provider == "tensorrt" and cuda_extra() == "cuda12":  # that extra would bring CUDA 13
        hint = "Beside a PyTorch for CUDA 12, install NVIDIA's tensorrt-cu12, version 10"
    missing = re.search(r'(\S+): cannot open shared object|depends on "(\S+)" which', log)
    if missing:
        return f"the library {missing[1] or missing[2]} is missing. {hint}."
    if "driver version is insufficient" in log:
        return (
            "NVIDIA's driver is too old for this ONNX Runtime's CUDA. Upgrade the driver, or use "
            f"CUDA 12. {install_hint('cuda12')}."
        )
    if re.search("no kernel image|NoKernelImage", log):
        return (
            "this build of ONNX Runtime has no kernels for the card. Build it from source for the "
            "card, or use another."
        )
    cause = " ".join(log.split())[:600].rstrip(".") or "ONNX Runtime gave no reason"
    return f"{cause}. Check the driver, and the libraries. {hint}."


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

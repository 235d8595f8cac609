"""Whether an NVIDIA GPU works, and if not, why."""

import ctypes
import json
import re
import subprocess
import sys
from functools import cache

from embedscore.backends.base import Device, DeviceStatus
from embedscore.backends.gpu import probe
from embedscore.backends.gpu.cuda_versions import cuda_extra
from embedscore.errors import install_hint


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

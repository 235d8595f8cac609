"""The device that was asked for -> one that works."""

import ctypes
import json
import re
import subprocess
import sys
import warnings
from functools import cache
from typing import NamedTuple

from embedscore.engine import probe
from embedscore.errors import EmbedScoreError, describe, install_hint


class Device(NamedTuple):
    provider: str  # "cpu", "cuda" or "tensorrt"; or "auto", before it is chosen
    number: int = 0


CPU = Device("cpu")


class Finding(NamedTuple):
    cards: list[str]
    problem: str | None  # None if the device works
    is_absent: bool = False  # there is no GPU at all


def parse_device(device: object) -> Device:
    pattern = r"(auto|cpu)|(cuda|tensorrt)(?::([0-9]{1,3}))?"
    if not isinstance(device, str) or not (match := re.fullmatch(pattern, device)):
        shown = repr(device) if isinstance(device, str) else describe(device)
        raise EmbedScoreError(
            f"The device {shown} is not available. Choose 'auto', 'cpu', 'cuda' or 'tensorrt'. "
            "The last two may name a GPU, as in 'cuda:1'."
        )
    return Device(match[1] or match[2], int(match[3] or 0))


def choose_device(wanted: str) -> Device:
    device = parse_device(wanted)
    if device.provider == "auto":
        finding = examine(Device("cuda"))
        if finding.problem and not finding.is_absent:
            warn_once(f"Scoring on the CPU, as the GPU cannot be used: {finding.problem}")
        return CPU if finding.problem else Device("cuda")
    if device != CPU and (problem := examine(device).problem):
        raise EmbedScoreError(f"The device {wanted!r} cannot be used: {problem}")
    return device


@cache
def warn_once(message: str) -> None:
    warnings.warn(f"{message} Set device to 'cpu' to silence this.", stacklevel=1)


@cache
def examine(device: Device) -> Finding:
    """Try the device in another process. With no driver, that is not even started."""
    try:
        ctypes.CDLL(probe.DRIVER)
    except OSError:
        problem = f"NVIDIA's driver ({probe.DRIVER}) is missing. Install it, or use the CPU."
        return Finding([], problem, is_absent=True)
    command = [sys.executable, "-P", probe.__file__, device.provider, str(device.number)]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=180)
        found = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        return Finding([], f"its check crashed or hung. Run it yourself: {' '.join(command)}")
    cards = found["cards"]
    if "problem" in found:
        log = f"{found['problem']}\n{done.stderr.decode(errors='replace')}"
        return Finding(cards, _explain(device.provider, log))
    if device.number >= len(cards):
        count = f"only {len(cards)}, numbered from 0" if cards else "no GPU"
        return Finding(cards, f"the driver shows {count}. Check CUDA_VISIBLE_DEVICES.", not cards)
    return Finding(cards, None)


def _explain(provider: str, log: str) -> str:
    log = re.sub(r"\x1b\[[0-9;]*m|\x00", "", log)
    if missing := re.search(r'(\S+): cannot open shared object|depends on "(\S+)" which', log):
        return f"the library {missing[1] or missing[2]} is missing. {install_hint(provider)}."
    if "driver version is insufficient" in log:
        return "NVIDIA's driver is too old for this ONNX Runtime's CUDA. Upgrade the driver."
    cause = " ".join(log.split())[:600].rstrip(".") or "ONNX Runtime gave no reason"
    return f"{cause}. Check the driver, and the libraries. {install_hint(provider)}."

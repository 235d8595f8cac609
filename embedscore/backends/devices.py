"""The device that was asked for -> one that works, and the back end for it."""

import os
import re
from functools import cache
from typing import Any

from embedscore.backends.base import BACKENDS, CPU, Backend, Device, DeviceStatus, Placement
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph
from embedscore.errors import EmbedScoreError, describe, warn

AUTO = Device("auto")
_PREFERRED = Device("cuda")  # under "auto"


def parse_device(device: object) -> Device:
    match = re.fullmatch(r"(\w+)(?::([0-9]{1,3}))?", device) if isinstance(device, str) else None
    if match:
        parsed = Device(match[1], int(match[2] or 0))
        is_known = parsed == AUTO or BACKENDS.get(parsed.provider)
        if is_known and (match[2] is None or is_gpu(parsed)):
            return parsed
    shown = repr(device) if isinstance(device, str) else describe(device)
    *names, last = map(repr, ["auto", *BACKENDS.all()])
    raise EmbedScoreError(
        f"The device {shown} is not available. Choose {', '.join(names)} or {last}. "
        "A GPU may have a number, as in 'cuda:1'."
    )


def is_gpu(device: Device) -> bool:
    kind = None if device == AUTO else BACKENDS.get(device.provider)
    return kind is not None and kind.is_gpu


def examine(device: Device) -> DeviceStatus:
    kind = BACKENDS.get(device.provider)
    assert kind is not None
    return kind.examine(device)


def choose_device(wanted: str) -> Device:
    device = parse_device(wanted)
    if device == AUTO:
        preferred = _own_card(_PREFERRED)
        status = examine(preferred)
        if status.problem and not status.is_absent:
            warn_once(f"Scoring on the CPU, as the GPU cannot be used: {status.problem}")
        return CPU if status.problem else preferred
    if is_gpu(device) and ":" not in wanted:
        device = _own_card(device)
    problem = examine(device).problem
    if problem:
        raise EmbedScoreError(f"The device {wanted!r} cannot be used: {problem}")
    return device


def _own_card(device: Device) -> Device:
    """That of this rank, under a launcher such as torchrun. A rank may see only some cards."""
    rank = os.environ.get("LOCAL_RANK", "")
    if not re.fullmatch("[0-9]{1,3}", rank):
        return device
    cards = examine(device._replace(number=int(rank))).cards
    return device._replace(number=int(rank) % len(cards)) if cards else device


def open_backend(bundle: Bundle, graph: Graph, placement: Placement) -> Backend[Any]:
    kind = BACKENDS.get(placement.device.provider)
    assert kind is not None
    return kind(bundle, graph, placement)


@cache
def warn_once(message: str) -> None:
    warn(f"{message} Set device to 'cpu' to silence this.")

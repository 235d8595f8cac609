"""The processor, and how many cores we may really use. ONNX Runtime would count the host's."""

import math
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp", "i8mm")


def processor() -> tuple[str, list[str]]:
    """Its name, and on Linux those of its features that speed up matrix products."""
    try:
        info = Path("/proc/cpuinfo").read_text()
    except OSError:
        return platform.processor() or platform.machine(), []
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", info, re.MULTILINE))
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name, [flag for flag in _FEATURES if flag in flags]


def allowed_cores(root: Path = Path("/")) -> int:
    """The cores in the affinity mask, within any cgroup quota.

    Two hardware threads of one core share its vector units, so they count once.
    """
    if hasattr(os, "sched_getaffinity"):
        cores = len({_core(root, cpu) for cpu in os.sched_getaffinity(0)})
    else:
        cores = os.cpu_count() or 1
    return max(1, min([cores, *map(math.ceil, _quotas(root))]))


def _core(root: Path, cpu: int) -> str:
    try:
        return (root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def _quotas(root: Path) -> Iterator[float]:
    """The quota, in cores, of this process's cgroup and each one above it."""
    groups = {"/"}
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                groups |= {path, *map(str, PurePosixPath(path).parents)}
    mount = root / "sys/fs/cgroup"
    for group in (group.lstrip("/") for group in groups):
        with suppress(OSError, ValueError):  # version 2, where "max" means no quota
            quota, period = map(int, (mount / group / "cpu.max").read_text().split())
            yield quota / period
        with suppress(OSError, ValueError):  # version 1, where -1 does
            quota = int((mount / "cpu" / group / "cpu.cfs_quota_us").read_text())
            if quota > 0:
                yield quota / int((mount / "cpu" / group / "cpu.cfs_period_us").read_text())

"""Finds out whether a GPU provider really works.

`python probe.py PROVIDER INDEX` prints the answer as JSON. It runs apart, because a process that
has touched CUDA cannot hand it on through a fork, and a broken driver can crash it. So this file
imports nothing of embedscore.
"""

import ctypes
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import Any

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_TENSORRT = "nvinfer_10.dll" if sys.platform == "win32" else "libnvinfer.so.10"
PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
# The driver's error codes.
_NO_DEVICE = 100
_STUB_LIBRARY = 34
# It calls cuBLAS and a kernel of the build. Attention asks for cuDNN, which is loaded only then.
_CHECK = """<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
check (float[n, 8, 8] x) => (float[n, 8, 8] y) {
    p = MatMul(x, x)
    q = Relu(p)
    y = com.microsoft.MultiHeadAttention <num_heads = 1> (q, q, q)
}"""


def runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads
    return import_module("onnxruntime")


def load_libraries(provider: str) -> None:
    """Load NVIDIA's libraries from their wheels, which are not on the system's search path."""
    with redirect_stdout(io.StringIO()):  # it prints what it misses
        runtime().preload_dlls()
    if provider == "tensorrt":
        with suppress(ImportError):  # then it may be installed system-wide
            import_module("tensorrt_libs")


def tensorrt_version() -> int:
    """That of the library which is loaded, from a wheel or from the system; 0 if there is none."""
    with suppress(OSError, AttributeError):
        return int(ctypes.CDLL(_TENSORRT).getInferLibVersion())
    return 0


def _cards() -> list[str]:
    driver = ctypes.CDLL(DRIVER)
    status = driver.cuInit(0)
    if status in (_NO_DEVICE, _STUB_LIBRARY):
        return []
    count = ctypes.c_int()
    status = status or driver.cuDeviceGetCount(ctypes.byref(count))
    if status:
        raise RuntimeError(f"NVIDIA's driver does not start (CUDA error {status})")
    cards = []
    for index in range(count.value):
        handle = ctypes.c_int()
        name = ctypes.create_string_buffer(256)
        size = ctypes.c_size_t()
        driver.cuDeviceGet(ctypes.byref(handle), index)
        driver.cuDeviceGetName(name, len(name), handle)
        driver.cuDeviceTotalMem_v2(ctypes.byref(size), handle)
        cards.append(f"{name.value.decode(errors='replace')}, {size.value / 1e6:,.0f} MB")
    return cards


def _try_provider(provider: str, index: int) -> None:
    import numpy as np
    from onnx import parser

    onnxruntime = runtime()
    name = PROVIDERS[provider]
    if name not in onnxruntime.get_available_providers():
        raise RuntimeError("this build of ONNX Runtime is for CPUs (replace it by onnxruntime-gpu)")
    load_libraries(provider)
    graph = parser.parse_model(_CHECK)
    wanted = [
        (each, {"device_id": str(index)}) for each in dict.fromkeys([name, PROVIDERS["cuda"]])
    ]
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), None, wanted, enable_fallback=0
    )
    if name not in session.get_providers():
        raise RuntimeError("")  # the reason is in its log
    if provider == "cuda":  # TensorRT would spend seconds on building an engine
        session.run(None, {"x": np.ones((1, 8, 8), np.float32)})


def _main(provider: str, index: str) -> None:
    found: dict[str, Sequence[str]] = {"cards": []}
    try:
        found["cards"] = _cards()
        if int(index) < len(found["cards"]):
            _try_provider(provider, int(index))
    except Exception as error:  # ONNX Runtime's exceptions have no common base
        found["problem"] = str(error)
    sys.stdout.write(f"\n{json.dumps(found)}\n")


if __name__ == "__main__":
    _main(*sys.argv[1:])

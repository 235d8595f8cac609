"""A stand-in for NVIDIA's libraries, under which ONNX Runtime's real CUDA provider starts.

Memory is the host's and no kernel computes, so every vector is zero. But the provider parses its
options, places each node by its own kernel registry, checks shapes and keeps its memory cap.
"""

import subprocess
from importlib.util import find_spec
from pathlib import Path

PROVIDER = Path(find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"
_LIBRARIES = ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13")
# The offsets are those of CUDA 13's cudaDeviceProp. The card is an sm_80.
_PROPERTIES = {296: 49152, 308: 32, 320: 1024, 324: 1024, 328: 1024, 332: 64, 336: 2**31 - 1}
_PROPERTIES |= {340: 65535, 344: 65535, 360: 8, 384: 108, 604: 2048, 624: 167936, 672: 166912}
_ALLOCATE = "(void **p, size_t n) { *p = aligned_alloc(256, n + 256); memset(*p, 0, n); return 0; }"
_HANDLE = "(void **p) { *p = malloc(8); return 0; }"
_BODIES = {
    **dict.fromkeys(["cudaMalloc", "cudaMallocHost", "cudaHostAlloc"], _ALLOCATE),
    **dict.fromkeys(["cudaFree", "cudaFreeHost"], "(void *p) { free(p); return 0; }"),
    **dict.fromkeys(
        ["cudaMemcpy", "cudaMemcpyAsync"],
        "(void *to, void *from, size_t n) { memmove(to, from, n); return 0; }",
    ),
    **dict.fromkeys(["cudaStreamCreateWithFlags", "cudaEventCreateWithFlags"], _HANDLE),
    **dict.fromkeys(["cublasCreate_v2", "cublasLtCreate", "cudnnCreate"], _HANDLE),
    **dict.fromkeys(["cudaGetDeviceCount", "cuDeviceGetCount"], "(int *n) { *n = 2; return 0; }"),
    **dict.fromkeys(["cudaGetDevice", "cuDeviceGet"], "(int *n) { *n = 0; return 0; }"),
    "cuInit": '() { return getenv("MOCK_CUDA_STATUS") ? atoi(getenv("MOCK_CUDA_STATUS")) : 0; }',
    "cuDeviceGetName": '(char *name) { strcpy(name, "Mock card"); return 0; }',
    "cuDeviceTotalMem_v2": "(size_t *n) { *n = 8000000000; return 0; }",
    "cudaMemGetInfo": "(size_t *a, size_t *b) { *a = *b = 8000000000; return 0; }",
    "cudaStreamIsCapturing": "(void *stream, int *is) { *is = 0; return 0; }",
    "cudaGetDeviceProperties": "(int *p) { memset(p, 0, 1008); "
    + "".join(f"p[{offset // 4}] = {value}; " for offset, value in _PROPERTIES.items())
    + "return 0; }",
}


def build(folder):
    """Compile the libraries into `folder`, for LD_LIBRARY_PATH."""
    listing = subprocess.check_output(["nm", "-D", "--undefined-only", PROVIDER], text=True)
    wanted = {library: set() for library in (*_LIBRARIES, "libcurand.so.10")}
    wanted["libcuda.so.1"] = {"cuDeviceGetCount", "cuDeviceGetName"}
    wanted["libcudnn.so.9"] = {"cudnnCreate", "cudnnDestroy", "cudnnSetStream", "cudnnGetVersion"}
    for line in listing.splitlines():
        name, _, library = line.split()[-1].partition("@")
        if name.lstrip("_").startswith("cu"):
            wanted[library or "libcuda.so.1"].add(name)
    folder.mkdir()
    for library, names in wanted.items():
        source = "#include <stdlib.h>\n#include <string.h>\n" + "".join(
            f"long {name}{_BODIES.get(name, '() { return 0; }')}\n" for name in names
        )
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{library},--default-symver"]
        command = ["cc", "-xc", "-", *flags, "-o", folder / library]
        subprocess.run(command, input=source, text=True, check=True)
    return folder

"""A stand-in for NVIDIA's libraries, under which ONNX Runtime's real CUDA provider starts.

Memory is the host's and no kernel computes, so every vector is zero. But the provider parses its
options, places each node by its own kernel registry, checks shapes and keeps its memory cap.
The runtime library also counts bytes and waits, and keeps each thread's current device.
"""

import subprocess
from importlib.util import find_spec
from pathlib import Path

PROVIDER = Path(find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"
_LIBRARIES = ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13")
_CUDNN = """Create Destroy SetStream GetVersion CreateTensorDescriptor DestroyTensorDescriptor
SetTensorNdDescriptor CreateReduceTensorDescriptor DestroyReduceTensorDescriptor
SetReduceTensorDescriptor GetReductionWorkspaceSize GetReductionIndicesSize ReduceTensor"""
# The offsets are those of CUDA 13's cudaDeviceProp. The card is an sm_90, as an H100 is.
_PROPERTIES = {296: 49152, 308: 32, 320: 1024, 324: 1024, 328: 1024, 332: 64, 336: 2**31 - 1}
_PROPERTIES |= {340: 65535, 344: 65535, 360: 9, 384: 108, 604: 2048, 624: 167936, 672: 166912}
_HEAD = """
#include <stdlib.h>
#include <string.h>
long bytes_held, bytes_to_host, device_waits, default_stream_waits;
static __thread int current;
static long *take(size_t n) {
    long *p = aligned_alloc(256, (n + 511) / 256 * 256);
    memset(p, 0, n + 256);
    *p = n;
    return p + 32;
}
"""
_HANDLE = "(void **p) { *p = malloc(8); return 0; }"
_NO_SIZE = "(void *a, void *b, void *c, void *d, size_t *n) { *n = 0; return 0; }"
_COPY = "memmove(to, from, n); bytes_to_host += kind == 2 ? n : 0; return 0;"
_BODIES = {
    "cudaMalloc": "(void **p, size_t n) { *p = take(n); bytes_held += n; return 0; }",
    "cudaFree": "(long *p) { if (p) { bytes_held -= p[-32]; free(p - 32); } return 0; }",
    **dict.fromkeys(
        ["cudaMallocHost", "cudaHostAlloc"], "(void **p, size_t n) { *p = take(n); return 0; }"
    ),
    "cudaFreeHost": "(long *p) { if (p) free(p - 32); return 0; }",
    **dict.fromkeys(
        ["cudaMemcpy", "cudaMemcpyAsync"], f"(void *to, void *from, size_t n, int kind) {{{_COPY}}}"
    ),
    **dict.fromkeys(["cudaStreamCreateWithFlags", "cudaEventCreateWithFlags"], _HANDLE),
    **dict.fromkeys(["cublasCreate_v2", "cublasLtCreate", "cudnnCreate"], _HANDLE),
    **dict.fromkeys(["cudnnGetReductionWorkspaceSize", "cudnnGetReductionIndicesSize"], _NO_SIZE),
    **dict.fromkeys(["cudaGetDeviceCount", "cuDeviceGetCount"], "(int *n) { *n = 2; return 0; }"),
    "cudaDeviceSynchronize": "() { device_waits++; return 0; }",
    "cudaStreamSynchronize": "(void *stream) { default_stream_waits += !stream; return 0; }",
    "cudaSetDevice": "(int n) { current = n; return 0; }",
    "cudaGetDevice": "(int *n) { *n = current; return 0; }",
    "cuDeviceGet": "(int *n) { *n = 0; return 0; }",
    "cudnnGetVersion": "() { return 91400; }",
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
    wanted["libcuda.so.1"] = {"cuDeviceGetCount", "cuDeviceGetName", "cuMemHostRegister_v2"}
    wanted["libcuda.so.1"] |= {"cuInit", "cuDeviceGet", "cuDeviceTotalMem_v2"}
    wanted["libcudnn.so.9"] = {f"cudnn{name}" for name in _CUDNN.split()}
    for line in listing.splitlines():
        name, _, library = line.split()[-1].partition("@")
        if name.lstrip("_").startswith("cu"):
            wanted[library or "libcuda.so.1"].add(name)
    folder.mkdir()
    for library, names in wanted.items():
        source = _HEAD + "".join(
            f"long {name}{_BODIES.get(name, '() { return 0; }')}\n" for name in names
        )
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{library},--default-symver,-Bsymbolic"]
        command = ["cc", "-xc", "-", *flags, "-o", folder / library]
        subprocess.run(command, input=source, text=True, check=True)
    return folder

"""CUDA and TensorRT. Vectors stay on the device, and only scores come back."""

from embedscore.backends.base import BACKENDS
from embedscore.backends.gpu.backend import GpuBackend

BACKENDS.add("cuda", GpuBackend)
BACKENDS.add("tensorrt", GpuBackend)

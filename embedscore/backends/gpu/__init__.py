"""CUDA and TensorRT. Vectors stay on the device, and only scores come back."""

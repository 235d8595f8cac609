"""What the CPU's and the GPU's ONNX Runtime sessions share."""

"""The CPU's back end, which runs a model in ONNX Runtime or in our int8 kernel."""

"""Checkpoint -> ONNX graphs -> checked bundle. Imported only when a model must be exported."""

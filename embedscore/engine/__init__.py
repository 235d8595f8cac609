"""Text -> tokens -> length buckets -> ONNX Runtime -> packed vectors."""

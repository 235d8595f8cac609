"""How each target spells a product, a norm and attention in ONNX, a file each."""

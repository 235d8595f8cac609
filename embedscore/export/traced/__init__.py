"""Exports the families that have no architecture of ours, by tracing them in PyTorch."""

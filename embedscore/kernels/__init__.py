"""Compiled loops over flat arrays. Texts lie end to end, and `offsets` marks where each starts."""

"""Correctness: whether a candidate agrees with its reference."""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

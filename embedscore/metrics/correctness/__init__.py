"""Correctness: whether a candidate agrees with its reference."""

from embedscore.support.moved import forwarding

__getattr__ = forwarding(__name__)

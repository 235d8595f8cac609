"""Faithfulness: whether a candidate's claims are supported by its sources."""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

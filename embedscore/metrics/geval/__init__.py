"""G-Eval: a language model's ratings."""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

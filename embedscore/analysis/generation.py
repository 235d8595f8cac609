"""Where pickled answers from 0.2.0 look for their class."""

from embedscore.chat import Answer, generate

__all__ = ["Answer", "generate"]

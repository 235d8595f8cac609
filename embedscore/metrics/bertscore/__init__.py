"""BERTScore: token matching, with IDF weights and rescaling baselines."""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

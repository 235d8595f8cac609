"""BLEU, chrF, ROUGE-L and METEOR, which count shared words or characters."""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

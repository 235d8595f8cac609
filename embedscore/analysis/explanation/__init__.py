"""`explain`: which tokens or claims make up a score?"""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

"""`explain`: which tokens or claims make up a score?"""

from embedscore.support.moved import forwarding

__getattr__ = forwarding(__name__)

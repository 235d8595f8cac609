"""`correlate`: which metric agrees with the ratings?"""

from embedscore.support.moved import forwarding

__getattr__ = forwarding(__name__)

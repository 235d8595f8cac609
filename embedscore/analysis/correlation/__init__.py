"""`correlate`: which metric agrees with the ratings?"""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

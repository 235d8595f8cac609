"""`compare`: is one system really better than another?"""

from embedscore.support.migrations import forwarding

__getattr__ = forwarding(__name__)

"""`compare`: is one system really better than another?"""

from embedscore.support.moved import forwarding

__getattr__ = forwarding(__name__)

"""The sitecustomize of Python under Wine 8, which works round what that lacks."""

import _winapi
import os
import sys


def _refuse(*_, **__):
    raise PermissionError("Windows lets only some users make a link")


sys.modules["_wmi"] = None  # its queries hang
del _winapi.CopyFile2
os.symlink = _refuse  # Wine reports success, and makes none

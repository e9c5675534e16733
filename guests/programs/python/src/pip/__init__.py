"""The everyday commands of pip, for pure-Python wheels. The real one needs threads and `ssl`."""

import sys

from _alice.main import installed_packages

# pip runs on the bundled libraries, so that it can still remove a broken version of one.
sys.path[:] = [folder for folder in sys.path if folder != installed_packages()]


class PipError(Exception):
    """Its message is for the user."""

"""The everyday commands of pip, for pure-Python wheels. The real one needs threads and `ssl`."""


class PipError(Exception):
    """Its message is for the user."""

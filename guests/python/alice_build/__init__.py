"""Builds a project into a component. `alice addon build` runs it."""


class BuildError(Exception):
    """Its message is for the author, and says what to do."""

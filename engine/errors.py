"""The one exception that users are meant to see."""


class SegmillError(Exception):
    """A problem with the input, the settings or the machine. The message names the cause and, if known, the fix."""

"""The one exception that users are meant to see."""


class SegmillError(Exception):
    """A problem with the input, the settings or the machine. The message names the cause and, if known, the fix."""


def first_line(error: object) -> str:
    """Of a library's message, which may run to pages. It has no full stop."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].rstrip(".: ")

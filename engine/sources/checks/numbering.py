"""Labels that count their classes otherwise than their list does."""

from collections.abc import Collection


def counted_from(used: Collection[int], listed: Collection[int]) -> int | None:
    """A start, if some numbers are not in the list, but all would be places in it when counted from there.

    The numbers that are in the list then name the wrong classes, so skipping the others is not enough.
    """
    if set(used) <= set(listed):
        return None
    unbroken = bool(listed) and max(listed) - min(listed) < len(listed)
    starts = (0, 1, min(listed) + 1) if unbroken else (0, 1)
    return next((first for first in starts if first <= min(used) and max(used) < first + len(listed)), None)


def skips_first(used: Collection[int], listed: Collection[int]) -> bool:
    """Whether labels use every number but the last, as they do if they don't count a placeholder at the start."""
    return len(listed) > 2 and set(used) == set(listed) - {max(listed)}

"""Turns a missing optional package into advice."""

from collections.abc import Iterator
from contextlib import contextmanager

from segmill.engine.errors import SegmillError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports that one of segmill's extras provides."""
    try:
        yield
    except ImportError as error:
        raise SegmillError(
            f"This needs the {extra} extra ({error}). In the checkout: pip install '.[{extra}]'"
        ) from error

"""The pictures that a bank's segments were cut from: annotated photos, or the files in a folder of cut-outs."""

from collections.abc import Iterable

from segmill.engine.bank.format import Segment
from segmill.engine.bank.reader import Bank
from segmill.engine.io.images import SUFFIXES
from segmill.engine.io.likeness import Likeness, likeness_in


def origin_name(key: str) -> str:
    """A segment of an annotated photo is called "day/0001.jpg#7"."""
    photo = key.rpartition("#")[0]
    return photo if photo.lower().endswith(SUFFIXES) else key


def origins(banks: Iterable[Bank]) -> list[tuple[str, Likeness]]:
    """Each with its name. Generated segments have none, nor have banks of the first release."""
    return origins_of_segments(bank.segment(row) for bank in banks if _has_origins(bank) for row in range(len(bank)))


def origins_of_segments(segments: Iterable[Segment]) -> list[tuple[str, Likeness]]:
    return list(dict.fromkeys((origin_name(one.key), likeness_in(one.provenance)) for one in segments))


def cut_from_photos(bank: Bank) -> bool:
    """Whether it was imported from a labelled dataset."""
    return len(bank) > 0 and "annotation_id" in bank.segment(0).provenance


def _has_origins(bank: Bank) -> bool:
    return len(bank) > 0 and any(likeness_in(bank.segment(0).provenance))

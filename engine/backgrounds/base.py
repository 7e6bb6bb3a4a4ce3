"""What the planner and the compositor need of any kind of background."""

from typing import NamedTuple, Protocol

from segmill.engine.settings import Settings

MIN_SIDE = 32  # of a canvas


class BackgroundSettings(Settings, frozen=True):
    folder: str = ""
    annotations: str = ""  # a COCO or LVIS file, which makes the folder's photos hosts
    object_free: bool = False
    complete: bool = False  # whether the annotations have every object of their categories
    keep_boxes: bool = False  # whether a host's object that has no mask keeps its box, with the origin "box"
    keep_ignored: bool = False  # whether a photo with a region to ignore is a host, though no sample records that

    def __post_init__(self) -> None:
        if self.object_free and (self.annotations or not self.folder):
            raise ValueError("`object_free` describes a `folder` of photos that have no `annotations`")
        if self.complete and not self.annotations:
            raise ValueError("`complete` describes `annotations`, which are not set")
        if self.keep_boxes and not self.annotations:
            raise ValueError("`keep_boxes` goes with `annotations`, which are not set")


class Canvas(NamedTuple):
    """What backgrounds are prepared for."""

    width: int
    height: int
    quality: int  # of the JPEG in which they are kept


class Backgrounds(Protocol):
    fingerprint: str
    object_free: bool
    skipped: dict[str, str]  # the names of those found unusable so far, with the reasons
    notes: list[str]  # lines for the user

    def pick(self, index: int) -> tuple[int, int, int]:
        """A sample's background: its number, and the width and height at which it covers the canvas."""

    def jpeg(self, number: int) -> bytes:
        """At that size, as `kernels.splice.encode_cells` makes it."""

    def name(self, number: int) -> str: ...

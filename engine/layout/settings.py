"""What a recipe can say about choosing and placing segments. docs/recipes.md explains each setting."""

from typing import Annotated, Literal

from msgspec import Meta

from segmill.engine.plugins import require_choice
from segmill.engine.settings import Settings, Share, Weight
from segmill.kernels.records import MAX_OBJECTS

KINDS = "segmill.engine.layout.kinds"

Count = Annotated[int, Meta(ge=1, le=MAX_OBJECTS)]
Angle = Annotated[float, Meta(ge=0, le=180)]  # degrees, either way
Stretch = Annotated[float, Meta(ge=0, le=0.5)]
Length = Annotated[float, Meta(gt=0, le=4)]  # an object's longer side over the canvas's shorter


class BankSettings(Settings, frozen=True):
    path: str = ""
    weight: Annotated[float, Meta(gt=0, le=1e9)] = 1.0
    adds_categories: bool = True
    enclosing: bool = True  # whether a segment may show another labelled object
    min_scores: dict[str, float] = {}  # noqa: RUF012
    keep_top: Annotated[float, Meta(gt=0, le=1)] = 1.0
    scores: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.scores and self.keep_top == 1:
            raise ValueError("`scores` ranks segments for `keep_top`, which is not set")


class SelectionSettings(Settings, frozen=True):
    categories: tuple[str, ...] | str = ()
    exclude: tuple[str, ...] = ()
    merge: dict[str, str] = {}  # noqa: RUF012
    weights: dict[str, Weight] = {}  # noqa: RUF012
    frequency_weights: dict[Literal["r", "c", "f"], Weight] = {}  # noqa: RUF012
    single_category: Share = 0.0
    group: Count = 3
    use_once: bool = False
    split: Literal["all", "train", "validation"] = "all"
    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.1
    max_enlargement: Annotated[float, Meta(ge=1, le=100)] = 2.0

    def __post_init__(self) -> None:
        for name in ("weights", "frequency_weights", "single_category"):
            if self.use_once and getattr(self, name):
                raise ValueError(f"`use_once` takes every segment in turn, so it can't go with `{name}`")


class DistractorSettings(Settings, frozen=True):
    path: str = ""  # a bank
    objects: tuple[Annotated[int, Meta(ge=0, le=MAX_OBJECTS)], Count] = (1, 3)

    def __post_init__(self) -> None:
        if self.objects[0] > self.objects[1]:
            raise ValueError("`objects` goes from the fewest to the most")


class ClassSettings(Settings, frozen=True):
    """What is None is as for every category."""

    size: tuple[Length, Length] | Literal["own"] | None = None
    max_angle: Angle | None = None
    stretch: Stretch | None = None
    flip: Share | None = None

    def __post_init__(self) -> None:
        if isinstance(self.size, tuple) and self.size[0] > self.size[1]:
            raise ValueError("`size` goes from the smallest to the largest")


class LayoutSettings(Settings, frozen=True):
    kind: str = "sos"
    boxes: str = ""
    like: str = ""
    regions: str = ""
    objects: tuple[Count, Count] = (5, 20)
    size_shares: tuple[Share, Share, Share] = (0.4, 0.35, 0.25)
    size_edges: tuple[Share, Share, Share, Share] = (1 / 600, 1 / 300, 0.03, 0.15)
    min_visible: Share = 0.5
    mean_visible: Share = 0.8
    own_size: bool = False
    empty: Share = 0.0
    flip: Share | None = None  # with None, the kind decides, as it does `max_angle`
    rotate: Share = 1.0
    max_angle: Angle | None = None
    stretch: Stretch = 0.2
    classes: dict[str, ClassSettings] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        require_choice(KINDS, "kind", self.kind)
        if self.objects[0] > self.objects[1]:
            raise ValueError("`objects` goes from the fewest to the most")
        if abs(sum(self.size_shares) - 1) > 1e-6:
            raise ValueError("`size_shares` must add up to 1")
        if not 0 < self.size_edges[0] <= self.size_edges[1] <= self.size_edges[2] <= self.size_edges[3]:
            raise ValueError("`size_edges` must rise from above 0")
        if (self.kind == "boxes") != bool(self.boxes):
            raise ValueError('`kind = "boxes"` and `boxes`, a COCO file, go together')
        if (self.kind == "like") != bool(self.like):
            raise ValueError('`kind = "like"` and `like`, a labelled dataset, go together')
        if self.boxes and self.regions:
            raise ValueError("`boxes` decides where objects are, so it can't go with `regions`")

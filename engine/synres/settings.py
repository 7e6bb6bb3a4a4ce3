"""SynRES's settings. The paper's ablations are `grouping = false`, `mosaic = false` and `superclass = 0`."""

from typing import Annotated

import msgspec

from segmill.engine.settings import Settings, Share


class SynresSettings(Settings, frozen=True, kw_only=True):
    grouping: bool = True  # without it, each expression keeps its own mask, unchecked
    threshold: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.5  # a soft mask holds the pixels at or above it
    tau: Share = 0.65  # expressions whose mean IoU is above it are linked
    mosaic: bool = True
    superclass: Share = 0.7  # the chance that a noun is replaced

"""From a cut-out's pixels to the bytes that a bank stores. This is the work that an import spreads over processes."""

import math
import re
from dataclasses import dataclass, field

import cv2
import numpy as np
import simplejpeg
import xxhash
import zstandard

from segmill.engine.bank.captions import without_captions
from segmill.engine.bank.colour import borne_out, colour_pair, dominant_colour, flat_colour, lightness
from segmill.engine.bank.dirt import FAINT, VISIBLE, without_dirt
from segmill.engine.bank.effects import DARK, without_effects
from segmill.engine.bank.format import GRID, Appearance, Level, Segment
from segmill.engine.bank.levels import pyramid, widened
from segmill.engine.io.images import UnusableError
from segmill.kernels.arrays import Host
from segmill.kernels.records import MAX_SIDE, OWNING_ALPHA

# Large levels set the pace of decoding. Small ones have colour detail in single pixels, and cost little to keep well.
USUAL = 90, "420"
FINE = 95, "444"
FINE_SIDE = 96
COLOUR_SIDE = 96  # at most, of the level whose colours are named
MIN_AREA = 100
LEAST_SOLID = 0.25  # the mask's share of the pixels that are at least a quarter opaque
LEAST_BOXED = 0.6  # of what shows, and of its box


@dataclass(frozen=True)
class Cutout:
    key: str
    category: int  # a position in the bank's list
    rgba: Host
    family: str = ""  # what it shares with its near-duplicates, such as a photo or a prompt; by default, its pixels
    phrase: str = ""
    description: str = ""
    features: tuple[str, ...] = ()
    shows: tuple[int, ...] = ()
    provenance: dict[str, str] = field(default_factory=dict)
    checked: tuple[int, ...] | None = None
    annotated: bool = False  # someone labelled its mask, so no piece of it is dirt


@dataclass(frozen=True)
class Prepared:
    segment: Segment
    payload: bytes
    category: int
    area: int
    family: int
    look: int
    captioned: bool  # whether a caption was erased


def photo_family(name: str) -> str:
    """Roboflow's augmented copies of a photo have names that differ only in a hash: `a_jpg.rf.HASH.jpg`."""
    return re.sub(r"\.rf\.[0-9a-zA-Z]{20,32}(?=\.\w+$)", "", name)


def _outgrows_mask(rgba: Host) -> bool:
    """Whether what shows, shadows aside, reaches far beyond the mask, as a clear bottle does beyond its label."""
    solid = cv2.inRange(rgba, (0, 0, 0, OWNING_ALPHA), (255,) * 4)
    veiled = cv2.inRange(rgba, (0, 0, 0, OWNING_ALPHA // 2), (255, 255, 255, OWNING_ALPHA - 1))
    shadow = cv2.inRange(rgba, (0,) * 4, (DARK, DARK, DARK, 255))
    shown = cv2.add(solid, cv2.subtract(veiled, shadow))
    boxed = math.prod(cv2.boundingRect(solid)[2:]) / math.prod(cv2.boundingRect(shown)[2:])
    return boxed < LEAST_BOXED and cv2.countNonZero(solid) < LEAST_BOXED * cv2.countNonZero(shown)


def prepare(cutout: Cutout, min_area: int = MIN_AREA) -> Prepared:
    bare = cutout.rgba if cutout.annotated else without_captions(cutout.rgba, VISIBLE)
    rgba = bare if cutout.annotated else without_dirt(without_effects(bare))
    alpha = np.ascontiguousarray(rgba[..., 3])
    if (area := np.count_nonzero(alpha >= OWNING_ALPHA)) < max(min_area, 1):
        raise UnusableError(f"a speck, under {min_area} pixels" if area else "an empty mask")
    if area < LEAST_SOLID * np.count_nonzero(alpha >= OWNING_ALPHA // 2) or _outgrows_mask(rgba):
        raise UnusableError("mostly see-through, so that its mask would miss most of it")
    rgba = widened(rgba)
    x, y, width, height = cv2.boundingRect((rgba[..., 3] >= FAINT).view(np.uint8))
    levels = [level for level in pyramid(rgba[y : y + height, x : x + width]) if max(level.shape) <= MAX_SIDE]
    mask = (levels[0][..., 3] >= OWNING_ALPHA).astype(np.float32)
    coarse = cv2.resize(mask, (GRID, GRID), interpolation=cv2.INTER_AREA)
    if not (area := np.count_nonzero(mask)):
        raise UnusableError("an empty mask")

    payload = bytearray()
    stored = []
    for level in levels:
        quality, chroma = FINE if max(level.shape) <= FINE_SIDE else USUAL
        jpeg = simplejpeg.encode_jpeg(level, quality, "RGBX", chroma)
        data = jpeg + zstandard.compress(level[..., 3].tobytes())
        stored.append(Level(len(payload), len(jpeg), len(data) - len(jpeg), xxhash.xxh3_64_intdigest(data)))
        payload += data

    small = next(level for level in levels if max(level.shape) <= COLOUR_SIDE)
    step = -(-max(mask.shape) // COLOUR_SIDE)
    points = levels[0][::step, ::step]
    colour = borne_out(dominant_colour(small), points)
    pair = "" if colour else borne_out(colour_pair(small), points)
    cells = np.ceil(coarse.clip(0, 1) * 255).astype(np.uint8).tobytes()
    segment = Segment(
        coarse=cells,
        key=cutout.key,
        phrase=cutout.phrase,
        description=cutout.description,
        features=cutout.features,
        colour=colour,
        shows=cutout.shows,
        provenance=cutout.provenance,
        width=mask.shape[1],
        height=mask.shape[0],
        levels=tuple(stored),
        checked=cutout.checked,
        appearance=Appearance(pair, lightness(small), flat_colour(points, from_photo=cutout.annotated)),
    )
    family = xxhash.xxh32_intdigest(cutout.family.encode() or payload)
    look = xxhash.xxh32_intdigest((cutout.phrase or cutout.description or colour).encode() or payload) >> 16
    return Prepared(
        segment=segment,
        payload=bytes(payload),
        category=cutout.category,
        area=int(area),
        family=family,
        look=look,
        captioned=bare is not cutout.rgba,
    )

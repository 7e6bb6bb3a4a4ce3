"""Which files are photos and not yet cut-outs, and who cuts them out."""

import re
from typing import NamedTuple

import cv2
import numpy as np

from segmill.engine.categories import Category
from segmill.engine.generation.rejection import RejectionSettings, cut_out
from segmill.engine.io.images import UnusableError
from segmill.engine.sources.cutting import backdrop
from segmill.engine.sources.cutting.borders import refuse_bordered
from segmill.engine.sources.cutting.grounds import FLAT, LEAST_PICTURED, is_print, refuse_ground
from segmill.engine.sources.cutting.several import alone
from segmill.engine.sources.source import Matting
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

# A product photo is often trimmed to its object, which then touches the frame and nearly fills it.
PHOTOS = RejectionSettings(min_area=0.001, max_area=0.98, max_contact=1.0)
# Pieces on a plain backdrop may be the print on a thing of its colour, so few are let pass.
PLAIN = RejectionSettings(min_area=0.001, max_area=0.98, max_contact=1.0, min_main=0.995)
LEAST_PAGE = 0.9  # the opaque share of a page
STRAY_PIXELS = 16
LEAST_HOLE = 0.005  # of a page
CORNER = 0.2  # of a page's shorter side: the most that rounding takes
BLACK_OR_WHITE = 0.9  # of a matte
CONVEX_HOLE = 0.95  # of its hull
THIN_MARGIN = 3  # pixels. A margin so thin says that the file is to be kept whole

_MATTE_NAME = re.compile(
    r"(?<![a-z])(alpha|matte|mask(crop)?|trimap|seg(mentation)?|label|gt|depth)s?(?![a-z])", re.IGNORECASE
)


class Cut(NamedTuple):
    rgba: Host
    matte: str  # what made the mask; empty if it came with the file


class Cutter(NamedTuple):
    always: Matting | None = None  # cuts out every photo
    busy: Matting | None = None  # cuts out those whose backdrop isn't plain

    def fingerprint(self) -> str:
        return "".join(model.fingerprint for model in self if model)

    def cut(self, rgba: Host, kind: Category) -> Cut:
        """A cut-out loses only stray marks. Raises UnusableError for a photo whose object is in doubt."""
        opaque = rgba[..., 3] >= OWNING_ALPHA
        if opaque.all():
            return self._cut_photo(np.ascontiguousarray(rgba[..., :3]), kind)
        if _is_inverted(rgba, opaque):
            raise UnusableError("its transparency seems inverted: the page is opaque, and the picture in it is not")
        page = _page(rgba, opaque)
        if page is not None:
            return self._cut_photo(page, kind)
        if _is_straightened(opaque) or not _is_trimmed(opaque):
            refuse_ground(rgba, kind)
        return Cut(alone(rgba, opaque, kind), "")

    def _cut_photo(self, rgb: Host, kind: Category) -> Cut:
        model = self.always
        if not model:
            try:
                rgba = cut_out(rgb, backdrop.matte(rgb), kind, PLAIN)
                refuse_ground(rgba, kind)
                refuse_bordered(rgba, kind)
                return Cut(backdrop.without_wide_fringe(rgba), backdrop.NAME)
            except UnusableError as error:
                if not self.busy or str(error) != backdrop.BUSY:
                    raise
            model = self.busy
        return Cut(cut_out(rgb, model.matte(rgb), kind, PHOTOS), model.name)


def refuse_matte(name: str, rgba: Host) -> None:
    """Matting tools save `a_alpha.png` beside `a.png`. Renderers save `a_depth.png` and the like, on pure black.

    `ski_mask.png` has other colours than black and white. Pure white on black is a matte whatever its name.
    """
    named = bool(_MATTE_NAME.search(name))
    on_black = not rgba[[0, 0, -1, -1], [0, -1, 0, -1], :3].any()
    if not (named or on_black) or (rgba[..., 3] < OWNING_ALPHA).any():
        return
    grey = rgba[..., 0]
    is_grey = bool((rgba[..., 1:3] == grey[..., None]).all())
    black_and_white = is_grey and np.mean((grey < FLAT) | (grey > 255 - FLAT)) > BLACK_OR_WHITE
    white_on_black = is_grey and on_black and np.array_equal(np.unique(grey), (0, 255))
    if white_on_black or (named and (black_and_white or on_black)):
        raise UnusableError("a matte, not a picture")


def _is_inverted(rgba: Host, opaque: Host) -> bool:
    """A frame or a washer has a convex hole with nothing under it: editors leave black, white or the backdrop."""
    if not (opaque[[0, -1]].all() and opaque[:, [0, -1]].all()) or np.mean(~opaque) < LEAST_HOLE:
        return False
    page = rgba[opaque][:, :3]
    hidden = rgba[~opaque][:, :3]
    plain = np.quantile(abs(page - np.median(page, 0)).max(1), 0.95) < FLAT
    blank = (hidden.max(1) < FLAT) | (hidden.min(1) > 255 - FLAT) | (abs(hidden - np.median(page, 0)).max(1) < FLAT)
    outlines, _ = cv2.findContours((~opaque).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hole = max(outlines, key=cv2.contourArea)
    shaped = cv2.contourArea(hole) < CONVEX_HOLE * cv2.contourArea(cv2.convexHull(hole))
    if np.mean(~opaque) < LEAST_PICTURED:
        return bool(plain and blank.mean() < 0.5)
    return bool(blank.mean() < 0.5 or (shaped and not plain))


def _page(rgba: Host, opaque: Host) -> Host | None:
    """The photo, if the file is one on a plain backdrop that has lost only a pixel, a column or its corners.

    Or if it is any photo that was padded with transparent bars.
    """
    padded = _is_padded(opaque)
    barred = np.count_nonzero(opaque) < LEAST_PAGE * opaque.size
    if barred and not padded:
        return None
    x, y, width, height = cv2.boundingRect(opaque.view(np.uint8))
    if x and y and x + width < opaque.shape[1] and y + height < opaque.shape[0]:  # a margin all round is meant
        return None
    page = rgba[y : y + height, x : x + width]
    missing = page[..., 3] < OWNING_ALPHA
    corner = max(1, round(CORNER * min(width, height)))
    if missing[corner:-corner].sum() + missing[:, corner:-corner].sum() > STRAY_PIXELS:
        return None

    rgb = cv2.inpaint(np.ascontiguousarray(page[..., :3]), missing.view(np.uint8), 3, cv2.INPAINT_TELEA)
    rounded = missing[[0, 0, -1, -1], [0, -1, 0, -1]].sum() > 1
    try:
        mask = backdrop.matte(rgb) >= OWNING_ALPHA
    except UnusableError as error:
        if padded and str(error) == backdrop.BUSY:
            return rgb
        return rgb if str(error) in (backdrop.FAINT, backdrop.HOLLOW) and not rounded else None
    return None if (rounded or barred) and is_print(rgb, mask, np.ones_like(mask)) else rgb


def _is_padded(opaque: Host) -> bool:
    """A perfect rectangle between two equal bars."""
    x, y, width, height = cv2.boundingRect(opaque.view(np.uint8))
    across = opaque.shape[1] - width
    down = opaque.shape[0] - height
    centred = abs(2 * x - across) <= 1 and abs(2 * y - down) <= 1
    return centred and bool(x) != bool(y) and bool(np.count_nonzero(opaque) == width * height)


def _is_straightened(opaque: Host) -> bool:
    """A photo that was turned reaches each side of its file, within a pixel or two, and only with a corner."""
    sides = opaque[:3].any(0), opaque[-3:].any(0), opaque[:, :3].any(1), opaque[:, -3:].any(1)
    return all(0 < side.mean() < 0.5 for side in sides)


def _is_trimmed(opaque: Host) -> bool:
    _, _, width, height = cv2.boundingRect(opaque.view(np.uint8))
    return bool(max(opaque.shape[1] - width, opaque.shape[0] - height) <= 2 * THIN_MARGIN)

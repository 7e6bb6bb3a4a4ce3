"""Which files are photos and not yet cut-outs, and who cuts them out."""

import re
from typing import NamedTuple

import cv2
import numpy as np

from segmill.engine.bank.dirt import VISIBLE
from segmill.engine.categories import Category
from segmill.engine.generation.rejection import RejectionSettings, cut_out
from segmill.engine.io.images import UnusableError
from segmill.engine.language import nouns
from segmill.engine.sources.cutting import backdrop
from segmill.engine.sources.cutting.borders import refuse_bordered
from segmill.engine.sources.source import Matting
from segmill.kernels.arrays import Host
from segmill.kernels.records import OWNING_ALPHA

# A product photo is often trimmed to its object, which then touches the frame and nearly fills it.
PHOTOS = RejectionSettings(min_area=0.001, max_area=0.98, max_contact=1.0)
# Pieces on a plain backdrop may be the print on a thing of its colour, so few are let pass.
PLAIN = RejectionSettings(min_area=0.001, max_area=0.98, max_contact=1.0, min_main=0.995)
LEAST_PAGE = 0.9  # the opaque share of a page
STRAY_PIXELS = 16
CORNER = 0.2  # of a page's shorter side: the most that rounding takes
LEAST_PICTURED = 0.05  # of a page. A smaller thing on it is a logo
MOST_SPANNED = 0.85  # of a page's width and height
ALONE = 0.998  # of all that is on a page, in its largest piece
FLAT = 12  # levels: the spread of colour in a printed symbol
SHEET = 0.985  # of the least rectangle round a mask, at any angle
INSET = 0.03  # of a sheet's sides: its blurred edge
BLACK_OR_WHITE = 0.9  # of a matte
PEER = 0.5  # of the largest piece: one as large may be another object
LEAST_OWN_OBJECT = 0.25  # of the mask. Many small pieces are a word or a spray
LEAST_EXTRA = 0.03  # of the largest piece: one as large may be another object, if it stands clear
CLEAR = 0.15  # of the largest piece's longer side
THIN_MARGIN = 3  # pixels. A margin so thin says that the file is to be kept whole
PAGE = "a picture on a plain page, which may be the object or only its photo (a 1-pixel margin keeps it whole)"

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
        """A cut-out comes back as it is. Raises UnusableError for a photo whose object is in doubt."""
        opaque = rgba[..., 3] >= OWNING_ALPHA
        if opaque.all():
            return self._cut_photo(np.ascontiguousarray(rgba[..., :3]), kind)
        if _is_inverted(rgba, opaque):
            raise UnusableError("its transparency seems inverted: a plain page is opaque, and the picture in it is not")
        page = _page(rgba, opaque)
        if page is not None:
            return self._cut_photo(page, kind)
        if _is_straightened(opaque) or not _is_trimmed(opaque):
            _refuse_page(rgba)
        _refuse_several(rgba, opaque, kind)
        return Cut(rgba, "")

    def _cut_photo(self, rgb: Host, kind: Category) -> Cut:
        model = self.always
        if not model:
            try:
                rgba = cut_out(rgb, backdrop.matte(rgb), kind, PLAIN)
                _refuse_page(rgba)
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


def _refuse_several(rgba: Host, opaque: Host, category: Category) -> None:
    """Two pictured things would get one box. A logo's letters are flat, and skis come in pairs."""
    mask = opaque.view(np.uint8)
    if cv2.connectedComponents(mask)[0] <= 2 or nouns.kind(category).nouns[0].plural_verb:
        return
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask)
    sizes = statistics[1:, cv2.CC_STAT_AREA]
    second, first = np.argsort(sizes)[-2:]
    peers = sizes[second] >= max(PEER * sizes[first], LEAST_OWN_OBJECT * sizes.sum())
    extra = sizes[second] >= LEAST_EXTRA * sizes[first] and _stands_clear(rgba, pieces, first + 1, second + 1)
    if not (peers or extra):
        return
    if all(_spread(rgba[pieces == piece + 1][:, :3]) >= FLAT for piece in (first, second)):
        raise UnusableError("it seems to show several objects (give each a file)")


def _stands_clear(rgba: Host, pieces: Host, main: int, other: int) -> bool:
    """Whether a wide gap parts two pieces, with not even a gauzy wing across it."""
    _, shown = cv2.connectedComponents((rgba[..., 3] >= VISIBLE).view(np.uint8))
    whole = (shown == shown[pieces == main][0]).view(np.uint8)
    gap = cv2.distanceTransform(1 - whole, cv2.DIST_L2, 3)[pieces == other].min()
    return bool(gap > CLEAR * max(cv2.boundingRect(whole)[2:]))


def _spread(colours: Host) -> float:
    return float(np.quantile(abs(colours - np.median(colours, 0)).max(1), 0.75))


def _is_inverted(rgba: Host, opaque: Host) -> bool:
    """A frame or a washer has nothing under its hole: editors leave black or white there, or the backdrop."""
    if not (opaque[[0, -1]].all() and opaque[:, [0, -1]].all()) or np.mean(~opaque) < LEAST_PICTURED:
        return False
    page = rgba[opaque][:, :3]
    hidden = rgba[~opaque][:, :3]
    plain = np.quantile(abs(page - np.median(page, 0)).max(1), 0.95) < FLAT
    blank = (hidden.max(1) < FLAT) | (hidden.min(1) > 255 - FLAT) | (abs(hidden - np.median(page, 0)).max(1) < FLAT)
    return bool(plain and blank.mean() < 0.5)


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
    return None if (rounded or barred) and _is_print(rgb, mask) else rgb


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


def _refuse_page(rgba: Host) -> None:
    """A rectangle that shows one thing on a plain backdrop may be a photo with a border, or a printed box."""
    mask = (rgba[..., 3] >= OWNING_ALPHA).view(np.uint8)
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return
    centre, (width, height), angle = cv2.minAreaRect(np.concatenate(outlines))
    if min(width, height) < backdrop.LEAST_SIDE or np.count_nonzero(mask) < SHEET * width * height:
        return
    size = round((1 - 2 * INSET) * width), round((1 - 2 * INSET) * height)
    upright = np.asarray(cv2.getRotationMatrix2D(centre, angle, 1), np.float64)
    upright[:, 2] += np.divide(size, 2) - centre
    rgb = cv2.warpAffine(np.ascontiguousarray(rgba[..., :3]), upright, size)
    try:
        pictured = backdrop.matte(rgb) >= OWNING_ALPHA
    except UnusableError:
        return
    if not _is_print(rgb, pictured):
        raise UnusableError(PAGE)


def _is_print(rgb: Host, mask: Host) -> bool:
    """Cards, signs and phones have round corners too. Their print is in pieces, small, all over them, or flat."""
    sizes = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    if sizes.max(initial=0) < max(ALONE * sizes.sum(), LEAST_PICTURED * mask.size):
        return True
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    if min(width / mask.shape[1], height / mask.shape[0]) > MOST_SPANNED:
        return True
    return bool(_spread(rgb[mask]) < FLAT and np.median(rgb[~mask], 0).min() < backdrop.WHITE)

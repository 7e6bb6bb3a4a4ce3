"""Places and sizes from the boxes of a COCO file's images."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from segmill.engine.errors import SegmillError
from segmill.engine.io.sharing import Shared
from segmill.engine.layout.kind import ATTEMPTS, Draw, Layout, Wanted
from segmill.engine.layout.settings import LayoutSettings
from segmill.engine.rng import Purpose, draws
from segmill.engine.sources.coco_file import Annotation, Photo, read_coco
from segmill.engine.wording import counted
from segmill.kernels.arrays import Host

BOX_FILL = 0.55  # about how much of its box a mask covers
SMALLEST = 36  # pixels on the canvas; a smaller box shows nothing that could be recognised
PLACED_ATTEMPTS = 6  # with `use_once`, layouts that a scene tries before it gives up their places
VARIED = 100  # layouts; of fewer, the user is told

Place = tuple[float, float, float]  # a box's area and centre on the canvas

_decode = msgspec.json.Decoder(tuple[float, float, float, float], strict=False).decode


class Kind(Layout):
    def __init__(self, settings: LayoutSettings, width: int, height: int) -> None:
        super().__init__(settings, width, height)
        self._canvas = np.array([width, height])
        path = Path(settings.boxes)
        objects = settings.objects
        content = read_coco(path)
        unused = Counter("of an image that is not listed" for _ in content.orphans)
        scenes = []
        for photo, annotations in content.photos:
            found = [_place(annotation, photo, width, height) for annotation in annotations]
            unused.update(reason for reason in found if isinstance(reason, str))
            places = sorted((place for place in found if not isinstance(place, str)), reverse=True)
            if len(places) >= objects[0]:
                scenes.append(places[: objects[1]])
        causes = "; ".join(f"{count:,} × {reason}" for reason, count in unused.most_common())
        passed_over = f" Boxes passed over: {causes}." if unused else ""
        if not scenes:
            raise SegmillError(
                f"layout.boxes: no image in {path} has {objects[0]} boxes or more. Lower layout.objects.{passed_over}"
            )
        short = len(content.photos) - len(scenes)
        note = f"layout.boxes: every scene repeats one of {counted(len(scenes), 'layout')} from {path.name}."
        if short:
            note += f" Left out, with under {objects[0]} usable boxes (see layout.objects): {counted(short, 'image')}."
        self.notes = [note + passed_over] if short or unused or len(scenes) < VARIED else []
        self._starts = np.cumsum([0, *map(len, scenes)])
        self._counts = np.diff(self._starts)
        self._by_count = np.argsort(self._counts, kind="stable")
        self._places = Shared(np.array([place for scene in scenes for place in scene]).ravel())
        self.fingerprint = xxhash.xxh3_128_hexdigest(self._starts.tobytes() + self._places.array.tobytes())

    def wanted(self, draw: Draw) -> Wanted:
        uniforms = draws(draw.seed, Purpose.SIZES, draw.indices * ATTEMPTS + draw.attempts, 1)[:, 0]
        before = None
        if draw.in_turn:
            chosen, before = self._in_turn(draw, uniforms)
        else:
            chosen = (uniforms * len(self._counts)).astype(np.int64)
        every = self._places.array.reshape(-1, 3)
        places = every[np.minimum(self._starts[chosen, None] + np.arange(self.slots), len(every) - 1)]
        stretch = (draw.width, draw.height) / self._canvas
        areas = BOX_FILL * places[..., 0] * stretch.prod()
        centres = places[..., 1:] * stretch
        if draw.in_turn:  # rather than lose their turn, the segments keep the boxes' sizes and go where there is room
            centres[draw.attempts >= PLACED_ATTEMPTS] = np.nan
        return Wanted(self._counts[chosen], areas, centres, before)

    def _in_turn(self, draw: Draw, uniforms: Host) -> tuple[Host, Host]:
        """Scenes take the layouts' counts in turn, so that the total before each is known. Any of that count serves."""
        laps, turns = np.divmod(draw.indices, len(self._counts))
        ranked = self._counts[self._by_count]
        first = np.searchsorted(ranked, self._counts[turns], "left")
        alike = np.searchsorted(ranked, self._counts[turns], "right") - first
        chosen = self._by_count[first + (uniforms * alike).astype(np.int64)]
        return chosen, laps * self._starts[-1] + self._starts[turns]

    def scales(self, segments: Host, areas: Host) -> Host:
        """A segment's box, not its mask, is brought to the size of the file's."""
        return np.asarray(np.sqrt(areas / (BOX_FILL * segments["width"] * segments["height"])))


def _place(annotation: Annotation, photo: Photo, width: int, height: int) -> Place | str:
    """The box's place on the canvas, or the reason why it has none."""
    try:
        x, y, w, h = _decode(annotation.bbox)
    except msgspec.DecodeError:
        return "not four numbers"
    if annotation.iscrowd:
        return "a crowd"
    if not (0 < x + w / 2 < photo.width and 0 < y + h / 2 < photo.height and w > 0):
        return "empty, or centred outside its image"
    across = width / photo.width
    down = height / photo.height
    area = min(w * across * h * down, width * height)
    if area < SMALLEST:
        return f"under {SMALLEST} pixels on the canvas"
    return area, (x + w / 2) * across, (y + h / 2) * down

"""Where a sample's pixels are once it is mirrored, cropped, padded or scaled."""

from typing import NamedTuple

from segmill.engine.sample import Sample, SceneObject

Box = tuple[float, float, float, float]  # left, top, right, bottom

HUE_LIMIT = 0.02  # of the colour wheel; past it, a clear red may be an orange
STRETCH_LIMIT = 0.02  # sides that are rounded to whole pixels differ in scale by less
SLACK = 1e-6  # pixels of rounding error


class View(NamedTuple):
    """Where a sample's pixels went: (x, y) is now at (x * scale_x + shift_x, y * scale_y + shift_y)."""

    width: float
    height: float
    # The part of the sample that still shows, in the sample's own pixels.
    left: float
    top: float
    right: float
    bottom: float
    scale_x: float = 1  # negative in a mirror
    scale_y: float = 1
    shift_x: float = 0
    shift_y: float = 0
    hue: float = 0  # how far colours have turned, as a share of the wheel
    distorted: bool = False  # by something that the other fields can't describe

    @classmethod
    def of(cls, sample: Sample) -> "View":
        return cls(sample.width, sample.height, 0, 0, sample.width, sample.height)

    @property
    def mirrored(self) -> bool:
        return self.scale_x < 0

    @property
    def stretched(self) -> bool:
        return abs(abs(self.scale_x) / self.scale_y - 1) > STRETCH_LIMIT

    @property
    def recoloured(self) -> bool:
        return self.hue > HUE_LIMIT

    def flip(self) -> "View":
        return self._replace(scale_x=-self.scale_x, shift_x=self.width - self.shift_x)

    def resize(self, width: float, height: float) -> "View":
        across = width / self.width
        down = height / self.height
        return self._replace(
            width=width,
            height=height,
            scale_x=self.scale_x * across,
            scale_y=self.scale_y * down,
            shift_x=self.shift_x * across,
            shift_y=self.shift_y * down,
        )

    def crop(self, left: float, top: float, width: float, height: float) -> "View":
        """What lies beyond the canvas is blank, so this pads too."""
        shift_x = self.shift_x - left
        shift_y = self.shift_y - top
        sides = (-shift_x / self.scale_x, (width - shift_x) / self.scale_x)
        return self._replace(
            width=width,
            height=height,
            left=max(self.left, min(sides)),
            top=max(self.top, -shift_y / self.scale_y),
            right=min(self.right, max(sides)),
            bottom=min(self.bottom, (height - shift_y) / self.scale_y),
            shift_x=shift_x,
            shift_y=shift_y,
        )

    def place(self, box: Box) -> Box:
        """Where the part of a box that still shows is now."""
        xs = [min(max(x, self.left), self.right) * self.scale_x + self.shift_x for x in box[::2]]
        ys = [min(max(y, self.top), self.bottom) * self.scale_y + self.shift_y for y in box[1::2]]
        return min(xs), ys[0], max(xs), ys[1]

    def holds(self, box: Box) -> bool:
        """Whether all of a box still shows."""
        return max(self.left - box[0], self.top - box[1], box[2] - self.right, box[3] - self.bottom) < SLACK

    def frames(self, sample: Sample) -> bool:
        """Whether the canvas is the whole sample and nothing more."""
        whole = (0, 0, sample.width, sample.height)
        padding = max(
            self.width - sample.width * abs(self.scale_x),
            self.height - sample.height * self.scale_y,
        )
        return self.holds(whole) and padding < SLACK


def corners(item: SceneObject) -> Box:
    x, y, w, h = item.bbox
    return x, y, x + w, y + h

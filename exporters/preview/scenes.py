"""Samples as cards: the image, its masks and boxes as SVG over it, and its expressions. `scenes.js` lights them."""

from collections.abc import Sequence
from html import escape

import cv2
import numpy as np

from segmill.engine.compositor.encoders import encode_jpeg
from segmill.engine.sample import Expression, Sample, SceneObject
from segmill.engine.wording import counted
from segmill.exporters.dataset.shards import Stored
from segmill.exporters.masks.bitmaps import boxed_mask
from segmill.exporters.preview.contact_sheet import object_colour, short_name, thumbnail
from segmill.exporters.preview.shell import data_url, section

SIDE = 640
QUALITY = 80


def gallery(cards: Sequence[str], note: str) -> str:
    switches = "".join(
        f'<label><input type="checkbox" id="{name.lower()}"{checked}>{name}</label>'
        for name, checked in (("Masks", " checked"), ("Boxes", ""), ("Names", " checked"))
    )
    body = f'<div class="scenes">{"".join(cards)}</div>'
    return section("Scenes", note, body, f'<div class="switches">{switches}</div>')


def card(stored: Stored) -> str:
    sample = stored.labels()
    key = escape(stored.key)
    pixels = thumbnail(stored, min(SIDE, max(sample.width, sample.height)))
    whole = 'width="100%" height="100%"'
    shapes = "".join(_shape(item, sample.width / pixels.shape[1]) for item in sample.objects)
    names = "".join(_name(item, sample) for item in sample.objects)
    about = counted(len(sample.objects), "object")
    if not sample.exhaustive:
        about += " · may show others"
    said = "".join(map(_expression, sample.expressions)) or '<li class="empty">No expressions.</li>'
    return (
        f'<article class="scene"><div class="picture">'
        f'<svg viewBox="0 0 {sample.width} {sample.height}" role="img" aria-label="Scene {key}">'
        f'<image {whole} preserveAspectRatio="none" href="{data_url(encode_jpeg(pixels, QUALITY), "image/jpeg")}"/>'
        f'<mask id="holes-{key}"><rect {whole} fill="white"/><g class="holes"></g></mask>'
        f'<rect class="shade" {whole} mask="url(#holes-{key})"/>{shapes}</svg>{names}</div>'
        f"<h3><code>{key}</code><span>{about}</span></h3><ul>{said}</ul></article>"
    )


def _marks(item: SceneObject, style: str = "") -> str:
    return f'data-id="{item.id}" style="--tint:#{bytes(object_colour(item.id)).hex()};{style}"'


def _shape(item: SceneObject, shrink: float) -> str:
    x, y, w, h = item.bbox
    origin = "crowd" if item.iscrowd else item.origin
    tip = f"{item.phrase or item.category}\n{item.area:,} px, {item.visible_fraction:.0%} visible, {origin}"
    return (
        f'<g class="object" {_marks(item)}><title>{escape(tip)}</title>'
        f'<path d="{_outline(item, shrink)}"/><rect x="{x}" y="{y}" width="{w}" height="{h}"/></g>'
    )


def _outline(item: SceneObject, shrink: float) -> str:
    """A path along the pixels' edges, holes and pieces included, within 0.75 of a thumbnail's pixel."""
    # Contours join pixels' centres. At twice the size those lie inside the corners, which rounding up then finds.
    doubled = cv2.resize(boxed_mask(item), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        simpler = cv2.approxPolyDP(contour, 1.5 * shrink, closed=True)
        points = ((simpler if len(simpler) > 3 else contour)[:, 0] + 1) // 2 + item.bbox[:2]
        rings.append(f"M{points[0, 0]} {points[0, 1]}l{' '.join(map(str, np.diff(points, axis=0).ravel()))}z")
    return "".join(rings)


def _name(item: SceneObject, sample: Sample) -> str:
    x, y, w, _ = item.bbox
    # A name grows towards the middle, so that the picture's edge doesn't cut it.
    side = f"left:{x / sample.width:.1%}" if 2 * x + w < sample.width else f"right:{1 - (x + w) / sample.width:.1%}"
    return f'<span class="name" {_marks(item, f"{side};--y:{y / sample.height:.1%}")}>{escape(short_name(item))}</span>'


def _expression(said: Expression) -> str:
    reach = {0: "no target · ", 1: ""}.get(len(said.targets), f"{len(said.targets)} targets · ")
    return (
        f'<li tabindex="0" data-targets="{" ".join(map(str, said.targets))}">'
        f"<span>{escape(said.text)}</span><small>{reach}{said.type}</small></li>"
    )

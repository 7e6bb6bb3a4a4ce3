"""What each format does to take in new scenes."""

import posixpath
from functools import cached_property

import cv2
import numpy as np

from segmill.engine.io.files import printable
from segmill.engine.sample import Sample
from segmill.engine.sources.labelled import LabelledPhoto
from segmill.exporters.exporting.format import Context, Documents, Scene
from segmill.exporters.exporting.spool import Records, Spool
from segmill.exporters.extending.hosted import as_labelled
from segmill.exporters.extending.lists import extended_lists, labelled_lists
from segmill.exporters.extending.target import Target, beside

KEYS = "keys"  # the stream of the new images' names


class Extension:
    """Making one refuses a dataset that can't be extended. `write` runs in any process, and in any order."""

    suffix = ".jpg"  # of the new images

    def __init__(self, target: Target) -> None:
        self.target = target
        self.photo = target.photo  # new files go beside these two
        self.labels = target.labels
        self.masks = target.shape != "box"  # whether pasted objects' labels are made from their masks
        stale = *target.tables(), *map(printable, labelled_lists(target))
        self.notes = [f"{name} lists none of the new images. If your loader reads it, add them." for name in stale]
        if len({posixpath.dirname(entry.file) for entry in target.dataset.training if entry.file}) > 1:
            self.notes.append("All the new images go in one folder, whatever they are made from.")
        self.notes += [f"The new images get no labels in {name}." for name in target.dataset.unread_formats]

    @cached_property
    def context(self) -> Context:
        return Context(self.target.dataset.categories, "polygon", 0, 0)

    def folders(self) -> list[str]:
        """Those that `write` saves in."""
        return [posixpath.dirname(name) for name in (self.photo, self.labels, *self.target.example.masks)]

    def add(self, index: int, sample: Sample, jpeg: bytes, host: LabelledPhoto | None, spool: Spool) -> None:
        scene = Scene(index, self.target.key(index), as_labelled(sample, host, masks=self.masks), self.suffix)
        image = _as_png(jpeg) if self.suffix.lower() == ".png" else jpeg
        spool.save(beside(self.photo, scene.file_name), image)
        spool.append(KEYS, f"{scene.key}\n".encode())
        self.write(scene, host, spool)

    def write(self, scene: Scene, host: LabelledPhoto | None, spool: Spool) -> None:
        """The scene's labels. Its id counts the new images from 0."""
        raise NotImplementedError

    def documents(self, records: Records) -> Documents:
        """The dataset's files that change."""
        keys = keys_in(records, KEYS)
        return extended_lists(self.target, self.suffix, lambda _: keys)


def keys_in(records: Records, stream: str) -> list[str]:
    return b"".join(records.stream(stream)).decode().split()


def own_suffix(photo: str) -> str:
    """For a format whose loaders add one suffix to every name."""
    suffix = posixpath.splitext(photo)[1]
    return suffix if suffix.lower() in (".png", ".jpg", ".jpeg") else ".jpg"


def _as_png(jpeg: bytes) -> bytes:
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert pixels is not None
    return cv2.imencode(".png", pixels)[1].tobytes()

"""A user's labelled photos as the validation side of an export. Their files are copied byte for byte."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from segmill.engine.bank.origins import refuse_namesakes
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import printable
from segmill.engine.io.images import UnusableError
from segmill.engine.io.likeness import at_hand, likenesses
from segmill.engine.sample import Sample
from segmill.engine.sources.labelled import LabelledPhoto
from segmill.engine.wording import counted
from segmill.exporters.exporting.format import IDS_PER_IMAGE, Scene
from segmill.exporters.exporting.inputs import held_out_origins
from segmill.exporters.exporting.leaks import Origin, Watch
from segmill.exporters.exporting.real import Relabeller
from segmill.exporters.exporting.side import Side
from segmill.exporters.exporting.spool import Spool, Tally
from segmill.exporters.exporting.upright import frame_of
from segmill.pipelines.export.shards import Shards
from segmill.pipelines.run.progress import Progress

NAMED = 10  # of the photos that are left out
ROTATED = "photos with an EXIF rotation (labelled upright)"
# Ultralytics passes over a file with any other suffix. Decoders go by the content, so such a file is called .jpg.
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif")


@dataclass(frozen=True)
class RealPhotos:
    source: Path  # as the user named it
    folder: Path
    entries: list[LabelledPhoto]
    files: list[str]  # of all the dataset's photos, in any split
    tests: list[str]  # of its test photos, which must stay as unseen as the entries
    relabeller: Relabeller
    notes: list[str]

    def __len__(self) -> int:
        return len(self.entries)

    def write(self, side: Side, workers: int | None, progress: Progress) -> Tally:
        """In this process, since the photos are only copied."""
        tally = Tally()
        faults = []
        objects = 0
        progress.start(len(self), 0, "photos")
        with side.spool(0, "photos", tally) as spool:
            for number, entry in enumerate(self.entries, 1):
                try:
                    objects += len(self._write(number, entry, side, spool).objects)
                except UnusableError as error:
                    faults.append(f"{entry.fault.name if entry.fault else entry.photo.name}: {error}")
                    tally.left_out[f"photos ({error})"] += 1
                progress.advance(1)
        if not objects:
            cause = f" {counted(len(faults), 'photo')} can't be used, such as {faults[0]}." if faults else ""
            raise SegmillError(f"`validation`: {self.source} has no object to score a model on.{cause}")
        self.notes.extend(f"Left out of the validation set: {fault}." for fault in faults[:NAMED])
        return tally

    def _write(self, number: int, entry: LabelledPhoto, side: Side, spool: Spool) -> Sample:
        if entry.fault:
            raise UnusableError(entry.fault.reason)
        if len(entry.objects) >= IDS_PER_IMAGE:
            raise UnusableError(f"it has {IDS_PER_IMAGE:,} objects or more")
        path = self.folder / entry.file
        frame = frame_of(path, entry)
        left_out = Counter[str]()
        sample = self.relabeller.sample(entry, frame, left_out)
        # Lists of names are split at spaces and read in any encoding. The number keeps each name unique.
        stem = re.sub(r"[^A-Za-z0-9_-]+", "_", path.stem)[:100]
        suffix = path.suffix.lower() if path.suffix.lower() in _SUFFIXES else ".jpg"
        scene = Scene(number, side.key(f"{number:06}-{stem}"), sample, side.format.validation.suffix or suffix)
        side.write(scene, path.read_bytes(), spool)
        spool.tally.left_out.update(left_out)
        spool.tally.written.update([ROTATED] * frame.rotated)
        return sample

    def watch(self, tally: Tally, training: Shards) -> Watch:
        """The training set may know a photo by any end of its path."""
        files = [entry.file for entry in self.entries if not entry.fault] + self.tests
        paths = [PurePosixPath(printable(file)).parts for file in files]
        ends = {Origin("background", "/".join(parts[start:])) for parts in paths for start in range(len(parts))}
        own = list(zip(map(printable, files), likenesses(self.folder, files), strict=True))
        images = {likeness.digest: name for name, likeness in own}
        pictures = at_hand(training.pictures(self.notes), self.folder, self.files)
        cutouts = [(origin.name, likeness) for origin, likeness in pictures if origin.role != "background"]
        refuse_namesakes("`validation`", cutouts, [name for name, _ in own])
        return Watch(ends, images=images, copies=held_out_origins(pictures, own))

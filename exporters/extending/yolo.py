"""YOLO: a text file for each new image, with rows of the kind that the dataset has."""

import numpy as np

from segmill.engine.errors import SegmillError
from segmill.engine.sample import SceneObject
from segmill.engine.sources.labelled import LabelledPhoto
from segmill.engine.sources.yolo_config import read_config
from segmill.exporters.exporting.format import Documents, Scene
from segmill.exporters.exporting.given import GivenObject, given_polygons, has_mask
from segmill.exporters.exporting.spool import Records, Spool, Tally
from segmill.exporters.extending.data_yaml import DataYaml
from segmill.exporters.extending.extension import KEYS, Extension, keys_in
from segmill.exporters.extending.lists import extended_lists
from segmill.exporters.extending.target import Target, beside
from segmill.exporters.formats import yolo, yolo_boxes, yolo_obb


class Yolo(Extension):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        file = target.dataset.class_file
        self._yaml = None
        if not (file and target.dataset.configured):
            return
        config = read_config(file)
        if config.keypoint_columns:
            raise SegmillError(f"{file} has keypoints, which augment can't give to pasted objects.")
        self._yaml = DataYaml(target, config)
        self.notes += self._yaml.notes
        if folder := self._yaml.own_folder:
            self.photo = f"{folder}/images/"
            self.labels = f"{folder}/labels/"

    def write(self, scene: Scene, host: LabelledPhoto | None, spool: Spool) -> None:
        objects = scene.sample.objects
        row: yolo.Row
        if self.target.shape == "oriented box":
            row = _corners_row
        elif self.target.shape == "mask" and all(has_mask(item) or given_polygons(item) for item in objects):
            # A polygon that covers no pixel stays one: for a single box, Ultralytics drops all the dataset's masks.
            row = yolo.polygon_row
        else:  # Ultralytics misreads a file that has both boxes and polygons
            row = yolo_boxes.box_row
        spool.save(beside(self.labels, f"{scene.key}.txt"), yolo.rows(row, objects, self.context, Tally()))

    def documents(self, records: Records) -> Documents:
        keys = keys_in(records, KEYS)
        changed = extended_lists(self.target, self.suffix, lambda _: [] if self.photo != self.target.photo else keys)
        if self._yaml:
            changed |= self._yaml.documents([beside(self.photo, key + self.suffix) for key in keys])
        return changed


def _corners_row(item: SceneObject, tally: Tally) -> bytes:
    if isinstance(item, GivenObject) and item.corners:
        return yolo.numbers(np.reshape(item.corners, (-1, 2)), item)
    return yolo_obb.corners_row(item, tally)

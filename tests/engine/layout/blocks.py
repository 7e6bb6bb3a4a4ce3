"""Banks of plain coloured blocks, and what a scene's masks say of their poses."""

import json

import cv2
import numpy as np

from segmill.api import Scenes, import_bank
from tests.support import block, save_image

RED = (250, 10, 10)
GREEN = (10, 250, 10)
WHOLE = {"layout.min_visible": 1, "layout.mean_visible": 1}


def bank_of(folder, names, size=(30, 90), colour=RED):
    """The blocks are faintly shaded, since flat ones of one colour would be kept apart."""
    rgba = block(*size, colour)
    rgba[: size[1] // 2, :, np.argmax(colour)] -= 16
    for name in names:
        save_image(folder / "cutouts" / name / "a.png", rgba)
    import_bank(folder / "cutouts", folder / "bank", workers=1)
    return folder / "bank"


def scenes_of(bank, count, settings=None, **keywords):
    settings = {"expressions.enabled": False} | (settings or {})
    return list(Scenes(bank, count, settings=settings, **keywords))


def masks_of(scenes, name):
    return [mask for scene in scenes for mask, label in zip(scene.masks, scene.labels, strict=True) if label == name]


def boxes_of(scenes, name):
    return np.concatenate([scene.boxes[[label == name for label in scene.labels]] for scene in scenes])


def lean(mask):
    """The degrees between its long axis and the vertical."""
    x, y = np.linalg.eigh(np.cov(np.nonzero(mask)[::-1]))[1][:, 1]
    return np.degrees(np.arctan2(abs(x), abs(y)))


def write_labels(path, photos, size=(240, 160)):
    """A COCO file with no photos. An object is a name, and a box or an OpenCV rotated rectangle."""
    names = sorted({name for objects in photos for name, _ in objects})
    annotations = []
    for number, objects in enumerate(photos):
        for name, shape in objects:
            item = {"id": len(annotations) + 1, "image_id": number, "category_id": names.index(name) + 1, "bbox": shape}
            if len(shape) == 3:
                points = cv2.boxPoints(shape)
                item |= {"bbox": cv2.boundingRect(points), "segmentation": [points.ravel().tolist()]}
            annotations.append(item)
    images = [{"id": n, "file_name": f"{n}.jpg", "width": size[0], "height": size[1]} for n in range(len(photos))]
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path

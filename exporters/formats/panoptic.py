"""COCO panoptic: a PNG of segment ids for each image. The background is void."""

import numpy as np

from segmill.engine.sample import Sample
from segmill.exporters.exporting.format import Context, Documents, Format, Scene, Validation, note_objects_only
from segmill.exporters.exporting.spool import Records, Spool
from segmill.exporters.formats import coco
from segmill.exporters.masks.id_png import id_png
from segmill.exporters.masks.runs import measure, runs_of
from segmill.kernels.arrays import Host
from segmill.kernels.cpu.jit import compiled

PNGS = "panoptic"


@compiled
def _topmost(runs: Host, numbers: Host, width: int, height: int) -> tuple[Host, Host]:
    """Runs that cover the image once, and their numbers. The given ones are in order of x, and then from the back."""
    covering = np.empty((2 * len(runs) + width, 3), np.int64)
    owners = np.empty(len(covering), np.int64)
    count = 0
    stop = 0
    for x in range(width):
        start = stop
        while stop < len(runs) and runs[stop, 0] == x:
            stop += 1
        y = 0
        while y < height:
            owner = 0
            end = height
            for r in range(start, stop):
                if runs[r, 1] > y:
                    end = min(end, runs[r, 1])
                elif runs[r, 2] > y:
                    owner = numbers[r]
                    end = runs[r, 2]
            covering[count, 0] = x
            covering[count, 1] = y
            covering[count, 2] = end
            owners[count] = owner
            count += 1
            y = end
    return covering[:count], owners[:count]


def _flatten(sample: Sample) -> tuple[Host, Host]:
    """The runs that cover the image, as `runs_of` gives them, and each one's object by number from 1."""
    # Masks that overlap have no known depth. Crowds go below single objects, and large below small: a cup on a table.
    layers = sorted(enumerate(sample.objects, 1), key=lambda pair: (-pair[1].iscrowd, -pair[1].area))
    own_runs = [runs_of(item.segmentation) for _, item in layers]
    numbers = np.repeat(np.array([number for number, _ in layers], np.int64), list(map(len, own_runs)))
    runs = np.concatenate([np.empty((0, 3), np.int64), *own_runs])
    order = np.argsort(runs[:, 0].astype(np.uint16), kind="stable")
    return _topmost(runs.take(order, 0), numbers[order], sample.width, sample.height)


def write(scene: Scene, context: Context, spool: Spool) -> None:
    sample = scene.sample
    left_out = spool.tally.left_out
    segments = []
    runs, owners = _flatten(sample)
    for number, item in enumerate(sample.objects, 1):
        own = runs.compress(owners == number, 0)
        if not len(own):
            left_out["objects that other masks cover wholly"] += 1
            continue
        area, box = measure(own)
        left_out["pixels of masks that other masks overlap"] += item.area - area
        segments.append(
            {"id": number, "category_id": item.category_id, "bbox": box, "area": area, "iscrowd": item.iscrowd}
        )
    name = f"{scene.key}.png"
    spool.save(f"{PNGS}/{name}", id_png(runs[:, 0], runs[:, 1], owners, sample.width, sample.height))
    spool.extend("images", [coco.image_record(scene)])
    spool.extend("annotations", [{"image_id": scene.id, "file_name": name, "segments_info": segments}])
    spool.tally.written["segments"] += len(segments)
    note_objects_only(sample, left_out)


def documents(context: Context, records: Records) -> Documents:
    categories = [coco.category_record(category) | {"isthing": 1} for category in context.categories]
    return {"panoptic.json": coco.document(categories, records)}


FORMAT = Format(write, documents, folders=(PNGS,), validation=Validation(needs="masks"))

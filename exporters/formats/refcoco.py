"""RefCOCO: COCO instances, and a pickled list of refs that each have one target."""

import pickle
import re
from collections.abc import Iterator
from itertools import chain

from segmill.engine.sample import Expression
from segmill.exporters.exporting.format import Context, Documents, Format, Scene, Validation, note_unlabelled
from segmill.exporters.exporting.spool import Records, Spool
from segmill.exporters.formats import coco

PROTOCOL = 2  # it has no frames and numbers its memos outright, so pickles can be joined
IN_ONE_FILE = Validation(root="", needs="expressions")  # a ref's `split` tells the sides apart


def _sentence(sent_id: int, expression: Expression) -> coco.Record:
    sent = " ".join(expression.text.lower().split())
    return {"sent_id": sent_id, "raw": expression.text, "sent": sent, "tokens": re.findall(r"\w+", sent)}


def refs_of(scene: Scene, context: Context, spool: Spool, *, general: bool) -> Iterator[coco.Record]:
    """A ref for each set of targets, with lists for `ann_id` and `category_id`. Unless `general`, only sets of one."""
    objects = scene.sample.objects
    tally = spool.tally
    note_unlabelled(scene.sample, tally.left_out)
    places = {item.id: place for place, item in enumerate(objects)}
    groups: dict[tuple[tuple[int, ...], int], list[coco.Record]] = {}
    for number, expression in enumerate(scene.sample.expressions, 1):
        targets = tuple(sorted(places[target] for target in expression.targets))
        if any(objects[place].iscrowd for place in targets):
            tally.left_out["expressions that refer to a crowd"] += 1
        elif len(targets) != 1 and not general:
            tally.left_out["expressions with no target or several (grefcoco keeps them)"] += 1
        else:
            # Expressions with no target are not about one thing, so each is a ref of its own.
            sentences = groups.setdefault((targets, 0 if targets else number), [])
            sentences.append(_sentence(scene.id_of(number), expression))
    for number, ((targets, _), sentences) in enumerate(groups.items(), 1):
        tally.written.update({"refs": 1, "sentences": len(sentences)})
        yield {
            "ref_id": scene.id_of(number),
            "image_id": scene.id,
            "file_name": scene.file_name,
            "split": context.side,
            "ann_id": [scene.id_of(place + 1) for place in targets] or [-1],
            "category_id": [objects[place].category_id for place in targets] or [-1],
            "sent_ids": [sentence["sent_id"] for sentence in sentences],
            "sentences": sentences,
        }


def write(scene: Scene, context: Context, spool: Spool) -> None:
    masks = {item.id: coco.segmentation(item, context) for item in scene.sample.objects}
    # Loaders look at segmentation[0] to tell polygons from RLE.
    listed = {key: mask if isinstance(mask, list) else [mask] for key, mask in masks.items()}
    coco.write_instances(scene, coco.image_record(scene), listed, spool)
    for ref in refs_of(scene, context, spool, general=False):
        single = ref | {"ann_id": ref["ann_id"][0], "category_id": ref["category_id"][0]}
        spool.append("refs", pickle.dumps(single, PROTOCOL)[2:-1] + pickle.APPEND)


def documents(context: Context, records: Records) -> Documents:
    opening = pickle.PROTO + bytes([PROTOCOL]) + pickle.EMPTY_LIST
    return coco.documents(context, records) | {"refs(unc).p": chain([opening], records.stream("refs"), [pickle.STOP])}


FORMAT = Format(write, documents, masks=("rle", "polygon"), validation=IN_ONE_FILE)

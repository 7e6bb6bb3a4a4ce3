"""The recipes that make more images like a dataset's: one for each kind of photo that is pasted on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from segmill.engine.backgrounds.whole_hosts import typical_size
from segmill.engine.bank.origins import cut_from_photos
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.files import walk
from segmill.engine.io.folders import write_whole
from segmill.engine.io.images import SUFFIXES
from segmill.engine.layout.like.survey import Survey, survey_of
from segmill.engine.sources.labelled import LabelledDataset
from segmill.pipelines.augment.cleared import write_cleared
from segmill.pipelines.augment.cutouts import FIT, LEAST, OwnCutouts
from segmill.pipelines.recipes.recipe import Recipe, make_recipe

OBJECTS = 3, 6  # at the least: a host keeps its own, and more must be tried than will find room
REPEATS = 20  # of a photo with its own objects in place. Further scenes are on the photos cleared of them
# Each recipe has its own seed, so as not to paste the same objects over again.
SEEDS = {"hosts": 0, "backgrounds": 1 << 61, "cleared": 1 << 59, "empty": 1 << 58}
SHARD_SIZE = 250  # a shard is a worker's task, and most jobs are small
BOX_FILL = 0.55  # about how much of its box a mask covers
# The bins of sizes begin at half of the smaller objects' area, and end at the larger ones', within these shares.
QUANTILES = (0.1, 0.3, 0.6, 0.9)
LOWEST_EDGE = 1 / 4000
HIGHEST_EDGES = (0.01, 0.03, 0.08, 0.15)
CARRY_IGNORED = "labelme", "png_masks", "voc"  # formats in which a new image gets its host's regions to ignore
_OWN = ("banks", "count", "size", "backgrounds", "expressions", "selection.categories", "selection.split")


def recipes_for(
    source: Path,
    dataset: LabelledDataset,
    work: Path,
    count: int,
    own: OwnCutouts | None,
    banks: Sequence[str | Path],
    backgrounds: Path | None,
    clear: bool,
    given: Mapping[str, Any],
) -> dict[Path, Recipe]:
    """By the folder for each one's shards."""
    entries: list[dict[str, Any]] = [{"path": str(own.bank), "min_scores": {FIT: 1}}] if own else []
    # The dataset's format can't say that an object within a segment has no label.
    borrowed = {"adds_categories": False, "enclosing": False}
    entries += [borrowed | {"path": str(bank), "min_scores": _least_scores(bank)} for bank in banks]
    common = {
        "banks": entries,
        "shard_size": SHARD_SIZE,
        "expressions.enabled": False,
        "selection.group": 1,  # groups serve only expressions
        **_layout(source, dataset, given),
    }
    if not given.get("selection.use_once"):
        common["selection.weights"] = _weights(dataset, given.get("selection.exclude", ()))
    common |= given
    empty = round(count * common.pop("layout.empty", 0))
    grounds = _grounds(source, dataset, work, count, min(empty, count - 1), backgrounds, clear)
    seed = given.get("seed", 0)
    return {
        work / name: make_recipe(settings=common | ground | {"seed": seed ^ SEEDS[name]})
        for name, ground in grounds.items()
        if ground["count"]
    }


def _grounds(
    source: Path, dataset: LabelledDataset, work: Path, count: int, empty: int, backgrounds: Path | None, clear: bool
) -> dict[str, dict[str, Any]]:
    """The settings for each thing that is pasted on, with how many scenes it gets. The hosts come first."""
    hosts = [entry for entry in dataset.training if not entry.fault]
    elsewhere = _share(count - empty, len(hosts), backgrounds) if backgrounds else 0
    own = count - empty - elsewhere
    spare = max(0, own - REPEATS * len(hosts))
    file = write_cleared(dataset, work / "cleared-photos") if clear and (spare or empty) else None
    on_hosts = {"size": "host", "backgrounds.annotations": str(source), "backgrounds.keep_boxes": True}
    on_hosts["backgrounds.keep_ignored"] = dataset.format in CARRY_IGNORED
    grounds: dict[str, dict[str, Any]] = {"hosts": on_hosts | {"count": own - spare if file else own}}
    if file:
        on_cleared = {"size": "host", "backgrounds.annotations": str(file), "backgrounds.folder": str(file.parent)}
        grounds["cleared"] = on_cleared | {"count": spare}
    if backgrounds:
        categories = work / "categories.json"
        write_whole(categories, msgspec.json.encode(dataset.categories))
        grounds["backgrounds"] = {
            "count": elsewhere,
            "size": typical_size([(entry.photo.width, entry.photo.height) for entry in hosts]),
            "backgrounds.folder": str(backgrounds),
            "selection.categories": str(categories),
        }
    if empty:
        if not (bare := grounds.get("cleared") or grounds.get("backgrounds")):
            raise SegmillError("layout.empty needs photos with no object, and none was cleared. Give `backgrounds`.")
        grounds["empty"] = bare | {"count": empty, "layout.empty": 1}
    return grounds


def check_settings(given: Mapping[str, Any]) -> None:
    for name in given:
        if name in ("selection", "layout") or any(name == own or name.startswith(f"{own}.") for own in _OWN):
            raise SegmillError(f"augment decides the setting {name} itself.")
    stand_ins = {"layout.objects": OBJECTS, "size": "host", "backgrounds.annotations": "any"}
    if given.get("layout.kind") == "like":
        stand_ins["layout.like"] = "any"
    make_recipe(banks=["any"], settings={**stand_ins, **given})


def _layout(source: Path, dataset: LabelledDataset, given: Mapping[str, Any]) -> dict[str, Any]:
    """Like the dataset's own, unless the user has chosen another."""
    if "layout.like" in given:
        return {}
    survey = survey_of(dataset)
    if given.get("layout.kind", "like") == "like" and survey.objects:
        return {"layout.like": str(source), "layout.objects": tuple(map(max, survey.objects_range, OBJECTS))}
    return {"layout.objects": OBJECTS, "layout.size_edges": _size_edges(survey)}


def _least_scores(path: str | Path) -> dict[str, float]:
    """Of a user's bank, which is not written to. Only a photo tells a cut from a flat side, such as a card has."""
    bank = Bank(path)
    scored = bank.score_names() if cut_from_photos(bank) else []
    return {name: least for name, (least, _) in LEAST.items() if name in scored}


def _share(count: int, hosts: int, backgrounds: Path) -> int:
    """Each photo comes as often as any other, but at least half of the scenes are on the dataset's own."""
    photos = sum(1 for _ in walk(backgrounds, SUFFIXES))
    return min(count // 2, math.ceil(count * photos / (photos + hosts)))


def _weights(dataset: LabelledDataset, exclude: Sequence[str]) -> dict[str, float]:
    """A class with a quarter of another's objects is drawn twice as often. One with none counts as the rarest."""
    counts = Counter(item.category_id for entry in dataset.training for item in entry.objects)
    names = Counter(category.name for category in dataset.categories)
    if len(counts) < 2:
        return {}
    most = max(counts.values())
    fewest = min(counts.values())
    excluded = set(map(Names(dataset.categories).find, exclude))
    named = (category for category in dataset.categories if names[category.name] == 1 and category not in excluded)
    return {category.name: round(math.sqrt(most / (counts[category.id] or fewest)), 4) for category in named}


def _size_edges(survey: Survey) -> list[float] | None:
    """For the `sos` layout: pasted objects take up about as much of a photo as the dataset's own do."""
    if not survey.objects:
        return None
    *_, w, h, width, height = survey.boxes.T
    shares = BOX_FILL * w * h / (width * height)
    edges = np.quantile(shares, QUANTILES) * (0.5, 1, 1, 1)
    return list(edges.clip(LOWEST_EDGE, HIGHEST_EDGES).round(6).tolist())

"""Opening an export's validation set, and refusing one that can't score a model of the training set."""

from pathlib import Path

from segmill.engine.categories import Category, Names, joins_note, kept_apart
from segmill.engine.errors import SegmillError
from segmill.engine.io.stores import on_store
from segmill.engine.layout.choice.catalogue import listing
from segmill.engine.sources.dataset import open_dataset
from segmill.engine.sources.finding.splits import split_of_path
from segmill.engine.sources.labelled import LabelledDataset, LabelledPhoto
from segmill.engine.wording import counted
from segmill.exporters.dataset.integrity import whole_manifest
from segmill.exporters.dataset.manifest import UNFINISHED, Manifest, shard_name
from segmill.exporters.exporting.format import Need
from segmill.exporters.exporting.leaks import require_other_samples
from segmill.exporters.exporting.real import Relabeller
from segmill.pipelines.export.photos import RealPhotos
from segmill.pipelines.export.shards import Shards

HeldOut = Shards | RealPhotos


def open_validation(path: Path, training: Shards, needs: Need) -> HeldOut:
    if on_store(path) or (path / shard_name(0)).exists() or (path / UNFINISHED).exists():
        return _composed(path, training)
    return _real(path, training.manifest, needs)


def _composed(path: Path, training: Shards) -> Shards:
    held_out = Shards(path, whole_manifest(path))
    require_other_samples(training.manifest, held_out.manifest, path)
    ours = {(category.id, category.name) for category in training.manifest.categories}
    theirs = {(category.id, category.name) for category in held_out.manifest.categories}
    if ours != theirs:
        number, name = min(ours ^ theirs)
        owner = training if (number, name) in ours else held_out
        raise SegmillError(
            f"`validation` must have the dataset's categories, but only {owner.folder} has {name!r} with the id "
            f"{number}. Compose both from the same banks and hosts, or with the same selection.categories."
        )
    return held_out


def _real(path: Path, training: Manifest, needs: Need) -> RealPhotos:
    dataset = open_dataset(path, to_train_on=False)
    entries = _held_out(path, dataset)
    _require_labels(path, dataset, entries, needs)
    used = {item.category_id for entry in entries for item in entry.objects}
    into = _matches(path, dataset, used, training)
    listed = {category.id: category.name for category in dataset.categories}
    theirs = [name for number, name in listed.items() if number in used and number not in into]
    scored = {category.id for number, category in into.items() if number in used}
    ours = [category.name for category in training.categories if category.id not in scored]
    if theirs and not scored:
        raise SegmillError(
            f"`validation`: no class of {path} ({listing(theirs)}) is one of the dataset's ({listing(ours)}). "
            "Give them the same names."
        )
    notes = _reading_notes(path, dataset, entries)
    notes += joins_note((listed[number], category.name) for number, category in into.items())
    if theirs:
        notes.append(f"These validation classes match none of the dataset's, and are left out: {listing(theirs)}.")
    if ours:
        notes.append(f"The validation set has no object of {listing(ours)}.")
    complete = set(into.values()) == set(training.categories)
    relabeller = Relabeller(listed, into, complete, needs, dataset.panoptic_folder)
    files = [entry.file for entry in dataset.photos if entry.file]
    tests = [entry.file for entry in dataset.photos if entry.file and entry.split == "test"]
    return RealPhotos(path, dataset.folder, entries, files, tests, relabeller, notes)


def _held_out(path: Path, dataset: LabelledDataset) -> list[LabelledPhoto]:
    """Its validation split, or all of a dataset that has no splits."""
    if entries := [entry for entry in dataset.photos if entry.split == "validation"]:
        return entries
    in_training_folder = path.suffix.lower() != ".json" and any(split_of_path(one.file) for one in dataset.photos)
    if in_training_folder or len(dataset.training) < len(dataset.photos):
        raise SegmillError(
            f"`validation`: {path} has training or test photos, and no validation split. Give the folder or "
            "file of those to score on."
        )
    return dataset.photos


def _reading_notes(path: Path, dataset: LabelledDataset, entries: list[LabelledPhoto]) -> list[str]:
    if len(entries) < len(dataset.photos):  # the dataset's own notes are about its training photos
        notes = [f"Only the validation split of {path} is used: {counted(len(entries), 'photo')}."]
        if empty := [entry.photo.name for entry in entries if not (entry.objects or entry.fault)]:
            notes.append(f"With no labels, and so scored as showing no object: {len(empty):,}, such as {empty[0]}.")
        return notes
    strays = f"Left out of {path}: {counted(len(dataset.strays), 'annotation')} whose image is not listed."
    return dataset.notes + [strays] * bool(dataset.strays)


def _require_labels(path: Path, dataset: LabelledDataset, entries: list[LabelledPhoto], needs: Need) -> None:
    if needs == "expressions":
        raise SegmillError(
            f"`validation`: this format scores expressions, and {path} has none. Give a composed dataset."
        )
    shapes = {item.shape for entry in entries for item in entry.objects} - {"nothing"}
    enough = {"mask", "oriented box"} if needs == "outlines" else {"mask"}
    if needs != "boxes" and shapes and not shapes & enough and not dataset.panoptic_folder:
        raise SegmillError(
            f"`validation`: {path} has boxes and no masks, so it can't score this format. Choose one that takes boxes, "
            'such as `format="coco"` or yolo-boxes.'
        )


def _matches(path: Path, dataset: LabelledDataset, used: set[int | None], training: Manifest) -> dict[int, Category]:
    """The training set's category for each class that has one: by its selection.merge, or else as lists are joined."""
    ours = Names(training.categories)
    theirs = Names(dataset.categories)
    merges = training.recipe.get("selection", {}).get("merge", {})
    found = ((theirs.find(old), ours.find(new)) for old, new in merges.items())
    merged = {source.id: target for source, target in found if source and target}
    rest = [category for category in dataset.categories if category.id not in merged]
    pairs = ours.pair(
        rest,
        f"`validation` {path}",
        "Rename one of them.",
        given_ids=dataset.given_ids,
        apart=kept_apart([category.name for category in each] for each in (training.categories, rest)),
        yielding={category for category in rest if category.id not in used},
    )
    return merged | {category.id: known for category, known in zip(rest, pairs, strict=True) if known}

"""What a job's inputs must not bring in: a held-out photo, or one of the classes with no label or another's."""

from collections.abc import Iterable, Sequence

import numpy as np

from segmill.engine.backgrounds.photos import Photos
from segmill.engine.bank.format import HASH_START, Segment
from segmill.engine.bank.origins import cut_from_photos, looked_for, origin_name, origins, refuse_namesakes
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.likeness import Likeness, at_hand, likeness_in, likenesses, originals
from segmill.engine.language.parts import Parts
from segmill.engine.layout.choice.catalogue import Catalogue, listing
from segmill.engine.sources.labelled import LabelledDataset, LabelledObject, LabelledPhoto

MOST_COMPARED = 50_000  # segments, since each one's record is read
MOST_RECHECKED = 5000
MOST_NOTES = 5


def require_none_held_out(dataset: LabelledDataset, bank: Bank, argument: str) -> None:
    """A photo that the dataset also trains on is not held out."""
    held_out = [entry for entry in dataset.photos if entry.split != "train"]
    pictures = origins([bank]) if held_out else []
    if leaked := dict(copies_among(pictures, dataset, held_out)):
        suspects = [picture for picture in pictures if picture[0] in leaked]
        trained = dict(copies_among(suspects, dataset, (entry for entry in dataset.training if not entry.fault)))
        for name in sorted(leaked.keys() - trained.keys()):
            raise SegmillError(
                f"{argument}: {name} in {bank.folder} is cut from the dataset's {leaked[name].split} photo "
                f"{leaked[name].photo.name}, so a score would be too high. Give a bank without it."
            )
    refuse_namesakes(argument, pictures, [entry.photo.name for entry in held_out])


def leave_out_unseen(photos: Photos, banks: Iterable[Bank]) -> None:
    """Those that a bank's own dataset holds out. Where most are, they were asked for."""
    unseen = _unseen(banks)
    found = [file for file, digest in zip(photos.files, photos.hashes, strict=True) if digest[:HASH_START] in unseen]
    if 2 * len(found) <= len(photos.files):
        photos.leave_out(dict.fromkeys(found, "a validation or test photo of the dataset that a bank was cut from"))


def require_one_split(banks: Sequence[Bank]) -> None:
    """Refuse a bank with a few photos that another bank's dataset holds out. Where most are, they were asked for."""
    unseen = _unseen(banks) if len(banks) > 1 else set()
    for bank in filter(cut_from_photos, banks) if unseen else ():
        rows = np.unique(bank.index["family"], return_index=True)[1][:MOST_COMPARED].tolist()
        found = [one for one in map(bank.segment, rows) if likeness_in(one.provenance).digest[:HASH_START] in unseen]
        if 0 < 2 * len(found) <= len(rows):
            raise SegmillError(
                f"{origin_name(found[0].key)} in {bank.folder} is a validation or test photo of the dataset that "
                "another bank was cut from, so a score would be too high. Import it again without those photos."
            )


def _unseen(banks: Iterable[Bank]) -> set[bytes]:
    packed = b"".join(bank.header.held_out for bank in banks)
    return {packed[at : at + HASH_START] for at in range(0, len(packed), HASH_START)}


def require_fresh(hosts: LabelledDataset, banks: Iterable[Bank]) -> None:
    """Refuse a bank that was cut from the hosts before their classes were corrected."""
    names = Names(hosts.categories)
    classes: dict[int | None, str] = {category.id: category.name for category in hosts.categories}
    photos = {entry.photo.name: entry for entry in hosts.training if entry.file}
    for bank in filter(cut_from_photos, banks):
        for row in range(0, len(bank), 1 + len(bank) // MOST_RECHECKED):
            segment = bank.segment(row)
            entry = photos.get(origin_name(segment.key))
            own = names.find(bank.categories[bank.index["category"][row]].name)
            if not (entry and own and (item := _object_of(segment, entry)) and item.category_id in classes):
                continue
            photo = likeness_in(segment.provenance).digest  # another set may name its photos alike
            if own.id != item.category_id and photo in digests(hosts.folder, [entry.file]):
                raise SegmillError(
                    f"`hosts`: {segment.key} is {classes[item.category_id]!r} there, but {own.name!r} in "
                    f"{bank.folder}. Import the bank again, with `overwrite`."
                )


def _object_of(segment: Segment, entry: LabelledPhoto) -> LabelledObject | None:
    """By its id and, since an id may be only a place in a file, its size."""
    own = (item for item in entry.objects if item.id == segment.provenance.get("annotation_id"))
    size = segment.width, segment.height
    return next((item for item in own if item.box and np.allclose(item.box[2:], size, atol=2)), None)


def copies_among(
    pictures: Sequence[tuple[str, Likeness]], dataset: LabelledDataset, entries: Iterable[LabelledPhoto]
) -> list[tuple[str, LabelledPhoto]]:
    """The names of the pictures that are among these photos, each with its photo."""
    photos = [entry for entry in entries if entry.file]
    own = likenesses(dataset.folder, [entry.file for entry in photos])
    files = [entry.file for entry in dataset.photos if entry.file]
    places = originals([likeness for _, likeness in at_hand(pictures, dataset.folder, files)], own)
    return [(name, photos[place]) for (name, _), place in zip(pictures, places, strict=True) if place is not None]


def parts_notes(catalogue: Catalogue) -> list[str]:
    """A sample knows that a pasted person's face has no label, but most exports have no way to say so."""
    parts = Parts(catalogue.categories)
    names = {category.id: category.name for category in catalogue.categories}
    known = list(map(looked_for, catalogue.banks))
    notes = []
    for whole in catalogue.pasted_categories():
        shown = sorted(names[number] for number in parts.of(whole))
        if shown := [name for name in shown if not all(own.find(name) for own in known)]:
            notes.append(f"A pasted {whole.name!r} shows, with no label: {listing(shown)}. Its samples say so.")
    return notes[:MOST_NOTES]


def require_one_class_each(catalogue: Catalogue) -> None:
    """Refuse a cut-out that two banks have under different classes, or as both object and distractor."""
    if len(catalogue.banks) < 2:
        return
    seen = dict[str, tuple[Bank, str]]()
    for tables in filter(None, (catalogue.tables, catalogue.distractors)):
        for number in tables.numbers(np.arange(min(len(tables.members.array), MOST_COMPARED))).tolist():
            bank = catalogue.banks[number >> 32]
            segment = catalogue.segment(number)
            if not (identity := _identity(segment)):
                continue
            role = repr(catalogue.category(number).name) if tables is catalogue.tables else "a distractor"
            other_bank, other_role = seen.setdefault(identity, (bank, role))
            if role != other_role and bank.folder != other_bank.folder:
                raise SegmillError(
                    f"{segment.key} is {role} in {bank.folder}, but the same cut-out is {other_role} in "
                    f"{other_bank.folder}. Keep it in one of them."
                )


def _identity(segment: Segment) -> str:
    """The hash of its file or, since a labelled photo has several objects, that of its pixels."""
    if segment.annotated:
        return f"{segment.width} {segment.height} {segment.levels[0].checksum}"
    return segment.provenance.get("photo_hash", "")

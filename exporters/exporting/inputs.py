"""Where a dataset's banks and photos lie. A manifest has no paths, so `compose` leaves them in the cache folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from segmill.engine.backgrounds.base import Backgrounds
from segmill.engine.backgrounds.photos import Photos
from segmill.engine.bank.origins import origins, origins_of_segments
from segmill.engine.bank.reader import Bank
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.files import printable
from segmill.engine.io.folders import cache_folder, write_whole
from segmill.engine.io.likeness import Likeness, likenesses, originals
from segmill.engine.io.stores import on_store
from segmill.engine.layout.choice.catalogue import Catalogue
from segmill.exporters.dataset.identity import identity
from segmill.exporters.dataset.manifest import Manifest
from segmill.exporters.exporting.leaks import Origin

Pictures = list[tuple[Origin, Likeness]]


class _Inputs(msgspec.Struct):
    """Paths are bytes, since not every name is text."""

    banks: dict[bytes, str]  # each one's fingerprint
    folder: bytes = b""
    photos: dict[bytes, bytes] = {}  # below the folder, with their hashes
    distractor_bank: bytes = b""  # one of the banks
    distractors: list[int] = []  # its rows that may be pasted


def remember_inputs(manifest: Manifest, catalogue: Catalogue, backgrounds: Backgrounds | None) -> None:
    inputs = _Inputs({_place(bank): bank.header.fingerprint for bank in catalogue.banks})
    if catalogue.distractors:
        inputs.distractor_bank = _place(catalogue.banks[-1])
        inputs.distractors = catalogue.distractors.members.array["row"].tolist()
    if isinstance(backgrounds, Photos):
        inputs.folder = os.fsencode(backgrounds.folder)
        inputs.photos = dict(zip(map(os.fsencode, backgrounds.files), backgrounds.hashes, strict=True))
    with suppress(OSError):
        write_whole(cache_folder("inputs") / identity(manifest), msgspec.msgpack.encode(inputs), durable=False)


def _place(bank: Bank) -> bytes:
    return os.fsencode(str(bank.folder if on_store(bank.folder) else bank.folder.resolve()))


def pictures_of(manifest: Manifest) -> Pictures | None:
    """All that the dataset may have been made from, or None if that was never seen here as it was.

    They are remembered, since a leak stays in the dataset when its photo is deleted or its bank is made anew.
    """
    if "bank" not in manifest.fingerprints:
        return []
    with suppress(OSError, msgspec.DecodeError):
        file = cache_folder("pictures") / identity(manifest)
        if (pictures := _pictures_at_hand(manifest)) is None:
            return msgspec.msgpack.decode(file.read_bytes(), type=Pictures)
        kept = [(origin, likeness._replace(file=None)) for origin, likeness in pictures]
        with suppress(OSError):
            write_whole(file, msgspec.msgpack.encode(kept), durable=False)
        return pictures
    return None


def _pictures_at_hand(manifest: Manifest) -> Pictures | None:
    try:
        inputs = msgspec.msgpack.decode((cache_folder("inputs") / identity(manifest)).read_bytes(), type=_Inputs)
        banks = [Bank(os.fsdecode(place)) for place in inputs.banks]
    except (OSError, msgspec.DecodeError, SegmillError):
        return None
    folder = Path(os.fsdecode(inputs.folder))
    names = list(map(os.fsdecode, inputs.photos))
    if [bank.header.fingerprint for bank in banks] != list(inputs.banks.values()):
        return None
    if digests(folder, names) != list(inputs.photos.values()):
        return None
    pasted = [(Origin("pasted", name), likeness) for name, likeness in origins(banks)]
    if inputs.distractors:
        segments = map(Bank(os.fsdecode(inputs.distractor_bank)).segment, inputs.distractors)
        pasted += [(Origin("distractor", name), likeness) for name, likeness in origins_of_segments(segments)]
    photos = zip(names, likenesses(folder, names), strict=True)
    return pasted + [(Origin("background", printable(name)), likeness) for name, likeness in photos]


def held_out_origins(training: Pictures, held_out: Sequence[tuple[str, Likeness]]) -> dict[Origin, str]:
    """For each origin that is a held-out picture, that one's name. Either may be a cut-out of the other."""
    ours = [likeness for _, likeness in training]
    theirs = [likeness for _, likeness in held_out]
    pairs = [*enumerate(originals(ours, theirs)), *((one, other) for other, one in enumerate(originals(theirs, ours)))]
    return {training[one][0]: held_out[other][0] for one, other in pairs if one is not None and other is not None}


def unseen_note(folder: Path) -> str:
    return (
        f"The banks and photos that {folder} was composed from are not known here, or have changed, so only their "
        "names are compared with the other side's. Repeat its `compose` command to have the pictures compared."
    )

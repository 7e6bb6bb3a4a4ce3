"""Whether a validation set shows what the training set was made from.

Samples know their cut-outs and photos only by name, and two folders may each have a `1.jpg`. So the pictures behind
the names are compared. Where those are not at hand, a shared name is a leak if the manifests show that it comes from
one input, and otherwise a cause for a warning.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import xxhash

from segmill.engine.bank.origins import origin_name
from segmill.engine.errors import SegmillError
from segmill.engine.sample import Sample
from segmill.exporters.dataset.manifest import Manifest

Role = Literal["pasted", "background", "distractor"]  # no sample names the last, so all count as used
ROLES: tuple[Role, ...] = ("pasted", "background")
REMEDY = 'Compose the two with selection.split set to "train" and to "validation".'


class Origin(NamedTuple):
    role: Role
    name: str  # of a cut-out, or of the photo that it was cut from, or of a background


def origins_of(sample: Sample) -> Iterator[Origin]:
    if sample.background:
        yield Origin("background", sample.background)
    for item in sample.objects:
        if item.origin not in ("host", "box") and item.segment:
            yield Origin("pasted", origin_name(item.segment))


@dataclass(frozen=True)
class Watch:
    """What the validation side shows."""

    origins: Collection[Origin]
    same_input: Collection[Role] = ()  # the roles in which both sides drew on one input
    images: Mapping[bytes, str] = field(default_factory=dict)  # real photos' names, by the hashes of their files
    copies: Mapping[Origin, str] = field(default_factory=dict)  # the names that training's origins have here

    def __post_init__(self) -> None:
        if distractors := [origin for origin in self.copies if origin.role == "distractor"]:
            raise self._copied(distractors[0])

    def _copied(self, origin: Origin) -> SegmillError:
        what = {"pasted": "pastes from", "background": "has the background", "distractor": "has a distractor from"}
        return SegmillError(
            f"The dataset {what[origin.role]} {origin.name!r}, which is the same picture as {self.copies[origin]!r} of "
            "`validation`, so a score would be too high. Take it out of `validation`, or compose again without it."
        )

    def shared(self, sample: Sample, jpeg: bytes) -> Iterator[Origin]:
        """A training sample's origins that have a namesake on the validation side. A certain leak is refused."""
        if self.images and (name := self.images.get(xxhash.xxh3_128_digest(jpeg))):
            raise SegmillError(f"`validation`: {name} is one of the images to train on, so a score would be too high.")
        for origin in origins_of(sample):
            if origin in self.origins and origin.role in self.same_input:
                what = "paste from" if origin.role == "pasted" else "have the background"
                raise SegmillError(
                    f"The dataset and `validation` both {what} {origin.name!r}, so a score would be too high. {REMEDY}"
                )
            if origin in self.copies:
                raise self._copied(origin)
            if any((role, origin.name) in self.origins for role in ROLES):
                yield origin


def shared_note(shared: Collection[Origin]) -> list[str]:
    names = {origin.name for origin in shared}
    if not names:
        return []
    return [
        f"The training scenes were made from files with the same names as the validation set's: {len(names):,}, "
        f"such as {min(names)!r}. If they are the same pictures, a score will be too high."
    ]


def same_input(training: Manifest, validation: Manifest) -> list[Role]:
    def same(name: str) -> bool:
        return name in training.fingerprints and training.fingerprints[name] == validation.fingerprints.get(name)

    # A bank's fingerprint covers the recipe's choice of its segments, so it may differ for one bank.
    fewer, more = sorted((_banks(training), _banks(validation)), key=len)
    found = {"pasted": same("bank") or (bool(fewer) and fewer <= more), "background": same("backgrounds")}
    return [role for role in ROLES if found[role]]


def _banks(manifest: Manifest) -> set[tuple[str, str]]:
    """Each bank's folder name, and the line that gives its size and source."""
    folders = [bank.get("path", "") for bank in manifest.recipe.get("banks", ())]
    return set(zip(folders, manifest.sources, strict=False))


def require_other_samples(training: Manifest, validation: Manifest, folder: Path) -> None:
    if {shard.checksum for shard in training.shards} & {shard.checksum for shard in validation.shards}:
        raise SegmillError(f"`validation`: {folder} has the same samples as the dataset to train on. {REMEDY}")

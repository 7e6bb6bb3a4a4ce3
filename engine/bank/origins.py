"""The pictures that a bank's segments were cut from: annotated photos, or the files in a folder of cut-outs."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from segmill.engine.bank.format import Segment
from segmill.engine.bank.prepare import photo_family
from segmill.engine.bank.reader import Bank
from segmill.engine.categories import Names
from segmill.engine.errors import SegmillError
from segmill.engine.io.images import SUFFIXES
from segmill.engine.io.likeness import Likeness, likeness_in

# "IMG_0012" tells which photo is meant, and "7" or "front" doesn't.
_TELLING = re.compile(r"(?=.*\d{3}).{6,}")
_PREFIX = re.compile(r"^(crop(ped)?|cut(out)?|masked|no-?bg)\d*[-_ ]")
_CHANGE = r"(aug(ment(ed)?)?|[hv]?flip(ped)?|mirror(ed)?|rot(ated?)?|crop(ped)?|copy( of)?)([ _-]?\d{1,3})?"
_RETOUCHED = re.compile(rf"^({_CHANGE}[ _-])+|([ _-]+{_CHANGE})+$", re.IGNORECASE)
_TOOLS_HASH = re.compile(r"^[0-9a-f]{8}-|_[a-zA-Z]{3,4}\.rf\.\w+$")  # Label Studio's, and Roboflow's


def origin_name(key: str) -> str:
    """A segment of an annotated photo is called "day/0001.jpg#7"."""
    photo = key.rpartition("#")[0]
    return photo if photo.lower().endswith(SUFFIXES) else key


def origins(banks: Iterable[Bank]) -> list[tuple[str, Likeness]]:
    """Each with its name. Generated segments have none, nor have banks of the first release."""
    return origins_of_segments(bank.segment(row) for bank in banks if _has_origins(bank) for row in range(len(bank)))


def origins_of_segments(segments: Iterable[Segment]) -> list[tuple[str, Likeness]]:
    return list(dict.fromkeys((origin_name(one.key), likeness_in(one.provenance)) for one in segments))


def cut_from_photos(bank: Bank) -> bool:
    """Whether it was imported from a labelled dataset."""
    return len(bank) > 0 and bank.segment(0).annotated


def looked_for(bank: Bank) -> Names:
    """The categories of which it knows whether a segment shows one."""
    return Names(bank.categories if cut_from_photos(bank) else ())


def _has_origins(bank: Bank) -> bool:
    return len(bank) > 0 and any(likeness_in(bank.segment(0).provenance))


def photo_stem(path: str) -> str:
    return path_ends(path)[-1]


def telling_stems(path: str) -> list[str]:
    """What a cut-out's photo may be called: "IMG_0012_2" and "IMG_0012-removebg" come from "IMG_0012"."""
    stem = photo_stem(path)
    starts = (stem[: end.start()] for end in re.finditer(r"[-_ .(#]|$", stem))
    return list(filter(_TELLING.fullmatch, starts))


def source_stems(cutout: str) -> list[str]:
    """As `telling_stems`, in lower case, and without a word such as `cropped` or its category before them."""
    category, _, file = cutout.casefold().rpartition("/")
    bare = _PREFIX.sub("", file.removeprefix(f"{category}_"))
    return [*telling_stems(file), *telling_stems(bare)]


def path_ends(path: str) -> list[str]:
    """Longest first, and with no suffix: a photo that was converted is still that photo."""
    parts = posixpath.splitext(path.replace("\\", "/"))[0].split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def refuse_namesakes(who: str, pictures: Sequence[tuple[str, Likeness]], held_out: Sequence[str]) -> None:
    """A cut-out may have too little of its photo to be known by its pixels, and Roboflow may have changed them."""
    photos = {_given_stem(name): name for name in held_out}
    for name, likeness in pictures:
        own = _given_stem(name)
        if not likeness.whole:
            stems = photos.keys() & source_stems(name)
        elif own in photos and _TELLING.fullmatch(own) and is_roboflows(name) != is_roboflows(photos[own]):
            stems = {own}
        else:
            continue
        if stems:
            raise SegmillError(
                f"{who}: {name} is named after the held-out photo {photos[max(stems)]}, so a score may be too high. "
                "Leave it out or, if it comes from another photo, rename it."
            )


def is_roboflows(name: str) -> bool:
    """Its exports have one folder for each split, so two of their files may have one name by chance."""
    return photo_family(name) != name


def before_retouching(path: str) -> str:
    """The telling name that is left of one such as `IMG_0012_flip2`. Nothing for any other."""
    stem = photo_stem(photo_family(path))
    rest = _RETOUCHED.sub("", stem)
    return rest if rest != stem and _TELLING.fullmatch(rest) else ""


def _given_stem(name: str) -> str:
    return _TOOLS_HASH.sub("", photo_stem(name)).casefold()

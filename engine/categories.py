"""Categories, and finding them by name however it is spelt."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from segmill.engine.errors import SegmillError
from segmill.engine.io.files import read_json

_USES_ZERO = re.compile(rb'"category_id"\s*:\s*"?0(\.0+)?"?\s*[,}]')


class Category(msgspec.Struct, frozen=True):
    id: int
    name: str
    synonyms: tuple[str, ...] = ()
    supercategory: str = ""
    frequency: str = ""  # LVIS's "r", "c" or "f"


@lru_cache(1 << 17)  # joining lists asks for each name a dozen times
def spelling(name: str) -> str:
    """What `Teddy_Bear` and `teddy bear` have in common, or `ram_(animal)` and `ram_animal`."""
    return " ".join(re.split(r"[\s_()-]+", unicodedata.normalize("NFKC", name).casefold())).strip() or name


def name_order(name: str) -> tuple[str, str]:
    """For sorting. A name that is a number goes by its value, so that `2` comes before `10`."""
    return name.zfill(20) if name.isdecimal() else spelling(name), name


# COCO's categories, by id and name, that LVIS calls otherwise. The id tells COCO's `mouse` from anyone's rodent.
_IN_LVIS = {
    (3, "car"): "car automobile",
    (6, "bus"): "bus vehicle",
    (7, "train"): "train railroad vehicle",
    (11, "fire hydrant"): "fireplug",
    (32, "tie"): "necktie",
    (35, "skis"): "ski",
    (37, "sports ball"): "ball",
    (46, "wine glass"): "wineglass",
    (55, "orange"): "orange fruit",
    (60, "donut"): "doughnut",
    (63, "couch"): "sofa",
    (72, "tv"): "television set",
    (73, "laptop"): "laptop computer",
    (74, "mouse"): "mouse computer equipment",
    (75, "remote"): "remote control",
    (76, "keyboard"): "computer keyboard",
    (77, "cell phone"): "cellular telephone",
    (78, "microwave"): "microwave oven",
    (89, "hair drier"): "hair dryer",
}


class Names:
    """Finds a category by its name or, failing that, by a synonym that no other category has."""

    def __init__(self, categories: Iterable[Category]) -> None:
        self._names: dict[str, list[Category]] = defaultdict(list)
        self._synonyms: dict[str, list[Category]] = defaultdict(list)
        for category in categories:
            self._names[spelling(category.name)].append(category)
            for synonym in set(map(spelling, category.synonyms)):
                self._synonyms[synonym].append(category)
            # Any ball isn't a sports ball, though a sports ball is a ball.
            if (other := _IN_LVIS.get((category.id, spelling(category.name)), "ball")) != "ball":
                self._synonyms[other].append(category)

    def pair(
        self,
        others: Sequence[Category],
        where: str,
        remedy: str,
        *,
        given_ids: bool = True,
        apart: Container[str] = (),
        yielding: Container[Category] = (),
    ) -> list[Category | None]:
        """For each member of another list, the category that is the same. No two members get the same one.

        Exact names pair first, then spellings, then synonyms, each among the categories that are still free. Members
        with an equal claim to one category are refused, unless all but one are `yielding`. A spelling that is `apart`
        pairs only by exact name.
        """
        paired = dict[int, Category]()
        for rule in ("name and id", "name", "spelling", "synonym"):
            if not self._names:
                break
            taken = set(paired.values())
            claims = defaultdict[Category, list[int]](list)
            for place, other in enumerate(others):
                if place in paired:
                    continue
                found = [one for one in self._candidates(other, rule, given_ids) if one not in taken]
                if len(found) == 1:
                    claims[found[0]].append(place)
                elif found and other not in yielding:
                    raise SegmillError(f"{where}: {other.name!r} could be any of {[(c.id, c.name) for c in found]}.")
            for category, places in claims.items():
                rivals = [place for place in places if len(places) == 1 or others[place] not in yielding]
                if len(rivals) > 1:
                    both = " and ".join(repr(others[place].name) for place in rivals)
                    raise SegmillError(f"{where}: {both} would become one category, {category.name!r}. {remedy}")
                if rivals and not (rule == "spelling" and spelling(category.name) in apart):
                    paired[rivals[0]] = category
        return [paired.get(place) for place in range(len(others))]

    def _candidates(self, other: Category, rule: str, given_ids: bool) -> list[Category]:
        """An id that was only counted says nothing about which category is meant."""
        spelt = spelling(other.name)
        alike = self._names.get(spelt, [])
        if rule == "name and id":
            return [one for one in alike if given_ids and (one.id, one.name) == (other.id, other.name)]
        if rule == "name":
            return [one for one in alike if one.name == other.name]
        if rule == "spelling":
            return alike
        if alike:
            return []
        twin = self.find(_IN_LVIS.get((other.id, spelt), other.name)) if given_ids else None
        known = twin or self.find(other.name)
        return [known] if known else []

    def find(self, name: str) -> Category | None:
        found = self._names.get(spelling(name)) or self._synonyms.get(spelling(name), [])
        found = [category for category in found if category.name == name] or found
        return found[0] if len(found) == 1 else None

    def require(self, name: str, setting: str) -> Category:
        if category := self.find(name):
            return category
        if shared := self._names.get(spelling(name)) or self._synonyms.get(spelling(name)):
            raise SegmillError(f"{setting}: {name!r} could be any of {[(c.id, c.name) for c in shared]}.")
        qualified = [
            spelt for spelt, (one, *_) in self._names.items() if spelling(one.name.split("(")[0]) == spelling(name)
        ]
        close = qualified or get_close_matches(spelling(name), self._names, 1)
        hint = f" Did you mean {self._names[close[0]][0].name!r}?" if close else ""
        raise SegmillError(f"{setting}: there is no category {name!r}.{hint}")


def kept_apart(lists: Iterable[Iterable[str]]) -> set[str]:
    """The spellings that two names of one list share, as `K` and `k` do."""
    counts = (Counter(map(spelling, set(names))) for names in lists)
    return {spelt for count in counts for spelt, times in count.items() if times > 1}


def joins_note(joins: Iterable[tuple[str, str]]) -> list[str]:
    """A note of all the pairs whose names differ, if any do."""
    loose = [f"{name!r} as {into!r}" for name, into in dict.fromkeys(joins) if name != into]
    return [f"Matched by spelling or synonym: {', '.join(loose)}."] if loose else []


def as_categories(entries: list[dict[str, Any]], path: Path) -> list[Category]:
    """The `categories` list of a COCO or LVIS file."""
    present = [{key: value for key, value in entry.items() if value is not None} for entry in entries]
    try:
        categories = list(dict.fromkeys(msgspec.convert(present, list[Category], strict=False)))
    except msgspec.ValidationError as error:
        raise SegmillError(f"{path} has a bad category: {error}") from None
    categories = [msgspec.structs.replace(entry, name=" ".join(entry.name.split())) for entry in categories]
    named: dict[int, Category] = {}
    for category in categories:
        if not category.name:
            raise SegmillError(f"{path} has no name for the category with id {category.id}.")
        if (other := named.setdefault(category.id, category)) != category:
            raise SegmillError(f"{path} gives the id {category.id} to both {other.name!r} and {category.name!r}.")
    return categories


def has_placeholder(categories: list[Category]) -> bool:
    """Whether id 0 looks like no class: Roboflow's heading over the classes, or labelme's background."""
    zero = next((category for category in categories if category.id == 0), None)
    others = [category for category in categories if category.id != 0]
    if not zero or not others:
        return False
    heading = zero.supercategory != zero.name and all(other.supercategory == zero.name for other in others)
    repeated = any(other.name == zero.name for other in others)
    return heading or repeated or zero.name.strip("_").casefold() == "background"


def read_categories(path: Path) -> list[Category]:
    """From a COCO or LVIS file, its `categories` list alone, or a JSON object of name to id or of id to name."""
    content = read_json(path, dict[str, msgspec.Raw] | list[dict[str, Any]], "a list or map of categories")
    if isinstance(content, list):
        return as_categories(content, path)
    if "categories" in content and bytes(content["categories"]).startswith(b"["):
        listed = as_categories([e for e in msgspec.json.decode(content["categories"]) if isinstance(e, dict)], path)
        if has_placeholder(listed) and not _USES_ZERO.search(bytes(content.get("annotations", b""))):
            return [category for category in listed if category.id != 0]
        return listed
    pairs = [(key, msgspec.json.decode(value)) for key, value in content.items()]
    by_id = all(key.isdecimal() and isinstance(value, str) for key, value in pairs)
    entries = [dict(zip(("id", "name") if by_id else ("name", "id"), pair, strict=True)) for pair in pairs]
    return sorted(as_categories(entries, path), key=lambda category: category.id)

"""The categories that the top folders name, unless they seem to be something else."""

import re
from collections import Counter
from collections.abc import Container
from pathlib import Path

from segmill.engine.categories import Category, Names, name_order, spelling
from segmill.engine.class_lists import read_category_map
from segmill.engine.errors import SegmillError
from segmill.engine.sources.finding.listing import is_archive, listed_files
from segmill.engine.sources.finding.zips import is_zip

# What people call a dataset's splits and parts. The second kind also name things: COCO has trains.
_PART = re.compile(
    r"(val|valid|validation|eval|dev|holdout|trainval|images|imgs?|jpegimages|pngs?|annotations|cut ?outs|dataset)"
    r"( ?(\d+|set|data|images))?|(train|training|test|testing|split|fold|batch|part) ?(\d+|set|data|images|dev)"
)
_PART_OR_THING = re.compile(r"train(ing)?|test(ing)?|data|(image|mask|label|photo|picture|object|segment)s?|raw")
_PART_WORD = re.compile(r"\b(train(ing)?|val|valid|validation|test(ing)?|eval|batch|v\d+|(19|20)\d\d(\d{4})?)\b")
_UNSORTED = re.compile(r"(new|untitled) folder.*|unsorted|\d{4}-\d\d-\d\d", re.IGNORECASE)
_COPY = re.compile(r"(.+?)( \(\d+\)|( -)? copy[ (\d)]*)", re.IGNORECASE)

Folder = tuple[str, ...]  # a category's, or a subcategory's within it


def categories_of(
    source: Path, folders: list[Folder], category_map: Path | None, *, vouched: bool
) -> tuple[list[Category], dict[str, int]]:
    """The bank's categories, and where each top folder's is among them."""
    tops = sorted((own[0] for own in folders if len(own) == 1), key=name_order)
    own = [Category(number, top) for number, top in enumerate(tops, 1)]
    categories = read_category_map(category_map) if category_map else own
    names = Names(categories)
    if not vouched and not (category_map and all(map(names.find, tops))) and (parts := _parts(folders)):
        raise SegmillError(
            f"In {source}, {', '.join(f'{part}/' for part in parts)} would be taken for categories, but may be "
            "a dataset's splits or parts. Import the folder that holds the categories' folders, with a bank for "
            "each split (in an archive, `strip` drops leading folders), or give `strip=0` if these are categories."
        )
    if not (vouched or category_map) and (stray := next((top for top in tops if _is_stray(top, tops)), None)):
        raise SegmillError(
            f"In {source}, {stray}/ would be taken for a category. Sort its files into the categories' folders, move "
            "it away, or give `strip=0` if it is one."
        )
    where = f"`category_map` {category_map}"
    remedy = "Rename the folders, or import them with no map and join them in a recipe's selection.merge."
    places = {category.id: place for place, category in enumerate(categories)}
    positions = {}
    for top, known in zip(tops, names.pair(own, where, remedy, given_ids=False), strict=True):
        if not known:
            taken = names.require(top, where).name
            rival = next((other for other in tops if other != top and names.find(other) == names.find(top)), taken)
            raise SegmillError(f"{where}: {rival!r} and {top!r} would become one category, {taken!r}. {remedy}")
        positions[top] = places[known.id]
    return categories, positions


def _is_stray(top: str, tops: Container[str]) -> bool:
    """As `New folder` is, and `apple - Copy` beside `apple`."""
    copied = _COPY.fullmatch(top)
    return bool(_UNSORTED.fullmatch(top) or (copied and copied[1] in tops))


def _parts(folders: list[Folder]) -> list[str]:
    """The top folders that are splits or parts. One that may be a thing is so only if the others bear that out."""
    tops = [own[0] for own in folders if len(own) == 1]
    prompted = {top for top, *inner in folders if inner and re.sub(r"_\d+$", "_", inner[0]) == f"{top}_"}
    held = {top: set[str]() for top in tops if top not in prompted}  # SOS has train/train_3
    for top, *inner in folders:
        if top in held:
            held[top].update(inner)
    named = [top for top in held if _PART.fullmatch(spelling(top)) or _PART_OR_THING.fullmatch(spelling(top))]
    if len(named) == len(tops) and (len(tops) > 1 or any(held.values())):
        return tops
    if len(tops) == 1:  # as an unpacked download has
        return [top for top, inner in held.items() if len(inner) > 1 or _PART.fullmatch(spelling(top))]
    hinted = {top for top in held if top in named or _PART_WORD.search(spelling(top))}
    among_hinted = Counter(name for top in hinted for name in held[top])
    # Where classes are numbered, `7/1` is no sign of anything.
    words = {top for top in tops if not top.isdecimal()}
    return [
        top
        for top, inner in held.items()
        if _PART.fullmatch(spelling(top))
        or (inner & words) - {top}
        or (top in hinted and any(among_hinted[name] > 1 for name in inner))
    ]


def refuse_archives_of_one_category(folder: Path) -> None:
    """`dog.tar` and `cat.tar` may each hold `front/` and `side/`. Numbered archives are only parts of one set."""
    archives = sorted(path for path in folder.glob("[!.]*") if is_archive(path) and path.is_file() and not is_zip(path))
    names = {re.sub(r"[\W\d_]+", "", path.name.partition(".")[0]): path for path in archives}
    holders = dict[str, Path]()
    for path in names.values() if len(names) > 1 else ():
        for top in {name.partition("/")[0] for name, _, _ in listed_files(path, 0, pixels=False) if "/" in name}:
            if holders.setdefault(top, path) != path:
                raise SegmillError(
                    f"{holders[top].name} and {path.name} both hold {top}/. If each archive is one category, put it in "
                    f"a folder of that name. If {top} is the category, give `strip=0`."
                )

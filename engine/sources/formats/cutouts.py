"""A folder of cut-outs, `category/**/file`, with or without SOS's metadata."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import xxhash

from segmill.engine.bank.prepare import Cutout
from segmill.engine.categories import Category, Names, joins_note, name_order, spelling
from segmill.engine.class_lists import read_category_map
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.files import printable, read_json
from segmill.engine.io.images import read_rgba
from segmill.engine.io.likeness import Likeness, thumbnail
from segmill.engine.language.inflection import spelt_alike
from segmill.engine.models.sam.matting import SamMatting
from segmill.engine.sources.cutout_copies import copies_among
from segmill.engine.sources.cutout_files import barred_files
from segmill.engine.sources.cutting.boxes import SAM, load_sam
from segmill.engine.sources.cutting.product_photos import Cutter, refuse_matte
from segmill.engine.sources.finding.listing import is_archive, listed_files
from segmill.engine.sources.finding.zips import is_zip
from segmill.engine.sources.reader import Options, Reader
from segmill.engine.sources.source import Item, Skipped, Source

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


class Metadata(msgspec.Struct, frozen=True):
    description: str | None = None
    short_phrase: str | None = None
    features: tuple[str, ...] | str | None = None


@dataclass(frozen=True)
class CutoutFile:
    name: str
    file: Path | bytes
    digest: bytes  # of its content
    category: int
    metadata: Metadata
    family: str
    kind: Category
    cutter: Cutter

    def identity(self) -> str:
        return repr((self.name, self.digest, self.category, self.metadata)) + self.cutter.fingerprint()

    def read(self) -> Iterator[Cutout]:
        pixels = read_rgba(self.file)
        refuse_matte(self.name.partition("/")[2], pixels)
        rgba, matte = self.cutter.cut(pixels, self.kind)
        text = self.metadata
        features = self.metadata.features or ()
        features = (features,) if isinstance(features, str) else features
        yield Cutout(
            key=self.name,
            category=self.category,
            rgba=rgba,
            family=self.family,
            phrase=text.short_phrase or "",
            description=text.description or "",
            features=features,
            provenance=Likeness(self.digest, thumbnail(pixels)).provenance | ({"matte": matte} if matte else {}),
        )


def folder_source(
    folder: Path,
    metadata: Path | None,
    category_map: Path | None,
    cutter: Cutter | None = None,
    strip: int | None = None,
) -> Source:
    """`folder` may be an archive, or hold some. `strip` leading folders are dropped from the names in those."""
    if strip is None and (folder / "annotations.xml").is_file():
        raise SegmillError(f"{folder} seems to be in CVAT's own format, which is not read. Export it as COCO instead.")
    metadata_files = _metadata_files(folder, metadata)
    inputs = {path.resolve() for path in (*metadata_files, category_map) if path}
    input_names = {path.name for path in (*metadata_files, category_map) if path}
    used = set[Path | bytes]()  # files in the folder that are read, though not as images
    folders = dict[Folder, None]()
    on_disk = dict[str, str]()  # each cut-out's name, by its file
    in_archives = list[tuple[str, bytes]]()  # each cut-out's name and hash
    archived = False
    unread = ""
    total = 0
    for name, file, fault in listed_files(folder, strip, pixels=True):
        if fault and isinstance(file, Path) and file.name in input_names and file.resolve() in inputs:
            used.add(file)
            continue
        total += 1
        archived |= isinstance(file, bytes)
        if "/" in name and fault:
            unread = unread or f" {name} is {fault}."
        elif "/" in name:
            above = tuple(name.split("/")[:-1])
            folders |= dict.fromkeys([above[:1], above[:2]])
            if isinstance(file, Path) and file.is_file():  # reading a pipe would never end
                on_disk[_below(folder, file)] = name
            elif isinstance(file, bytes) and file:
                in_archives.append((name, xxhash.xxh3_128_digest(file)))
    if not folders:
        raise SegmillError(f"{folder} has no images in category folders. Lay it out as dog/any.png.{unread}")

    if strip is None and archived and folder.is_dir():
        _refuse_archives_of_one_category(folder)
    categories, positions = _categories(folder, list(folders), category_map, vouched=strip == 0)
    kinds = {top: categories[position] for top, position in positions.items()}
    entries = _read_metadata(metadata_files)
    keys = _keys(list(entries), list(folders), kinds)
    if metadata and all(entries[key] == Metadata() for key in keys.values()):
        raise SegmillError(f'No key of {metadata} matches a folder. Its keys should be "category_subcategory".')
    unmatched = sorted(set(entries) - set(keys.values()))
    hashes = dict(zip(on_disk, digests(folder, list(on_disk)), strict=True))
    files = [*((on_disk[file], digest) for file, digest in hashes.items()), *in_archives]
    copies = copies_among(folder, list(on_disk))
    barred = barred_files(folder, on_disk, files, copies)

    def items() -> Iterator[Item]:
        yield from (Skipped(key, "a metadata key that matches no folder") for key in unmatched)
        for name, file, fault in listed_files(folder, strip, pixels=True):
            above = tuple(name.split("/")[:-1])[:2]
            if fault or not above:
                if file not in used:
                    yield Skipped(name, fault or "not inside a category's folder")
                continue
            key = keys.get(above) or keys.get(above[:1])
            digest = hashes.get(_below(folder, file), b"") if isinstance(file, Path) else xxhash.xxh3_128_digest(file)
            if name in barred:
                yield Skipped(name, barred[name])
                continue
            yield CutoutFile(
                name=name,
                file=file,
                digest=digest,
                category=positions[above[0]],
                metadata=entries[key] if key else Metadata(),
                # A subcategory is one prompt, whose pictures are near-duplicates.
                family="_".join(above) if len(above) > 1 and above in keys else copies.posed.get(digest, b"").hex(),
                kind=kinds[above[0]],
                cutter=cutter or Cutter(),
            )

    joins = [(top, kind.name) for top, kind in kinds.items()] + [(key, "_".join(own)) for own, key in keys.items()]
    notes = joins_note(joins)
    if not category_map and (pair := spelt_alike([category.name for category in categories])):
        notes.append(f"{pair[0]}/ and {pair[1]}/ are two categories. If they are one, put the files in one folder.")
    if not category_map and (folder / "classes.txt").is_file():
        notes.append("The categories are numbered in order of name. To go by classes.txt, give it as `category_map`.")
    if strip and not archived:
        notes.append(f"`strip` has no effect: it is for archives, and {folder} has none.")
    return Source(categories, category_map is not None, items, total + len(unmatched), tuple(notes))


def _refuse_archives_of_one_category(folder: Path) -> None:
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


def _below(folder: Path, file: Path) -> str:
    return "/".join(file.parts[len(folder.parts) :])


def _categories(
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


def _keys(keys: list[str], folders: list[Folder], kinds: dict[str, Category]) -> dict[Folder, str]:
    """Each folder's key in the metadata. A category's folder also goes by the names that the map gives it."""
    if not keys:
        return {}
    named = []
    for place, (top, *inner) in enumerate(folders):
        aliases = tuple("_".join([name, *inner]) for name in (kinds[top].name, *kinds[top].synonyms))
        named.append(Category(place, "_".join([top, *inner]), aliases))
    listed = [Category(0, key) for key in keys]
    pairs = Names(named).pair(listed, "The metadata", "Keep one of these keys.", given_ids=False)
    return {folders[known.id]: key for key, known in zip(keys, pairs, strict=True) if known}


def _metadata_files(folder: Path, given: Path | None) -> list[Path]:
    """SOS's metadata: the given file, or else those JSON files in the folder that have its fields."""
    candidates = sorted(path for path in folder.glob("[!.]*.json") if path.is_file())
    return [given] if given else [path for path in candidates if b'"short_phrase"' in path.read_bytes()]


def _read_metadata(paths: list[Path]) -> dict[str, Metadata]:
    merged: dict[str, Metadata] = {}
    for path in paths:
        for key, entry in read_json(path, dict[str, Metadata], "SOS segment metadata").items():
            if merged.setdefault(printable(key), entry) != entry:
                raise SegmillError(f"{path} describes {key!r} otherwise than a file beside it. Choose one: `metadata`.")
    return merged


def _open(path: Path, options: Options) -> Source:
    cutter = _cutter(options)
    source = folder_source(path, options.metadata, options.category_map, cutter, options.strip)
    return replace(source, models=(cutter.busy.name,)) if cutter.busy else source


def _cutter(options: Options) -> Cutter:
    if options.matte not in (None, "sam"):
        raise SegmillError(f"`matte` can only be sam, not {options.matte!r}.")
    if options.sam and not options.matte:
        raise SegmillError("In a folder of cut-outs, `sam` is used only with `matte`.")
    if options.dis:
        return Cutter(always=options.dis())
    if options.matte:
        return Cutter(busy=SamMatting(load_sam(options.sam or SAM, options.device)))
    return Cutter()


READER = Reader(
    name="a folder or archive of cut-outs",
    recognises=lambda path: path.is_dir() or is_archive(path),
    open=_open,
    options=("metadata", "category_map", "strip", "dis", "matte", "sam"),
    last_resort=True,
)

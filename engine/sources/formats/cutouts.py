"""A folder of cut-outs, `category/**/file`, with or without SOS's metadata."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import xxhash

from segmill.engine.bank.prepare import Cutout
from segmill.engine.categories import Category, joins_note
from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.images import read_rgba
from segmill.engine.io.likeness import Likeness, thumbnail
from segmill.engine.language.inflection import spelt_alike
from segmill.engine.models.sam.matting import SamMatting
from segmill.engine.sources.cutout_sets.barred import barred_files
from segmill.engine.sources.cutout_sets.copies import find_copies
from segmill.engine.sources.cutout_sets.folders import Folder, categories_of, refuse_archives_of_one_category
from segmill.engine.sources.cutout_sets.metadata import Metadata, find_metadata, keys_of, read_metadata
from segmill.engine.sources.cutting.boxes import SAM, load_sam
from segmill.engine.sources.cutting.product_photos import Cutter, refuse_matte
from segmill.engine.sources.finding.listing import is_archive, listed_files
from segmill.engine.sources.reader import Options, Reader
from segmill.engine.sources.source import Item, Skipped, Source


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
    metadata_files = find_metadata(folder, metadata)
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
        refuse_archives_of_one_category(folder)
    categories, positions = categories_of(folder, list(folders), category_map, vouched=strip == 0)
    kinds = {top: categories[position] for top, position in positions.items()}
    entries = read_metadata(metadata_files)
    keys = keys_of(list(entries), list(folders), kinds)
    if metadata and all(entries[key] == Metadata() for key in keys.values()):
        raise SegmillError(f'No key of {metadata} matches a folder. Its keys should be "category_subcategory".')
    unmatched = sorted(set(entries) - set(keys.values()))
    hashes = dict(zip(on_disk, digests(folder, list(on_disk)), strict=True))
    files = [*((on_disk[file], digest) for file, digest in hashes.items()), *in_archives]
    copies = find_copies(folder, list(on_disk))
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


def _below(folder: Path, file: Path) -> str:
    return "/".join(file.parts[len(folder.parts) :])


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

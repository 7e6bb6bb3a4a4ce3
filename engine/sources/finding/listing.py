"""The files of a folder or an archive, tar or ZIP, and of the tar files in a folder."""

import lzma
import os
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import ZipInfo

from segmill.engine.errors import SegmillError, first_line
from segmill.engine.io.files import printable, walk
from segmill.engine.io.folders import is_litter
from segmill.engine.io.images import SUFFIXES
from segmill.engine.sources.finding.splits import splits_by_name
from segmill.engine.sources.finding.zips import is_link, is_zip, opened_zip

ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
MAX_MEMBER_BYTES = 512 << 20


class Listed(NamedTuple):
    name: str  # relative to the source
    file: Path | bytes  # from an archive, its bytes if they were asked for
    fault: str  # why it is not to be read as an image, or nothing


class _Member(NamedTuple):
    name: str
    size: int
    fault: str
    read: Callable[[], bytes]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES)


def listed_files(source: Path, strip: int | None, *, pixels: bool) -> Iterator[Listed]:
    """Every file that isn't litter, in a fixed order. Images in archives are read only if `pixels`."""
    if not source.is_dir():
        yield from _members(source, strip, pixels)
        return
    held_out = splits_by_name(path.name for path in source.iterdir() if is_archive(path))
    for name in walk(source, ("",)):
        path = source / name
        if name in held_out:
            yield Listed(_text(name), path, "an archive of validation or test images")
            continue
        if not is_archive(path) or is_zip(path):  # a ZIP in a folder is mostly what the folder was unpacked from
            yield Listed(_text(name), path, _fault(name))
        elif "/" not in name:
            yield from _members(path, strip, pixels)
        else:  # inside a category's folder, as if it were a folder itself
            yield from (inner._replace(name=f"{_text(name)}/{inner.name}") for inner in _members(path, 0, pixels))


def _text(name: str) -> str:
    """Bytes that aren't UTF-8 are spelt out, so that names which differ only in those stay apart."""
    return printable(os.fsencode(name).decode(errors="backslashreplace"))


def _fault(name: str) -> str:
    if name.lower().endswith(SUFFIXES):
        return ""
    if name.lower().endswith((".heic", ".heif")):
        return "a HEIC image; save it as PNG"
    return "not a kind of image that segmill reads"


def _members(path: Path, strip: int | None, pixels: bool) -> Iterator[Listed]:
    """Nothing is extracted, and no link is followed."""
    tops = set[str]()
    shallow = False
    with _zip_members(path) if is_zip(path) else _tar_members(path) as members:
        for member in members:
            whole = [part for part in PurePosixPath(_text(member.name)).parts if part != "/"]
            parts = whole[strip or 0 :] or whole[-1:]
            if not parts or any(map(is_litter, parts)):
                continue
            fault = member.fault or _fault(parts[-1])
            if not fault:
                tops.add(parts[0])
                shallow |= len(parts) < 3
            wanted = pixels and not fault and member.size <= MAX_MEMBER_BYTES
            yield Listed("/".join(parts), member.read() if wanted else b"", fault)
    if strip is None and len(tops) == 1 and not shallow:
        raise SegmillError(
            f"Everything in {path} is under {tops.pop()}/. Give `strip=1` if that only wraps the categories' folders, "
            "or `strip=0` if it is a category."
        )


@contextmanager
def _zip_members(path: Path) -> Iterator[Iterator[_Member]]:
    def read(member: ZipInfo) -> bytes:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)  # with no size, all that is packed would be unpacked first

    with opened_zip(path) as (archive, members):
        yield (
            _Member(name, member.file_size, "a link in a ZIP file" * is_link(member), partial(read, member))
            for name, member in members.items()
        )


@contextmanager
def _tar_members(path: Path) -> Iterator[Iterator[_Member]]:
    def read(member: tarfile.TarInfo) -> bytes:
        file = tar.extractfile(member)
        return file.read() if file else b""

    def members() -> Iterator[_Member]:
        seen = set[str]()
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
            if member.isfile() and member.name in seen:
                raise SegmillError(f"{path} has two versions of {_text(member.name)}. Unpack it, and give the folder.")
            seen.add(member.name)
            if not member.isdir():
                fault = "" if member.isfile() else "a link or special file in a tar file"
                yield _Member(member.name, member.size, fault, partial(read, member))
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it stops before its end")

    try:
        with tarfile.open(path) as tar:
            yield members()
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise SegmillError(f"{path} is damaged, or not a tar file: {first_line(error)}") from None

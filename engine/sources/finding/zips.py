"""Users' ZIP files: checked before anything is read, and unpacked into the cache folder if they are datasets."""

import contextlib
import posixpath
import re
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from segmill.engine.errors import SegmillError
from segmill.engine.io.digests import digests
from segmill.engine.io.folders import cache_folder, is_litter

# Photos hardly shrink and labels about tenfold, so no dataset comes near both.
MAX_GROWTH = 100
ALWAYS_ALLOWED_BYTES = 1 << 30

_ENCRYPTED = 0x1
_UTF8 = 0x800
_GARBLED = re.compile("[\u2500-\u259f]")  # lines and blocks, as which another code page's letters are read


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def is_link(member: ZipInfo) -> bool:
    return stat.S_ISLNK(member.external_attr >> 16)


@contextlib.contextmanager
def opened_zip(path: Path) -> Iterator[tuple[ZipFile, dict[str, ZipInfo]]]:
    """The archive, and its files that aren't litter, by paths that stay inside it. None yields more than it states."""
    if not path.is_file():
        raise SegmillError(f"There is no file {path}.")
    try:
        with ZipFile(path) as archive:
            yield archive, _members(path, archive)
    except (BadZipFile, EOFError, zlib.error, NotImplementedError, UnicodeDecodeError) as error:
        raise SegmillError(f"{path} is damaged, or not a ZIP file: {str(error) or 'it stops short'}") from None


def _members(path: Path, archive: ZipFile) -> dict[str, ZipInfo]:
    members = dict[str, ZipInfo]()
    for member in archive.infolist():
        written = _name(member)
        parts = [part for part in written.split("/") if part not in ("", ".")]
        if ".." in parts:
            raise SegmillError(f"{path} has a path that leads out of it: {written}")
        if written.endswith("/") or not parts or any(map(is_litter, parts)):
            continue
        if member.flag_bits & _ENCRYPTED or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise SegmillError(f"In {path}, {written} is encrypted or unusually compressed. Unpack the file first.")
        if member.header_offset < 0:
            raise BadZipFile("its start is missing")
        if members.setdefault("/".join(parts), member) is not member:
            raise SegmillError(f"{path} has two files called {written}.")
    wrapper = posixpath.commonpath(list(map(posixpath.dirname, members)) or [""])
    for name in members:
        if _GARBLED.search(posixpath.dirname(name), len(wrapper)):
            raise SegmillError(f"In {path}, folders' names are not UTF-8, such as {name}. Unpack the file first.")
    size = sum(member.file_size for member in members.values())
    if size > max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * path.stat().st_size):
        raise SegmillError(f"{path} would unpack to {size >> 20:,} MB, over the limit of {MAX_GROWTH} times its size.")
    return dict(sorted(members.items()))


def _name(member: ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and PowerShell backslashes."""
    name = member.filename
    if not member.flag_bits & _UTF8:
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def unpacked(path: Path) -> Path:
    """A folder with the ZIP's files, less any folders that only wrap them all. The same content is unpacked once."""
    with opened_zip(path) as (archive, members):
        if link := next((name for name, member in members.items() if is_link(member)), None):
            raise SegmillError(f"In {path}, {link} is a link. Make the ZIP with the files themselves.")
        folder = cache_folder("unpacked") / digests(path.parent, [path.name])[0].hex()
        lacking = {name: member for name, member in members.items() if not _is_there(folder / name, member)}
        try:
            _extract(archive, lacking, folder)
        except OSError as error:
            raise SegmillError(f"{path} can't be unpacked into {folder}: {error}. SEGMILL_CACHE moves that.") from None
    tops = [name.split("/")[:-1] for name in members]
    for parts in zip(*tops, strict=False):
        if len(set(parts)) > 1:
            break
        folder /= parts[0]
    return folder


def _is_there(file: Path, member: ZipInfo) -> bool:
    with contextlib.suppress(OSError):
        return file.stat().st_size == member.file_size
    return False


def _extract(archive: ZipFile, members: dict[str, ZipInfo], folder: Path) -> None:
    """Each file gets its name when it is whole, so a job that stops, or runs beside another, does no harm."""
    folder.mkdir(exist_ok=True)
    size = sum(member.file_size for member in members.values())
    if size > shutil.disk_usage(folder).free:
        raise OSError(f"it needs {size >> 20:,} MB, which the disk lacks")
    if not members:
        return
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        partial = Path(scratch) / "partial"
        for name, member in members.items():
            with archive.open(member) as packed, partial.open("wb") as file:
                shutil.copyfileobj(packed, file)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            partial.replace(folder / name)

"""Unpacks a zip or tar file into the cache, once."""

import hashlib
import lzma
import os
import shutil
import stat
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ...support.parallel import Report
from ..cache import cache_folder
from .unpacking import GZIP_ERRORS

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
MAX_UNPACKED_BYTES = 2**36
MAX_MEMBERS = 2_000_000
# A tar file does not list its sizes, so a small one must not be let fill the disk first.
MAX_GROWTH, FREE_GROWTH_BYTES = 100, 2**30

_ABANDONED_SECONDS = 24 * 3600
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, *GZIP_ERRORS)


class _Member(NamedTuple):
    name: str
    size: int
    kind: str  # "file", "folder" or "link"
    open: Callable[[], IO[bytes] | None]


def unpack(path: Path, report: Report) -> Path:
    """The folder with the archive's files. It appears only once it is whole."""
    status = path.stat()
    home = (
        cache_folder() / "unpacked" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    )
    folder = home / f"{status.st_size:x}-{status.st_mtime_ns:x}"
    if folder.is_dir():
        return folder
    home.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=home))
    try:
        with path.open("rb") as file:
            _write(path, file, draft, lambda: report(file.tell(), status.st_size))
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # or another process got there first
                raise
    except (
        *_DAMAGE,
        NotImplementedError,
        FileExistsError,
        NotADirectoryError,
        IsADirectoryError,
    ) as error:
        raise ValueError(
            f"{str(path)!r} cannot be unpacked: {error}. Download or copy it again, or unpack it "
            "yourself and load the folder."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    for other in set(home.iterdir()) - {folder}:
        with suppress(OSError):
            recent = time.time() - other.stat().st_mtime < _ABANDONED_SECONDS
            if not (recent and other.name.startswith("draft-")):
                shutil.rmtree(other)
    return folder


def _write(path: Path, file: IO[bytes], draft: Path, tick: Callable[[], object]) -> None:
    free = shutil.disk_usage(draft).free
    if path.name.lower().endswith(".zip"):
        # A zip lists its members, so it is refused before anything is written.
        members = iter(list(_checked(path, _zip_members(file), free)))
    else:
        members = _checked(path, _tar_members(file), free)
    made = set()
    for number, member in enumerate(members):
        target = draft / member.name
        folder = target if member.kind == "folder" else target.parent
        if folder not in made:
            folder.mkdir(parents=True, exist_ok=True)
            made.add(folder)
        if member.kind == "file" and (source := member.open()):
            with closing(source), target.open("wb") as output:
                shutil.copyfileobj(source, output)
        if number % 64 == 0:
            tick()


def _checked(path: Path, members: Iterator[_Member], free: int) -> Iterator[_Member]:
    total, packed = 0, path.stat().st_size
    limit = min(MAX_UNPACKED_BYTES, max(FREE_GROWTH_BYTES, MAX_GROWTH * packed))
    for count, member in enumerate(members, 1):
        total += member.size
        name = member.name.replace("\\", "/")
        if count > MAX_MEMBERS:
            reason = f"it has more than the limit of {MAX_MEMBERS:,} members"
        elif total > limit or packed > MAX_UNPACKED_BYTES:
            reason = f"it unpacks to more than the limit of {limit:,} bytes"
        elif total > free:
            reason = f"it needs more than the {free / 1e9:,.1f} GB free in {str(cache_folder())!r}"
        elif member.kind == "link":
            reason = f"{name!r} is a link or a device"
        elif Path(name).anchor or ".." in name.split("/"):
            reason = f"{name!r} would lie outside its folder"
        else:
            yield member._replace(name=name)
            continue
        raise ValueError(
            f"{str(path)!r} is not unpacked, as {reason}. If you trust it, unpack it yourself "
            "and load the folder."
        )


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    archive = zipfile.ZipFile(file)  # It reads no more of a member than the size that is listed.
    for info in archive.infolist():
        if info.flag_bits & 1:
            raise zipfile.BadZipFile("it has a password")
        name = info.filename
        if not info.flag_bits & 0x800:  # macOS writes UTF-8 without saying so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        kind = "folder" if name.endswith(("/", "\\")) else "file"
        kind = "link" if stat.S_ISLNK(info.external_attr >> 16) else kind
        yield _Member(name, info.file_size, kind, partial(archive.open, info))


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=file) as archive:
        for info in archive:
            kind = "file" if info.isfile() else "folder" if info.isdir() else "link"
            yield _Member(info.name, info.size, kind, partial(archive.extractfile, info))
        # tarfile takes a cut or damaged header for the end, which is really marked by zeros.
        stream = archive.fileobj
        assert stream is not None
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut short or damaged")
        stream.read(2**20)  # gzip tests its checksum at the end

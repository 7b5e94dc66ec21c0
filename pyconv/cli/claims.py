"""Keeps two commands from writing the same file at once."""

import errno
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_MAX_NAME_BYTES = 240  # file systems allow 255
_NO_LOCKS = (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


class FileInUseError(OSError):
    """Another command has claimed the file."""


@contextmanager
def claimed(*paths: Path) -> Iterator[None]:
    """Holds the files for this process, or raises FileInUseError. Their folders must exist.

    Check whether a file exists inside the block: before it, the answer can still change. The locks
    are the operating system's, so they end with the process, however it ends.
    """
    with ExitStack() as stack:
        for target, path in {path.resolve(): path for path in paths}.items():
            if path.is_file() or not path.exists():  # a device or a pipe takes many writers
                stack.enter_context(_locked(_lock_file(target), path))
        yield


def _lock_file(target: Path) -> Path:
    name = os.fsencode(target.name)
    label = target.name if len(name) <= _MAX_NAME_BYTES else f"{zlib.crc32(name):08x}"
    return target.with_name(f".{label}.lock")


@contextmanager
def _locked(lock_file: Path, path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    # The mode lets another user of the folder take over the lock file of a killed command.
    lock = FileLock(lock_file, mode=0o666, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise FileInUseError(
            f"Another pyconv command is writing {path}. Wait for it to end, or name another file "
            "with --out."
        ) from None
    except OSError as error:
        if error.errno in _NO_LOCKS:
            warnings.warn(
                f"The file system of {path.parent.resolve()} has no locks. Give each command that "
                "runs at the same time its own --out.",
                stacklevel=1,
            )
        elif os.path.lexists(lock_file):
            raise FileInUseError(
                f"{path} cannot be locked: {error.strerror}. If no other command is writing it, "
                f"delete {lock_file}. Or name another file with --out."
            ) from None
        else:
            raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield
    finally:
        # Deleted while still held: filelock rejects a lock that it wins on a deleted file.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()

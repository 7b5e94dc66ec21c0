"""Replaces a file all at once."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def written_atomically(
    path: str | os.PathLike[str], mode: str = "wb", **options: Any
) -> Iterator[IO[Any]]:
    """Opens a draft, as `open` would, which takes the place of `path` when the block ends well.

    After an error, a full disk or a kill, `path` is as it was. A replaced file keeps its
    permissions, and a link keeps pointing to it.
    """
    given = Path(path)
    if given.exists() and not given.is_file():  # a device or a pipe must never be replaced
        with given.open(mode, **options) as stream:
            yield stream
        return
    target = given.resolve()
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open(mode.replace("w", "x"), **options) as stream:
            if target.exists():
                if not os.access(target, os.W_OK):
                    raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(given)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()

"""Opens a data file that may be gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def unpacked(path: Path) -> Iterator[BufferedReader | gzip.GzipFile]:
    """The file's bytes. The content decides, as browsers unpack a download and leave its name."""
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file

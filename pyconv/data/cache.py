"""Arrays that grow a sample at a time, in memory or on disk, and the cache of those on disk."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_BYTES_IN_MEMORY = 2**30
_ABANDONED_SECONDS = 24 * 3600
_INDEX = "index.json"

Kept = tuple[dict[str, Any], list[NDArray[Any]]]


def cache_folder() -> Path:
    """Return where downloads and large data sets are kept: $PYCONV_CACHE, or the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PYCONV_CACHE") or user_cache_path("pyconv")).expanduser()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


class Slot:
    """The cache's place for one source, read in one way. It keeps the latest state only."""

    def __init__(self, source: Any, state: Callable[[], Any]) -> None:
        self._folder = cache_folder() / "decoded" / _digest(source)
        self._state, self._digest = state, ""
        self._draft: Path | None = None

    def _entry(self) -> Path:
        self._digest = self._digest or _digest(self._state())
        return self._folder / self._digest

    def read(self) -> Kept | None:
        """The notes and the mapped arrays that were kept for this state, if they are whole."""
        with suppress(OSError, ValueError):
            if self._folder.exists():
                index = json.loads((self._entry() / _INDEX).read_bytes())
                arrays = [_mapped(self._entry() / name, *form) for name, *form in index["arrays"]]
                return index["notes"], arrays
        return None

    def new_file(self, size: int) -> Path:
        """A file to write `size` bytes to. Nobody sees it before `keep`."""
        self._entry()
        self._folder.mkdir(parents=True, exist_ok=True)
        if size > (free := shutil.disk_usage(self._folder).free):
            raise OSError(
                f"The images need {size / 1e9:,.1f} GB, and {str(cache_folder())!r} has "
                f"{free / 1e9:,.1f} GB free. Give a smaller image_size, or set PYCONV_CACHE."
            )
        self._draft = self._draft or Path(tempfile.mkdtemp(prefix="draft-", dir=self._folder))
        descriptor, name = tempfile.mkstemp(dir=self._draft)
        os.close(descriptor)
        return Path(name)

    def keep(self, notes: dict[str, Any], stacks: list["Stack"]) -> Kept:
        """Publish the stacks' files in one step, remove older states, and `read` this one."""
        assert self._draft
        arrays = [stack.close() for stack in stacks]
        (self._draft / _INDEX).write_text(json.dumps({"notes": notes, "arrays": arrays}))
        if self.read() is None:
            self.forget()
        with suppress(OSError):  # Another process got there first.
            self._draft.rename(self._entry())
        for other in self._folder.iterdir():
            with suppress(OSError):
                in_use = other.name.startswith("draft-") and (
                    time.time() - other.stat().st_mtime < _ABANDONED_SECONDS
                )
                if other != self._entry() and not in_use:
                    shutil.rmtree(other)
        if (kept := self.read()) is None:
            raise OSError(f"The images could not be kept in {str(self._folder)!r}.")
        return kept

    def forget(self) -> None:
        """Remove what was kept for this state."""
        shutil.rmtree(self._entry(), ignore_errors=True)

    def discard_draft(self) -> None:
        """Remove whatever was written and not kept."""
        if self._draft:
            shutil.rmtree(self._draft, ignore_errors=True)
        self._draft = None


def _mapped(path: Path, dtype: str, shape: list[int]) -> NDArray[Any]:
    return np.asarray(np.memmap(path, np.dtype(dtype), "r", shape=tuple(shape)))


class Stack:
    """Up to `capacity` arrays like `first`, in memory or in a file of the slot."""

    def __init__(self, first: NDArray[Any], capacity: int, slot: Slot | None) -> None:
        self.shape, self.dtype, self.count = first.shape, first.dtype, 0
        self._capacity = capacity
        # Written, and not mapped: a full disk is then an OSError, and not a bus error.
        self._path = slot.new_file(capacity * first.nbytes) if slot else None
        self._memory = np.empty((0 if slot else capacity, *first.shape), first.dtype)

    def append(self, sample: NDArray[Any]) -> None:
        """Add a sample at the end."""
        if self._path:
            with self._path.open("ab") as file:
                file.write(np.ascontiguousarray(sample).data)
        else:
            self._memory[self.count] = sample
        self.count += 1

    def array(self) -> NDArray[Any]:
        """The samples so far."""
        if self._path:
            return _mapped(self._path, self.dtype.name, [self.count, *self.shape])
        return self._memory[: self.count]

    def changed(
        self, change: Callable[[int, NDArray[Any]], NDArray[Any]], slot: Slot | None
    ) -> "Stack":
        """A stack that replaces this one. `change` takes each sample's number, and the sample."""
        stack = Stack(change(0, self.array()[0]), self._capacity, slot)
        for index in range(self.count):
            stack.append(change(index, self.array()[index]))
        if self._path:
            self._path.unlink()
        return stack

    def close(self) -> tuple[str, str, list[int]]:
        """Put the file safely on disk, and return its name, type and shape."""
        assert self._path
        with self._path.open("ab") as file:
            os.fsync(file.fileno())
        return self._path.name, self.dtype.name, [self.count, *self.shape]

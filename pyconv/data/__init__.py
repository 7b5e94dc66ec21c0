"""Data sets: the built-in ones, and readers for a user's own files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .augment import Augment
from .dataset import Dataset
from .recipe import Recipe, image_size, read_image

if TYPE_CHECKING:
    from .builtin.bundled import photo
    from .builtin.downloads import DOWNLOADS
    from .builtin.synthetic import shapes
    from .decode_all import MixedSizesError
    from .loading import BUILT_IN, Survey, check, load, survey
    from .options import AmbiguousDataError, ReadOptions
    from .readers.listing import IMAGE_SUFFIXES, MissingPartError
    from .readers.tree import image_files
    from .reading import Reading

__all__ = [
    "BUILT_IN",
    "DOWNLOADS",
    "IMAGE_SUFFIXES",
    "AmbiguousDataError",
    "Augment",
    "Dataset",
    "MissingPartError",
    "MixedSizesError",
    "ReadOptions",
    "Reading",
    "Recipe",
    "Survey",
    "check",
    "image_files",
    "image_size",
    "load",
    "photo",
    "read_image",
    "shapes",
    "survey",
]

if not TYPE_CHECKING:
    # `import pyconv` comes through here, and the readers are slow to import.
    _MODULES = {
        "IMAGE_SUFFIXES": "readers.listing",
        "AmbiguousDataError": "options",
        "MissingPartError": "readers.listing",
        "MixedSizesError": "decode_all",
        "ReadOptions": "options",
        "Reading": "reading",
        "image_files": "readers.tree",
        "photo": "builtin.bundled",
        "shapes": "builtin.synthetic",
    }

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULES.get(name, 'loading')}", __name__), name)

    def __dir__() -> list[str]:
        return __all__

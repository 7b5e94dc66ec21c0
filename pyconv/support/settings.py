"""Fields of the dataclasses that are saved in model files."""

from dataclasses import Field, field
from typing import Any, TypeVar

T = TypeVar("T")


def optional(default: T, *, compare: bool = True) -> T:
    """A setting that files leave out while it has its default."""
    return field(default=default, compare=compare, metadata={"optional": True})


def is_left_out(setting: "Field[Any]", value: Any) -> bool:
    """Whether a file has no need of this value."""
    return "optional" in setting.metadata and bool(value == setting.default)

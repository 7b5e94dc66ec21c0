"""Layers, losses, optimizers and recipes as JSON: a public class's name and its arguments."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from ..core.layer import Tensor
from ..core.trainable import TrainableNetwork
from ..support.validation import check_choice

Record = dict[str, Any]
T = TypeVar("T")
Loaded = TypeVar("Loaded", bound=TrainableNetwork)
# Makes a model of its first and last tensor, its seed and whether it is sequential.
ModelFactory = Callable[[Tensor, Tensor, int | None, bool], Loaded]

_JSON_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def expect(name: str, value: Any, kind: type[T]) -> T:
    """A JSON value of one type."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} is {value!r:.60}; expected {_JSON_NAMES[kind]}.")
    return value


def by_name(kinds: Iterable[type[T]]) -> dict[str, type[T]]:
    """Classes by the `type` that stands for them in a file."""
    return {kind.__name__: kind for kind in kinds}


def settings_of(item: Any, kind: Any = None, without: Collection[str] = ()) -> Record:
    """The arguments from which its class, or the base class `kind`, would make it again."""
    names = (
        field.name
        for field in fields(kind or item)
        if field.init
        and (
            field.metadata.get("saved_at_default", True)
            or getattr(item, field.name) != field.default
        )
    )
    return {name: getattr(item, name) for name in sorted(names) if name not in without}


def record_of(item: Any, kind: Any = None, without: Collection[str] = ()) -> Record:
    """The item's type and settings."""
    return {"type": (kind or type(item)).__name__, "settings": settings_of(item, kind, without)}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def made_with(kind: Any, settings: Any, **others: Any) -> Any:
    """An object of that class, which checks the settings as it would a user's."""
    known = {field.name for field in fields(kind)}
    for name in expect("settings", settings, dict):
        if name not in known:
            raise ValueError(f"{kind.__name__} has no setting {name!r:.60}.")
    return kind(**{name: _tuples(value) for name, value in settings.items()} | others)


def made_from(what: str, record: Any, kinds: Mapping[str, type[T]], **others: Any) -> T:
    """The object that a record stands for. Only one of `kinds` is ever called."""
    name = check_choice(f"The type of {what}", expect(what, record, dict)["type"], kinds)
    made: T = made_with(kinds[name], record["settings"], **others)
    return made

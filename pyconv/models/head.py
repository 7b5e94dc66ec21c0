"""The last layer of a ready-made network."""

from typing import Any

from ..support.validation import check_int


def head_for(classes: Any) -> tuple[int, str]:
    """Units and activation: one sigmoid for two classes, and a softmax for more."""
    count = check_int("classes", classes, 2)
    return (1, "sigmoid") if count == 2 else (count, "softmax")

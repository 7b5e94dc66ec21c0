"""What a user may say about how data is read. `data.load`, the commands and the app share it."""

from collections.abc import Sequence
from dataclasses import dataclass

from .images.mask_values import MaskValue


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves a choice to the evidence in the data.

    Attributes:
        images: The folder of the images, where the data does not show it.
        masks: The folder of their masks, likewise.
        task: "classes", "tags", "numbers" or "masks".
        label_column: A table's target, or several.
        group_column: A table's column whose equal values stay on one side of every split.
        group: A regular expression that finds the same in each file's path.
        ignore: Mask values, as the files store them, that are neither trained on, scored nor
            predicted. "none" keeps all.
        binary: Whether every mask value but the background is one class.
        classes: Names for the mask values, in their rising order.
    """

    images: str | None = None
    masks: str | None = None
    task: str | None = None
    label_column: str | Sequence[str] | None = None
    group_column: str | None = None
    group: str | None = None
    ignore: MaskValue | Sequence[MaskValue] | None = None
    binary: bool | None = None
    classes: Sequence[str] | None = None

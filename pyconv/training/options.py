"""The arguments of `fit`."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

from ..callbacks import Callback
from ..data import Augment
from ..support.validation import check_bool, check_float, check_int


@dataclass(kw_only=True)
class FitOptions:
    """What `fit` and `fit_steps` take by name.

    Attributes:
        epochs: Passes over the data, from where the model stands.
        batch_size: Samples in each step.
        steps_per_epoch: Makes an epoch this many full batches, and not one pass. It suits crops
            from a few large images.
        validation_split: The share to hold out: stratified, and the same at every call. Copies,
            near-copies and groups stay on one side.
        validation_data: `(x, y)` or a Dataset. By default, a Dataset's own validation part.
            Copies and near-copies of training samples are left out of it.
        callbacks: See `pyconv.callbacks`.
        class_weight: `{class number: weight}`, or "balanced".
        sample_weight: A factor on the loss of each sample, or of each pixel of each mask.
        augment: Random changes to each training image; see `pyconv.data.Augment`.
        shuffle: Whether each epoch takes the samples in a new order.
        comm: An mpi4py communicator. Every rank makes the same call with all the data, and takes
            its share of each batch. Rank 0 alone prints and writes files.
    """

    epochs: int = 1
    batch_size: int = 32
    steps_per_epoch: int | None = None
    validation_split: float = 0.0
    validation_data: Any = None
    callbacks: Iterable[Callback] | None = None
    class_weight: Any = None
    sample_weight: Any = None
    augment: Augment | None = None
    shuffle: bool = True
    comm: Any = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """From a call's keywords."""
        names = [field.name for field in fields(cls)]
        for name in given:
            if name not in names:
                raise TypeError(f"fit has no argument {name!r}. It takes {', '.join(names)}.")
        return cls(**given)

    def __post_init__(self) -> None:
        self.epochs = check_int("epochs", self.epochs, 0)
        self.batch_size = check_int("batch_size", self.batch_size)
        if self.steps_per_epoch is not None:
            self.steps_per_epoch = check_int("steps_per_epoch", self.steps_per_epoch)
        self.validation_split = check_float("validation_split", self.validation_split, 0, 1)
        if self.validation_split and self.validation_data is not None:
            raise ValueError("Both validation_data and validation_split were given. Choose one.")
        self.shuffle = check_bool("shuffle", self.shuffle)
        if not isinstance(self.augment, Augment | None):
            raise TypeError(f"augment is {self.augment!r}; expected pyconv.data.Augment(...).")
        given = self.callbacks
        self.callbacks = [given] if isinstance(given, Callback) else list(given or ())
        for callback in self.callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(
                    f"callbacks holds {callback!r}; expected pyconv.callbacks.Callback objects."
                )

"""What a run is made from: its data, its model and how to train."""

from dataclasses import dataclass
from typing import Any

from pyconv import Model
from pyconv.data import Dataset

from .catalogue import Data, ModelSource
from .design import Design

OPTIMIZERS = ("Adam", "AdamW", "SGD", "RMSprop")


@dataclass(frozen=True)
class FitSettings:
    """How to train, apart from the learning rate, which changes mid-run."""

    epochs: int = 10
    batch_size: int = 32
    optimizer: str | None = None  # one of OPTIMIZERS; None keeps the model's own
    limit: int | None = None  # train on only this many images
    class_weight: Any = None
    augment: Any = None
    steps_per_epoch: int | None = None

    def training_set(self, data: Data) -> Dataset:
        """The images to train on."""
        if self.limit is None or self.limit >= len(data.train):
            return data.train
        return data.train.split(self.limit / len(data.train))[1]

    def fit_arguments(self, data: Data) -> dict[str, Any]:
        """The keyword arguments of the `fit` that trains the same way."""
        optional = {
            "class_weight": self.class_weight,
            "augment": self.augment,
            "steps_per_epoch": self.steps_per_epoch,
        }
        return {
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "validation_data": data.validation,
            **{key: value for key, value in optional.items() if value is not None},
        }


@dataclass(frozen=True)
class RunConfig:
    """What a run is made from. `design` is None until the user edits the network."""

    data: Data
    network: ModelSource
    settings: FitSettings = FitSettings()
    design: Design | None = None

    def initial_model(self) -> Model:
        """The model before any training here."""
        model = self.network.make()
        if self.design is None:
            return model
        return self.design.build(model, keep_weights=self.network.learned)

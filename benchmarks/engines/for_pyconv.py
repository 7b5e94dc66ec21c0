"""pyconv, on its defaults and through its public names."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyconv

from .base import Engine
from .keras_style import build
from .workload import Array, FineTuned, Pretrained, Workload, joined


class Pyconv(Engine):
    """The engine that is measured against the others."""

    # Two builds can have the same number, so the folder shows which one ran.
    version = f"{str(pyconv.info()).removeprefix('pyconv ')} in {Path(pyconv.__file__).parent}"

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        if isinstance(workload, FineTuned):
            make = getattr(pyconv.models, workload.words)
            self.model = make(workload.input_dims, workload.classes, weights=workload.file)
            head = self.model.layers[-1]
            head.set_weights(workload.head(head.weights[0].shape[0]))
            self.model.trainable = True
            return
        if isinstance(workload, Pretrained):
            self.model = getattr(pyconv.models, workload.words)(weights=workload.file)
            return
        self.model = build(pyconv, workload, "sigmoid" if workload.binary else "softmax", seed=0)
        self.model.set_weights(workload.weights())

    def trainer(self, learning_rate: float) -> Callable[[Any, Any], float]:
        self.model.compile(pyconv.optimizers.Adam(learning_rate))
        return partial(self.model.train_on_batch)

    def predictor(self) -> Callable[[Any], Array]:
        return partial(self.model.predict)

    def fitter(self, learning_rate: float) -> Callable[[Any, Any], object]:
        self.model.compile(pyconv.optimizers.Adam(learning_rate))
        return partial(self.model.fit, epochs=1, batch_size=self.workload.batch)

    def loss_and_gradients(self, x: Any, y: Any) -> tuple[float, list[Array]]:
        loss, gradients = self.model.loss_and_gradients(x, y)
        if isinstance(self.workload, FineTuned):
            layers = self.model.layers
            names = (layer.name for layer in layers for weight in layer.weights if weight.learned)
            return loss, joined(zip(names, gradients, strict=True))
        return loss, gradients

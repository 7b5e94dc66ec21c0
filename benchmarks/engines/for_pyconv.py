"""pyconv, on its defaults and through its public names."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyconv

from ..network import Array, Network
from ..published import Published
from .base import Engine
from .keras_style import build


class Pyconv(Engine):
    """The engine that is measured against the others."""

    version = str(pyconv.info()).removeprefix("pyconv ")

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        if isinstance(network, Published):
            self.model = getattr(pyconv.models, network.words)(weights=network.file)
            return
        self.model = build(pyconv, network, "sigmoid" if network.binary else "softmax", seed=0)
        self.model.set_weights(network.weights())

    def trainer(self, learning_rate: float) -> Callable[[Any, Any], float]:
        self.model.compile(pyconv.optimizers.Adam(learning_rate))
        return partial(self.model.train_on_batch)

    def predictor(self) -> Callable[[Any], Array]:
        return partial(self.model.predict)

    def fitter(self, learning_rate: float) -> Callable[[Any, Any], object]:
        self.model.compile(pyconv.optimizers.Adam(learning_rate))
        return partial(self.model.fit, epochs=1, batch_size=self.network.batch)

    def loss_and_gradients(self, x: Any, y: Any) -> tuple[float, list[Array]]:
        loss, gradients = self.model.loss_and_gradients(x, y)
        return loss, gradients

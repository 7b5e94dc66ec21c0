"""JAX at its best: Keras's stateless `train_step`, jitted, with its state donated."""

from collections.abc import Callable
from typing import Any

import jax
import keras
import numpy as np

from .keras_style import KerasEngine
from .workload import Array


class Jax(KerasEngine):
    """Keras's layers, compiled by XLA. No Keras code runs in a step."""

    version = f"{jax.__version__} with Keras {keras.__version__}"
    library = keras
    _variables: Any = ()
    _state: Any = ()

    def trainer(self, learning_rate: float) -> Callable[[Any, Any], float]:
        self.compile(learning_rate)
        model = self.model
        self._variables = (
            model.trainable_variables,
            model.non_trainable_variables,
            model.optimizer.variables,
            model.metrics_variables,
        )
        self._state = jax.tree.map(lambda variable: variable.value.copy(), self._variables)
        train_step = jax.jit(model.train_step, donate_argnums=0)

        def step(x: Any, y: Any) -> float:
            logs, self._state = train_step(self._state, (x, y))
            return float(logs["loss"])

        return step

    def predictor(self) -> Callable[[Any], Array]:
        jax.tree.map(lambda variable, value: variable.assign(value), self._variables, self._state)
        forward = jax.jit(self.probabilities)
        return lambda x: np.asarray(forward(x))

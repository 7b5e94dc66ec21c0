"""TensorFlow at its best: one `tf.function` around Keras's `train_step`, with none of `fit`."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .keras_style import KerasEngine
from .workload import Array


class TensorFlow(KerasEngine):
    """Keras's layers on TensorFlow's graph runtime."""

    version = f"{tf.__version__} with Keras {keras.__version__}"
    library = keras

    def trainer(self, learning_rate: float) -> Callable[[Any, Any], float]:
        self.compile(learning_rate)
        step = tf.function(self.model.train_step)
        return lambda x, y: float(step((x, y))["loss"])

    def predictor(self) -> Callable[[Any], Array]:
        forward = tf.function(self.probabilities)
        return lambda x: np.asarray(forward(x))

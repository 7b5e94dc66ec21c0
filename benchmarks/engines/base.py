"""What a race asks of an engine."""

from collections.abc import Callable
from typing import Any, ClassVar

from .workload import Array, Workload


class Engine:
    """One network in one engine, starting from the network's own weights.

    Batches are converted to the engine's own tensors outside the timed calls. An engine offers
    only those of the methods that its races use.
    """

    version: ClassVar[str]

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    def images(self, x: Array) -> Any:
        """Convert float32 channels-last images."""
        return x

    def labels(self, y: Array) -> Any:
        """Convert integer labels."""
        return y

    def trainer(self, learning_rate: float) -> Callable[[Any, Any], float]:
        """Return a function that takes one Adam step on a batch, and gives a loss."""
        raise NotImplementedError

    def predictor(self) -> Callable[[Any], Array]:
        """Return a function from images to channels-last probabilities."""
        raise NotImplementedError

    def fitter(self, learning_rate: float) -> Callable[[Any, Any], object]:
        """Return a function that trains for one epoch with the engine's own loop."""
        raise NotImplementedError

    def loss_and_gradients(self, x: Any, y: Any) -> tuple[float, list[Array]]:
        """Run a training pass with no update. Gradients are in Keras's order and layout."""
        raise NotImplementedError

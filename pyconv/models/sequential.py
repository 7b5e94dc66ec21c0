"""The straight-line model."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from ..core.layer import Input, Tensor
from ..layers import Layer
from ..support.validation import as_real_array
from .model import Model


class Sequential(Model):
    """Layers in a row. An item may also be a whole model, whose layers then join this one.

    The first item is an `Input`, a layer with `input_shape=`, or a model. Otherwise the weights
    are made when data first arrives. A model that comes first still has files prepared its way,
    and keeps its class names unless layers with weights follow it.
    """

    is_sequential = True

    def __init__(
        self, layers: Iterable[Tensor | Layer | Model] = (), *, seed: int | None = None
    ) -> None:
        self._start(seed)
        self._waiting: list[Layer | Model] = []
        if not isinstance(layers, Iterable):
            raise TypeError(f"Sequential was given {layers!r}; expected a list of layers.")
        self._extend(layers)

    def add(self, layer: Tensor | Layer | Model) -> None:
        """Appends a layer. If it does not fit, the model stays as it was."""
        with self.lock:
            had = self.count_params() if self.layers else None
            self._extend([layer])
            if had is not None and had != self.count_params():
                self.class_names = self.task = None  # they were those of the old head

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        """Makes the weights of a model without an `Input`. The shape starts with the batch axis."""
        if not self.built:
            waiting, self._waiting = self._waiting, []
            try:
                self._extend([Input(input_shape[1:]), *waiting])
            except Exception:
                self._waiting = waiting
                raise

    def images_of(self, x: Any) -> NDArray[Any]:
        if not self.built:
            self.build(as_real_array("x", x).shape)
        return super().images_of(x)

    def _extend(self, items: Iterable[Any]) -> None:
        start, end = (self.input, self.output) if self.built else (None, None)
        base = wrapped = None
        for item in items:
            first = end is None and not self._waiting
            if isinstance(item, Tensor) and not item.inputs and first:
                start = end = item
                continue
            if not isinstance(item, Layer | Model):
                raise TypeError(
                    f"Sequential was given {item!r}; expected a layer such as layers.Dense(10), "
                    "or an Input in the first place."
                )
            shape = item.declared_input if isinstance(item, Layer) else item.input.dims
            if first and shape is not None:
                start = end = Input(shape)
            if end is None:
                self._waiting.append(item)
            else:
                if isinstance(item, Model) and end is start:
                    base = item
                elif isinstance(item, Model):
                    wrapped = item
                end = item(end)
        if start is not None and end is not None:
            self.connect(start, end)
            if base is not None:
                self._learn_from(base)
            elif wrapped and wrapped.imported and wrapped.count_params() == self.count_params():
                # The layers in front scale its pixels, but its outputs are still its own.
                self.imported, self.pixels = True, "0-255"
                self.class_names, self.task = wrapped.class_names, wrapped.task

    def _learn_from(self, base: Model) -> None:
        """Takes over what a model that reads this one's input knows about its data."""
        self.input_range, self.trained_keys = base.input_range, base.trained_keys
        self.pixels = base.pixels
        same_outputs = self.count_params() == base.count_params()
        self.imported = base.imported and (same_outputs or not (base.pixels or base.input_range))
        self.recipe = base.recipe if self.input.dims == base.input.dims else None
        if same_outputs:
            self.class_names, self.task = base.class_names, base.task


def model_between(start: Tensor, end: Tensor, seed: int | None, sequential: bool) -> Model:
    """A model of the layers that already connect two tensors."""
    if not sequential:
        return Model(start, end, seed=seed)
    model = Sequential(seed=seed)
    model.connect(start, end)
    return model

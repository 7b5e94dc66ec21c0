"""A graph of layers with its weights: everything about a model but training it."""

from __future__ import annotations

import copy
import math
import os
import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.options import Options
from ..engine.runner import OUTPUT, Batch, Runner
from ..engine.shapes import Plane
from ..engine.steps import Source, Step
from ..engine.storage import Floats
from ..inference.input_checks import Span, as_images, check_depth, warn_of_scale
from ..layers import Layer
from ..support.validation import check_bool, check_int
from .graph import INPUT, Dims, Tensor, ancestors
from .layer import Lowering, known

if TYPE_CHECKING:
    from ..data import Recipe

_BATCH_VALUES = 1 << 22  # inputs in one batch of a prediction, unless batch_size says otherwise
_MAX_BATCH = 256


def before_activation(name: str) -> Hashable:
    """The key of a layer's values before its activation. Its output's key is its name."""
    return name, "before activation"


def _dims_through(graph: Sequence[Tensor], input_dims: Dims) -> dict[str, Dims]:
    dims = {INPUT: input_dims}
    for tensor in graph[1:]:
        assert tensor.layer is not None
        sources = [(x.name, dims[x.name]) for x in tensor.shape_sources]
        dims[tensor.name] = tensor.layer.dims_after(sources)
    return dims


def _lower(
    graph: Sequence[Tensor], dims: tuple[int, ...], training: bool, options: Options
) -> dict[Hashable, Step]:
    _dims_through(graph, dims)
    source = Source(Plane.of(dims))
    source.names = [INPUT]
    steps: dict[Hashable, Step] = {graph[0]: source, INPUT: source}
    by_layer: dict[Layer, Step] = {}
    for tensor in graph[1:]:
        layer = tensor.layer
        assert layer is not None
        step = layer.lower(
            Lowering(training, options, by_layer), *(steps[x] for x in tensor.inputs)
        )
        steps[tensor] = steps[tensor.name] = by_layer[layer] = step
        activates = getattr(layer, "activation", "linear") != "linear"
        steps[before_activation(tensor.name)] = step.inputs[0] if activates else step
        for new in (step, *step.inputs):
            new.names = new.names or [tensor.name]
    steps[OUTPUT] = steps[graph[-1]]
    return steps


class Network:
    """The base of `Model`. Its methods are safe to call from several threads.

    Attributes:
        seed: Decides the starting weights, the shuffling and the dropout.
        input_range: The least and greatest value of the data that it was trained on, if known.
        recipe: How a file becomes its input, if known.
    """

    def __init__(self, seed: int | None) -> None:
        drawn = int.from_bytes(os.urandom(4), "little")
        self.seed = drawn if seed is None else check_int("seed", seed, 0, 2**63 - 1)
        self._class_names: list[str] | None = None
        self.input_range: Span | None = None
        self.recipe: Recipe | None = None
        self.layers: list[Layer] = []
        self._graph: list[Tensor] = []
        self._reset_runtime()

    def _reset_runtime(self) -> None:
        self.lock = threading.RLock()
        self._runner: Runner | None = None

    def __getstate__(self) -> dict[str, Any]:
        # The graph goes first: in running order, pickling it never recurses deeply.
        state = {"_graph": self._graph, **self.__dict__}
        del state["lock"], state["_runner"]
        return state

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        with self.lock:  # so that another thread's step cannot fall between two weights
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._reset_runtime()

    def _set_graph(self, start: Tensor, end: Tensor) -> None:
        graph = ancestors(end, start)
        if graph[0] is not start or start.layer is not None:
            raise ValueError(
                "outputs does not come from inputs, which must be made by Input(shape)."
            )
        layers = [tensor.layer for tensor in graph if tensor.layer is not None]
        for name, uses in Counter(layer.name for layer in layers).items():
            if uses > 1:
                raise ValueError(
                    f"{uses} layers of the model are {name!r}. Each needs a name of its own, and "
                    "can be used once: dataclasses.replace(layer, name=None) makes another like it."
                )
        for index, layer in enumerate(layers):
            for weight in layer.weights:
                if weight.initial:
                    weight.assign(weight.initial(np.random.default_rng([self.seed, 0, index])))
        self._graph, self.layers, self._runner = graph, layers, None

    @property
    def class_names(self) -> list[str] | None:
        """The name of each class, if known."""
        return self._class_names

    @class_names.setter
    def class_names(self, names: Iterable[object] | None) -> None:
        if isinstance(names, str | Set | Mapping):
            raise TypeError(f"class_names is {names!r}; expected a list, in the classes' order.")
        self._class_names = None if names is None else [str(name) for name in names]

    @property
    def graph(self) -> list[Tensor]:
        """The input and each layer's output, in running order."""
        if not self._graph:
            raise ValueError("The model has no input shape yet. Start it with pyconv.Input(shape).")
        return self._graph

    @property
    def runner(self) -> Runner:
        """The engine behind this model. Hold `lock` while using it."""
        if self._runner is None:
            self._runner = Runner(partial(_lower, self.graph))
        return self._runner

    @property
    def input(self) -> Tensor:
        """The first tensor."""
        return self.graph[0]

    @property
    def output(self) -> Tensor:
        """The last tensor."""
        return self.graph[-1]

    @property
    def input_shape(self) -> Dims:
        """The input's shape, with None for the batch."""
        return self.input.shape

    @property
    def output_shape(self) -> Dims:
        """The output's shape, with None for the batch."""
        return self.output.shape

    @property
    def trainable(self) -> bool:
        """Whether any layer is trainable. Setting it sets all of them."""
        return any(layer.trainable for layer in self.layers)

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self.layers:
            layer.trainable = check_bool("trainable", value)

    def dims_for(self, input_dims: Sequence[int | None]) -> dict[str, Dims]:
        """Each tensor's shape, without the batch axis, for an input of that shape."""
        return _dims_through(self.graph, tuple(input_dims))

    def output_dims(self, input_dims: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of one sample's output."""
        graph = self.graph
        if input_dims == graph[0].dims:  # then every size is fixed
            return cast("tuple[int, ...]", graph[-1].dims)
        return known(self.dims_for(input_dims)[graph[-1].name])

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """The layer of that name, or at that place in `layers`."""
        if (name is None) == (index is None):
            raise ValueError("Give get_layer either a name or an index.")
        if index is not None:
            return self.layers[check_int("index", index, -len(self.layers), len(self.layers) - 1)]
        for layer in self.layers:
            if layer.name == name:
                return layer
        names = ", ".join(str(layer.name) for layer in self.layers)
        raise ValueError(f"No layer is named {name!r}. The layers are {names}.")

    def count_params(self) -> int:
        """How many numbers the weights hold, trainable or not."""
        return sum(tensor.layer.count_params() for tensor in self.graph if tensor.layer)

    def get_weights(self) -> list[Floats]:
        """Copies of all the weights, layer by layer."""
        with self.lock:
            return [array for layer in self.layers for array in layer.get_weights()]

    def set_weights(self, arrays: Sequence[ArrayLike]) -> None:
        """Replaces all the weights, or none of them if any array is wrong."""
        wanted = sum(len(layer.weights) for layer in self.layers)
        if len(arrays) != wanted:
            raise ValueError(f"set_weights was given {len(arrays)} arrays; the model has {wanted}.")
        rest = iter(arrays)
        checked = [
            layer.checked_weights([next(rest) for _ in layer.weights]) for layer in self.layers
        ]
        with self.lock:
            for layer, values in zip(self.layers, checked, strict=True):
                layer.set_weights(values)

    def images_of(self, x: Any) -> NDArray[Any]:
        """`x` as a batch for this model, or an error that says why it is none."""
        return as_images(x, self.graph[0].dims)

    def batches(
        self, images: NDArray[Any], rows: NDArray[np.int64] | None, batch_size: int | None = None
    ) -> Iterator[tuple[slice, Batch]]:
        """Cuts some rows (None for all) into batches, each with its place among those rows."""
        if batch_size is None:
            batch_size = min(_MAX_BATCH, max(1, _BATCH_VALUES // math.prod(images.shape[1:])))
        for start in range(
            0, len(images if rows is None else rows), check_int("batch_size", batch_size)
        ):
            place = slice(start, start + batch_size)
            yield place, Batch(images[place]) if rows is None else Batch(images, None, rows[place])

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: int = 0) -> Floats:
        """The outputs for a batch of samples, or a `Dataset`. `verbose` shows a progress bar."""
        rows = getattr(x, "rows", None)
        if rows is not None:
            check_depth(x, self.recipe)
            x = x.images
        images = self.images_of(x)
        warn_of_scale(images, self.input_range, stacklevel=2)
        count = len(images if rows is None else rows)
        shape = (count, *self.output_dims(images.shape[1:]))
        if count == 1 and batch_size is None and not verbose:  # where microseconds show
            with self.lock:
                return self.runner.output(Batch(images, None, rows)).reshape(shape).copy()
        outputs = np.empty(shape, np.float32)
        batches = self.batches(images, rows, batch_size)
        if verbose:
            from ..support.terminal import tracked

            batches = tracked(batches, "Predicting", count, lambda item: item[1].size)
        for place, batch in batches:
            with self.lock:
                outputs[place].reshape(-1)[...] = self.runner.output(batch)
        return outputs

    @overload
    def __call__(self, x: Tensor) -> Tensor: ...
    @overload
    def __call__(self, x: ArrayLike) -> Floats: ...
    def __call__(self, x: Any) -> Tensor | Floats:
        """Predicts for an array. On a tensor, it continues that graph with this model's layers."""
        if not isinstance(x, Tensor):
            return self.predict(x)
        copies = {self.input: x}
        for tensor in self.graph[1:]:
            assert tensor.layer is not None
            inputs = [copies[source] for source in tensor.inputs]
            copies[tensor] = tensor.layer(inputs if tensor.layer.merges else inputs[0])
        return copies[self.output]

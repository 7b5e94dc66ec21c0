"""A graph of layers with its weights, and what it knows of its data."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.recipe import Recipe
from ..engine.locks import Lock, joined, new_lock
from ..engine.runner import Runner
from ..engine.storage import Floats, assign_all
from ..support.arrays import ValueRange
from ..support.validation import check_bool, check_int
from .batches import as_images
from .graph import Graph, Node
from .layer import Dims, Layer, NestedCall, Tensor
from .lowering import lower_graph


class Built(NamedTuple):
    """What changes together when a network gets another graph."""

    graph: Graph
    lock: Lock
    runner: Runner


class Network:
    """The base of `Model`. Its methods are safe to call from several threads.

    Attributes:
        seed: Decides the starting weights, the shuffling and the dropout.
        input_range: The minimum and maximum of the data that it was trained on, if known.
        recipe: How a file becomes its input, if known.
        pixels: The scale that image files are put on for it, such as "0-1", if it was told.
        task: "tags" or "numbers", if it is known to give those and not classes.
        imported: Whether another program made it, so that its pixels and classes must be told.
        read_options: The keywords of `data.load` that its latest training data was read with.
    """

    def __init__(self, seed: int | None) -> None:
        drawn = int.from_bytes(os.urandom(4), "little")
        self.seed = drawn if seed is None else check_int("seed", seed, 0, 2**63 - 1)
        self._class_names: list[str] | None = None
        self.input_range: ValueRange | None = None
        self.recipe: Recipe | None = None
        self.pixels: str | None = None
        self.task: str | None = None
        self.imported = False
        self.read_options: dict[str, Any] = {}
        self._own_lock = new_lock()
        self._built: Built | None = None
        self._names_checked_at: object = None

    def __getstate__(self) -> dict[str, Any]:
        # The tensors go first: in running order, pickling them never recurses deeply.
        tensors = [node.tensor for node in self.nodes] if self._built else []
        return {"tensors": tensors, **vars(self), "_own_lock": None, "_built": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _own_lock=new_lock())
        if tensors := vars(self).pop("tensors"):
            self.connect(tensors[0], tensors[-1])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        with self.lock:  # so that another thread's step cannot fall between two weights
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def connect(self, start: Tensor, end: Tensor) -> None:
        """Makes what lies between two tensors its graph, and gives new weights their values."""
        graph, locks = Graph(start, end), {self._own_lock}
        for position, node in enumerate(graph.nodes[1:]):
            for weight in node.layer.state:
                if not weight.has_owner:
                    weight.lock, weight.has_owner = self._own_lock, True
                locks.add(weight.lock)
                if initializer := weight.initializer:
                    with weight.editing() as values:
                        initializer(values, np.random.default_rng([self.seed, 0, position]))
        self._built = Built(graph, joined(locks), Runner(partial(lower_graph, graph)))

    @property
    def built(self) -> bool:
        """Whether it has a graph yet."""
        return self._built is not None

    def current(self) -> Built:
        """Its graph, lock and runner in one call, for where microseconds show."""
        if self._built is None:
            raise ValueError("The model has no input shape yet. Start it with pyconv.Input(shape).")
        if (now := Layer.clock) is not self._names_checked_at:
            graph = self._built.graph
            if graph.was_renamed():
                with self.lock:
                    self.connect(graph.nodes[0].tensor, graph.nodes[-1].tensor)
            self._names_checked_at = now
        return self._built

    @property
    def lock(self) -> Lock:
        """Guards its memory and its weights, also against other models that share them."""
        return self._built.lock if self._built else self._own_lock

    @property
    def runner(self) -> Runner:
        """The engine behind this model. Hold `lock` while using it."""
        return self.current().runner

    @property
    def graph(self) -> Graph:
        """Its nodes and layers."""
        return self.current().graph

    @property
    def nodes(self) -> list[Node]:
        """The input and each call of a layer, in running order."""
        return self.current().graph.nodes

    @property
    def layers(self) -> list[Layer]:
        """Each layer once, in Keras's order."""
        return self.graph.layers if self._built else []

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
    def input(self) -> Tensor:
        """The first tensor."""
        return self.nodes[0].tensor

    @property
    def output(self) -> Tensor:
        """The last tensor."""
        return self.nodes[-1].tensor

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
        """Each node's shape, without the batch axis, for an input of that shape."""
        return self.graph.dims_for(input_dims)

    def output_dims(self, input_dims: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of one sample's output."""
        return self.graph.output_dims(input_dims)

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """The layer of that name, or at that place in `layers`."""
        if (name is None) == (index is None):
            raise ValueError("Give get_layer either a name or an index.")
        if index is not None:
            return self.layers[check_int("index", index, -len(self.layers), len(self.layers) - 1)]
        for node in self.nodes[1:]:
            if node.name == name:
                return node.layer
        names = ", ".join(node.name for node in self.nodes[1:])
        raise ValueError(f"No layer is named {name!r}. The layers are {names}.")

    def count_params(self) -> int:
        """How many numbers the weights hold, trainable or not."""
        return sum(layer.count_params() for layer in self.graph.layers)

    def get_weights(self) -> list[Floats]:
        """Copies of all the weights, in the order of `layers`."""
        with self.lock:
            return [array for layer in self.layers for array in layer.get_weights()]

    def set_weights(self, arrays: Sequence[ArrayLike]) -> None:
        """Replaces all the weights, or none of them if any array is wrong."""
        wanted = sum(len(layer.weights) for layer in self.layers)
        if len(arrays) != wanted:
            raise ValueError(f"set_weights was given {len(arrays)} arrays; the model has {wanted}.")
        rest = iter(arrays)
        each = [layer.assignments([next(rest) for _ in layer.weights]) for layer in self.layers]
        assign_all(pair for pairs in each for pair in pairs)

    def images_of(self, x: Any) -> NDArray[Any]:
        """`x` as a batch for this model, or an error that says why it is none."""
        return as_images(x, self.graph.input_dims)

    def continued(self, x: Tensor) -> Tensor:
        """Calls its layers on another graph's tensor. Both graphs then share their weights."""
        tensors = {self.nodes[0]: x}
        for node in self.nodes[1:]:
            tensors[node] = node.tensor.layer([tensors[source] for source in node.inputs])
        end = tensors[self.nodes[-1]]
        if end is not x:
            end.ends = NestedCall(x, tuple(self.layers))
        return end

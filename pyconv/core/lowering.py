"""Turns nodes into steps: a whole graph to run it, or each node alone to describe it."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..engine.options import Options, current_options
from ..engine.runner import OUTPUT
from ..engine.shapes import Plane
from ..engine.steps import Activation, Source, Step
from .graph import TARGET_SCALE, Graph, Node
from .layer import INPUT, Dims, Lowering, known

# A side that can vary is lowered at the first of these that the layer takes.
_STAND_IN_SIDES = (61, 1021, 65_521)
_SIZE_CHOICES = (0, 3, 4041)  # added to it, to tell what depends on the size


def before_activation(name: str) -> Hashable:
    """The key of a node's values before its activation. Its output's key is its name."""
    return name, "before activation"


class Lowered(NamedTuple):
    """The steps of one node: those between its `inputs` and its `output`."""

    inputs: Sequence[Step]
    output: Step

    @property
    def activation(self) -> Activation | None:
        """The activation that it ends with, if any."""
        own = self.output not in self.inputs
        return self.output if own and isinstance(self.output, Activation) else None

    @property
    def activation_name(self) -> str:
        """That activation's name, or "linear"."""
        return self.activation.function if self.activation else "linear"

    @property
    def before_activation(self) -> Step:
        """The step that the activation reads, or else the output."""
        return self.activation.inputs[0] if self.activation else self.output


def _source(name: str, dims: Dims) -> Source:
    source = Source(Plane.of(known(dims)))
    source.names = [name]
    return source


def _lower(node: Node, lowering: Lowering, inputs: Sequence[Step]) -> Lowered:
    output = node.layer.lower(lowering, *inputs)
    if not isinstance(output, Step):
        raise TypeError(f"The lower method of layer {node.name} gave {output!r}; expected a step.")
    pending = [output]
    while pending:
        if not (step := pending.pop()).names:
            step.names = [node.name]
            pending += step.inputs
    return Lowered(inputs, output)


def scales_targets(last: Node) -> bool:
    """Whether a model's last node is its `TARGET_SCALE`."""
    return last.name == TARGET_SCALE and hasattr(last.layer, "offset")


def lower_graph(
    graph: Graph, input_dims: tuple[int, ...], training: bool, options: Options
) -> dict[Hashable, Step]:
    """The steps for samples of that shape: by each node's name, `before_activation` and OUTPUT."""
    dims, source = graph.dims_for(input_dims), _source(INPUT, input_dims)
    steps: dict[Hashable, Step] = {INPUT: source, before_activation(INPUT): source}
    for position, node in enumerate(graph.nodes[1:]):
        references = [steps[x.name] for x in node.references]
        lowering = Lowering(options, training, position=position, references=references)
        lowered = _lower(node, lowering, [steps[x.name] for x in node.inputs])
        if lowered.output.plane != Plane.of(known(dims[node.name])):
            raise ValueError(
                f"Layer {node.name} lowers to steps that give {tuple(lowered.output.plane)}, but "
                f"its output_dims is {dims[node.name]}. Make the two agree."
            )
        steps[node.name] = lowered.output
        steps[before_activation(node.name)] = lowered.before_activation
    last = graph.nodes[-1]
    steps[OUTPUT] = steps[(last.inputs[0] if training and scales_targets(last) else last).name]
    return steps


class LoneNodes:
    """Lowers any node alone, with a `Source` for each of its inputs, and keeps the result.

    `dims` has the nodes' shapes; by default they are the declared ones. Each `size_choice` stands
    another size in for a side that can vary.
    """

    def __init__(
        self,
        dims: Mapping[str, Dims] | None = None,
        *,
        training: bool = False,
        exporting: bool = False,
        size_choice: int = 0,
    ) -> None:
        self._dims, self._size_choice = dims or {}, size_choice
        self._lowering = Lowering(current_options(), training, exporting)
        self._lowered: dict[Node, Lowered] = {}

    def __getitem__(self, node: Node) -> Lowered:
        if node not in self._lowered:
            inputs = list(map(_source, (x.name for x in node.inputs), self._input_dims(node)))
            lowering = self._lowering._replace(references=[self[x].output for x in node.references])
            self._lowered[node] = _lower(node, lowering, inputs) if inputs else self._input(node)
        return self._lowered[node]

    def _input(self, node: Node) -> Lowered:
        dims = self._dims.get(node.name, node.dims)
        return Lowered([], _source(INPUT, tuple(side or _STAND_IN_SIDES[0] for side in dims)))

    def _input_dims(self, node: Node) -> list[Dims]:
        given = [self._dims.get(x.name, x.dims) for x in node.inputs + node.references]
        if not any(None in dims for dims in given):
            return given
        # Where branches join, one that can vary takes the size of one that cannot.
        fixed = [max(side or 0 for side in sides) for sides in zip(*given, strict=False)]
        for stand_in in _STAND_IN_SIDES:
            free = stand_in + _SIZE_CHOICES[self._size_choice]
            tried: list[Dims] = [
                tuple(side or other or free for side, other in zip(dims, fixed, strict=False))
                for dims in given
            ]
            with suppress(ValueError):
                node.layer.output_dims(*tried)
                return tried
        raise ValueError(f"Layer {node.name} takes only certain image sizes. Give Input a size.")

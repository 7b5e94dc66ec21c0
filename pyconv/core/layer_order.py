"""The order in which Keras lists a graph's layers, and so its weights."""

from collections.abc import Sequence

from .layer import InputLayer, Layer, Tensor


def keras_order(end: Tensor, *, flat: bool = False) -> list[Layer]:
    """Each layer once, from the farthest from the output to the nearest.

    Layers at one depth come as a depth-first walk from the output meets them. A layer that is
    called several times counts at its deepest, and a nested model as one layer unless `flat`.
    """

    def sources_of(tensor: Tensor) -> Sequence[Tensor]:
        return tensor.inputs if flat or not tensor.ends else [tensor.ends.source]

    def operation_of(tensor: Tensor) -> tuple[Layer, ...]:
        layers = [tensor.layer] if flat or not tensor.ends else tensor.ends.layers
        return tuple(layer.original for layer in layers)

    depths = {operation_of(end): 0}  # in the order of meeting
    finished, seen, walk = [], {end}, [(end, iter(sources_of(end)))]
    while walk:
        source = next((x for x in walk[-1][1] if x not in seen), None)
        if source is None:
            finished.append(walk.pop()[0])
        else:
            seen.add(source)
            depths.setdefault(operation_of(source), 0)
            walk.append((source, iter(sources_of(source))))
    below = dict.fromkeys(finished, 0)
    for tensor in reversed(finished):
        operation = operation_of(tensor)
        depths[operation] = depth = max(below[tensor], depths[operation])
        for source in sources_of(tensor):
            below[source] = max(below[source], depth + 1)
    operations = sorted(depths, key=lambda operation: -depths[operation])
    layers = dict.fromkeys(layer for operation in operations for layer in operation)
    return [layer for layer in layers if not isinstance(layer, InputLayer)]

"""Operators that move values about."""

from dataclasses import replace

import numpy as np
import onnx

from .... import layers
from ..folding import reshaped, shape_of
from ..node import Constant, OnnxNode
from ..stored import type_name
from ..views import Trimmed, View, Winners


def cast(node: OnnxNode) -> View:
    """Everything is float32 already."""
    if (to := node.get("to")) not in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE):
        raise ValueError(f"to is {type_name(to)}, and pyconv computes in FLOAT.")
    return node.view(0, object)


def shape(node: OnnxNode) -> Constant:
    """A constant, with stand-ins for sides that can vary."""
    x = node.view()
    sides = shape_of(node, x.shape)
    is_size = x.has_layout("nchw") and node.get("start") == 2 and len(sides) == 2
    return Constant(
        sides, None in x.tensor.dims, Trimmed(frozenset([x.tensor])) if is_size else None
    )


def transpose(node: OnnxNode) -> View:
    """Changes only the view."""
    x = node.view()
    places = range(len(x.axes))
    perm = node.get("perm", places[::-1])
    if sorted(perm) != list(places):
        raise ValueError(f"perm is {perm!r:.60}, for an input of {len(places)} axes.")
    return x.laid_out([x.axes[axis] for axis in perm])


def _flattened(node: OnnxNode, x: View) -> View:
    """Our Flatten runs in the order h, w, c. What follows must know where ONNX has each value."""
    flat = x.over(node.connect(layers.Flatten(), x.tensor), "nc")
    theirs, ours = x.axes[1], x.kept("hwc")
    if theirs == ours:
        return flat
    node.stored.spend(16 * flat.size("c"))
    indices = np.arange(flat.size("c")).reshape([x.size(part) for part in theirs])
    return replace(flat, order=indices.transpose([theirs.index(part) for part in ours]).ravel())


def _enlarged(node: OnnxNode, x: View) -> View:
    """Keras upsamples by repeating each row or column along a new axis, then joining the two."""
    for axis, parts in enumerate(x.axes):
        if len(parts) == 2 and parts[0] in ("h", "w") and isinstance(parts[1], int):
            source, factors = (
                x.tensor,
                np.array([parts[1], 1] if parts[0] == "h" else [1, parts[1]]),
            )
            before = source.layer
            if isinstance(before, layers.UpSampling2D) and before.interpolation == "nearest":
                (source,), factors = source.inputs, factors * before.size
            enlarged = node.connect(layers.UpSampling2D(tuple(factors)), source)
            x = x.over(enlarged, [*x.axes[:axis], parts[:1], *x.axes[axis + 1 :]])
    return x


def reshape(node: OnnxNode) -> View:
    """Reshape, Flatten, Squeeze and Unsqueeze."""
    x = node.view(0, Winners)
    x = x.regrouped(reshaped(node, x.shape))
    if x.pending is not None:
        return x
    is_flat = len(x.axes) == 2 and x.axes[0] == x.kept("n") and set(x.axes[1]) <= set("hwc")
    return _flattened(node, x) if is_flat and len(x.tensor.dims) > 1 else _enlarged(node, x)


def repeat(node: OnnxNode) -> View:
    """Tile and Expand, along axes of length 1."""
    x, counts = node.view(), node.listed("repeats", 1, [], may_vary=True)
    layout = list(x.axes)
    for axis, (length, count) in enumerate(zip(x.shape, counts, strict=True)):
        if count != 1 and (node.operator == "Tile" or count != length):
            if length != 1 or count < 1:
                raise ValueError("pyconv can repeat only single pixels, as upsampling does.")
            layout[axis] = (int(count),)
    return x.laid_out(layout)


def concat(node: OnnxNode) -> View:
    """Joins channels."""
    xs = [node.view(index, Trimmed) for index in range(len(node.inputs))]
    first, axis = xs[0], node.get("axis", 1)
    layouts = [x.with_channels_on(x.channel_axis(axis)) for x in xs]
    if any(layout != layouts[0] for layout in layouts):
        raise ValueError("its inputs differ in layout.")
    pending = {x.pending for x in xs}
    if pending not in ({None}, {Trimmed(frozenset(x.tensor for x in xs))}):
        raise ValueError("its inputs are cut to a size that varies. Export at a fixed size.")
    if len(xs) == 1:
        return first.over(first.tensor)
    layer = layers.Concatenate(crop=first.pending is not None)
    y = first.over(node.connect(layer, *node.joinable(xs)), layouts[0])
    if all(x.order is None for x in xs):
        return y
    node.stored.spend(24 * y.size("c"))
    order, start = np.arange(y.size("c")), 0
    for x in xs:
        if x.order is not None:
            order[start : start + len(x.order)] = start + x.order
        start += x.size("c")
    return replace(y, order=order)

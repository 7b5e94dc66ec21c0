"""Which values, and which parts of an image, a model's answer depends on."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.graph import Node
from ..core.layer import INPUT, Dims, known
from ..core.lowering import LoneNodes, Lowered
from ..core.network import Network
from ..engine import steps
from ..engine.runner import Batch
from ..engine.storage import Floats
from ..support.arrays import value_range
from ..support.validation import check_bool, format_shape
from .activations import keys_of, one_image
from .receptive_field import ReceptiveFields
from .scores import Head, Target, node_named, values_of

_POOLS = (steps.MaxPool, steps.AveragePool)


def _carry_back(
    model: Network,
    images: NDArray[Any],
    keys: Mapping[str, Hashable],
    target: Any,
    where: ArrayLike | None,
    loss: bool = False,
    ignored: int | None = None,
) -> dict[str, Floats]:
    """The gradient under each layer's key. Layers past the scores get the scores' own."""
    value_range(images, None, "the image")
    head, dims = Head(model), model.dims_for(images.shape[1:])
    with model.lock:
        (scores,) = values_of(model, images, head.layer, head.key)
        dy = (
            head.loss_gradient(scores, target, ignored)
            if loss
            else head.score_gradient(scores, target, where)
        )
        found = model.runner.gradients(Batch(images, dy[None]), list(keys.values()), head.key)
        return {
            name: found.get(key, dy).reshape(known(dims[name])).copy() for name, key in keys.items()
        }


def gradients(
    model: Network,
    image: ArrayLike,
    target: Target | ArrayLike = None,
    *,
    where: ArrayLike | None = None,
    loss: bool = False,
    ignore_class: int | None = None,
    before_activation: bool = False,
) -> dict[str, Floats]:
    """`{layer name: the gradient of a class's score}`, with the shapes of `activations`.

    The score is the logit: what goes into the last softmax or sigmoid, whose entry is therefore
    the gradient before it. Dropout is off and BatchNorm uses its running statistics.

    Args:
        model: Any model.
        image: One sample.
        target: A class's number or name. By default the predicted one; for a mask, the commonest
            after class 0.
        where: For a mask, the pixels whose scores are averaged: (row, column) or a boolean mask.
            By default, those predicted as the class, or all if there are none.
        loss: Gives the gradient of the image's plain cross-entropy (squared error, for a
            regression) instead. `target` is then its label or mask.
        ignore_class: With `loss`, a label that counts for nothing, such as a set's void.
        before_activation: As for `activations`.
    """
    if check_bool("loss", loss) and where is not None:
        raise TypeError("where picks pixels for a score, but the loss covers all. Leave it out.")
    keys = keys_of(model, before_activation)
    return _carry_back(model, one_image(model, image), keys, target, where, loss, ignore_class)


def saliency(
    model: Network, image: ArrayLike, target: Target = None, *, where: ArrayLike | None = None
) -> Floats:
    """How much the score moves with each pixel, as (height, width) or (length,) from 0 to 1.

    It is the gradient's largest magnitude among the channels. See `gradients` for the arguments.
    """
    images = _one_picture(model, image)
    gradient = _carry_back(model, images, {INPUT: INPUT}, target, where)[INPUT]
    return _up_to_one(np.abs(gradient).max(axis=-1))


def grad_cam(
    model: Network,
    image: ArrayLike,
    target: Target = None,
    *,
    layer: str | None = None,
    where: ArrayLike | None = None,
) -> Floats:
    """Where the evidence for a class lies, as (height, width) from 0 to 1; all 0 if there is none.

    It is max(0, Σ mean(gradient of map) · map) over the maps of `layer`, enlarged so that each
    value lies at the centre of its receptive field. The default layer is a classifier's last with
    maps, or an encoder-decoder's deepest. A signal's map is (length,). See `gradients` for the
    other arguments.
    """
    images = _one_picture(model, image)
    dims = model.dims_for(images.shape[1:])
    fields = ReceptiveFields(model, images.shape[1:])
    layer = _deepest_maps(model, dims, fields) if layer is None else node_named(model, layer).name
    if len(dims[layer]) != len(dims[INPUT]):
        raise ValueError(
            f"Layer {layer} gives {format_shape(dims[layer])}; "
            "Grad-CAM needs one with maps, such as "
            f"{_deepest_maps(model, dims, fields)}."
        )
    if not fields.has_places(layer):
        raise ValueError(
            f"The values of layer {layer} have no places in the input, since a Reshape or a pool "
            f"of the whole map comes first. Use one such as {_deepest_maps(model, dims, fields)}."
        )
    with model.lock:
        gradient = _carry_back(model, images, {layer: layer}, target, where)[layer]
        (maps,) = values_of(model, images, layer, layer)
    axes = tuple(range(maps.ndim - 1))
    heat = np.maximum((maps * gradient.mean(axis=axes)).sum(axis=-1), 0)
    centres = fields.centres(layer)[-len(axes) :]
    for axis in axes:
        heat = _enlarged(heat, axis, centres[axis], images.shape[1 + axis])
    return _up_to_one(heat)


def _one_picture(model: Network, image: ArrayLike) -> NDArray[Any]:
    if len(model.input.dims) == 1:
        raise ValueError(
            f"The model takes {format_shape(model.input.dims)} features, and no image to draw a "
            "map on. "
            "explain.gradients gives the gradient of each feature."
        )
    return one_image(model, image)


def _passes_on(lowered: Lowered) -> bool:
    """Whether it only pools its input, or is idle outside training."""
    return lowered.output in lowered.inputs or isinstance(lowered.output, _POOLS)


def _deepest_maps(model: Network, dims: Mapping[str, Dims], fields: ReceptiveFields) -> str:
    alone, pending = LoneNodes(dims), [node_named(model, Head(model).layer)]
    before_head: set[Node] = set()
    while pending:
        new = set(pending.pop().inputs) - before_head
        before_head |= new
        pending += new
    rank = len(dims[INPUT])
    areas = {
        node.name: math.prod(known(dims[node.name][:-1]))
        for node in reversed(model.nodes)
        if node in before_head and len(node.dims) == rank and not _passes_on(alone[node])
    }
    names = [name for name, area in areas.items() if area > 1]
    if len(model.output.dims) == rank:
        names.sort(key=areas.__getitem__)
    deepest = next(filter(fields.has_places, names), INPUT)
    if deepest == INPUT and any(len(node.dims) > rank for node in before_head):
        raise ValueError(
            f"The model reshapes its input of {format_shape(dims[INPUT])} into an image, so its "
            "maps have other axes. Give Input the image's shape, and leave the Reshape out."
        )
    return deepest


def _enlarged(heat: Floats, axis: int, centres: NDArray[np.float64], length: int) -> Floats:
    """Linear interpolation along one axis, whose values lie at the pixels `centres`."""
    if len(centres) == 1:
        return heat.repeat(length, axis)
    if len(centres) == length and np.abs(centres - np.arange(length)).max() <= 1:
        return heat
    order = np.argsort(centres)[: np.count_nonzero(~np.isnan(centres))]
    pixels = np.arange(length)
    return np.apply_along_axis(
        lambda line: np.interp(pixels, centres[order], line[order]), axis, heat
    )


def _up_to_one(heat: NDArray[Any]) -> Floats:
    return np.asarray(heat / (heat.max() or 1), np.float32)

"""Computes nodes whose inputs are all constants: shape arithmetic, and reshaped weights."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .node import Constant, OnnxNode
from .stored import PLAIN_TYPES, type_name
from .views import Trimmed

Array = NDArray[Any]


def reshaped(node: OnnxNode, shape: Sequence[int]) -> list[int]:
    """The shape that a Reshape, Flatten, Squeeze or Unsqueeze makes of `shape`."""
    if node.operator == "Flatten":
        axis = node.get("axis", 1)
        return [math.prod(shape[:axis]), math.prod(shape[axis:])]
    if node.operator == "Reshape":
        sides = node.listed("shape", 1, [], may_vary=True)
        if not node.get("allowzero", 0):
            sides = [side or shape[axis] for axis, side in enumerate(sides)]
        rest = math.prod(shape) // (-math.prod(sides) or 1)
        return [rest if side == -1 else side for side in sides]
    axes, hollow = node.listed("axes", 1), np.broadcast_to(False, shape)
    if node.operator == "Squeeze":
        return list(np.squeeze(hollow, axes and tuple(axes)).shape)
    return list(np.expand_dims(hollow, axes).shape)


def slices(node: OnnxNode, rank: int, *, may_vary: bool = False) -> list[slice]:
    """What a Slice takes from each axis."""
    starts = node.listed("starts", 1, [], may_vary=may_vary)
    ends = node.listed("ends", 2, [], may_vary=may_vary)
    axes, steps = (
        node.listed("axes", 3, range(len(starts))),
        node.listed("steps", 4, [1] * len(ends)),
    )
    taken = [slice(None, None, 1)] * rank
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        taken[axis] = slice(*bounds)
    return taken


def shape_of(node: OnnxNode, shape: Sequence[int]) -> Array:
    """The result of a Shape."""
    return np.array(shape[node.get("start", 0) : node.get("end")], np.int64)


def _afford(node: OnnxNode, values: int, *arrays: Array) -> None:
    node.stored.spend(values * max(4, np.result_type(*{array.dtype for array in arrays}).itemsize))


def _elementwise(function: Callable[..., Any], node: OnnxNode, *arrays: Array) -> Any:
    values = math.prod(np.broadcast_shapes(*(array.shape for array in arrays)))
    _afford(node, values * max(1, len(arrays) - 1), *arrays)
    return function(*arrays)


def _divide(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else np.sign(a) * np.sign(b) * (abs(a) // abs(b))


def _constant(node: OnnxNode) -> Any:
    for name in ("value", "value_int", "value_ints", "value_float", "value_floats"):
        if (value := node.get(name)) is not None:
            return value
    raise ValueError("its value is sparse, text or missing.")


def _filled(node: OnnxNode, shape: Array) -> Array:
    # A broadcast takes no memory until it is used, and then it is paid for.
    return np.broadcast_to(np.reshape(node.get("value", np.float32(0)), ()), _sides(node, 0))


def _sides(node: OnnxNode, index: int) -> list[int]:
    return list(node.listed("shape", index, [], may_vary=True))


def _cast(node: OnnxNode, x: Array) -> Array:
    if (to := node.get("to")) not in PLAIN_TYPES:
        raise ValueError(f"to is {type_name(to)}.")
    kind = onnx.helper.tensor_dtype_to_np_dtype(to)
    node.stored.spend(x.size * kind.itemsize)
    return x.astype(kind)


def _reshape(node: OnnxNode, x: Array, *_: Array) -> Array:
    _afford(node, 0 if x.flags.c_contiguous else x.size, x)
    return x.reshape(reshaped(node, x.shape))


def _concat(node: OnnxNode, *arrays: Array) -> Array:
    _afford(node, sum(array.size for array in arrays), *arrays)
    return np.concatenate(arrays, node.get("axis", 1))


def _gather(node: OnnxNode, x: Array, indices: Array) -> Any:
    axis = node.get("axis", 0)
    _afford(node, x.size + indices.size * (1 + x.size // x.shape[axis]), x, indices)
    return np.take(x, indices, axis)


def _product(node: OnnxNode, x: Array, *_: Array) -> Any:
    axes, keep = node.listed("axes", 1), bool(node.get("keepdims", 1))
    node.require("noop_with_empty_axes", 0)
    _afford(node, x.size + math.prod(side or 1 for side in x.shape), x)
    return x.prod(axes and tuple(axes), keepdims=keep)


def _range(node: OnnxNode, *arrays: Array) -> Any:
    start, limit, step = (array.item() for array in arrays)
    node.stored.spend(16 * math.ceil((limit - start) / step))
    return np.arange(start, limit, step).astype(arrays[0].dtype, copy=False)


def _remainder(node: OnnxNode, *arrays: Array) -> Any:
    return _elementwise(np.fmod if node.get("fmod", 0) else np.mod, node, *arrays)


def _expand(node: OnnxNode, x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, _sides(node, 1)))


# With `out` named, a surplus input is an error, and not an array to overwrite.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Equal": operator.eq,
    "Where": lambda test, a, b: np.where(test != 0, a, b),
    "Min": lambda *arrays: reduce(np.minimum, arrays),
    "Max": lambda *arrays: reduce(np.maximum, arrays),
    "Pow": lambda a, b: np.power(a, b).astype(a.dtype),
    "Neg": operator.neg,
    "Sqrt": partial(np.sqrt, out=None),
    "Reciprocal": partial(np.reciprocal, out=None),
    "Floor": partial(np.floor, out=None),
    "Ceil": partial(np.ceil, out=None),
}

FOLDERS: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, function) for name, function in _ELEMENTWISE.items()},
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), _reshape),
    "Cast": _cast,
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "Expand": _expand,
    "Gather": _gather,
    "Identity": lambda node, x: x,
    "Mod": _remainder,
    "Range": _range,
    "ReduceProd": _product,
    "Shape": lambda node, x: shape_of(node, x.shape),
    "Slice": lambda node, x, *_: x[tuple(slices(node, x.ndim, may_vary=True))],
    "Transpose": lambda node, x: x.transpose(node.get("perm")),
}


def fold(node: OnnxNode) -> Constant:
    """The output of a node whose inputs are constants."""
    if node.operator not in FOLDERS:
        raise ValueError("pyconv supports it on images, and here it is applied to a constant.")
    inputs = [value for value in node.inputs if isinstance(value, Constant)]
    array = np.asarray(FOLDERS[node.operator](node, *(value.array for value in inputs)))
    if array.dtype.kind not in "biuf":
        raise ValueError("its value is not made of numbers.")
    sides = [value.sides_of.tensors for value in inputs if value.sides_of]
    least = node.operator == "Min" and len(sides) == len(inputs)
    varies = any(value.varies for value in inputs)
    return Constant(array, varies, Trimmed(frozenset().union(*sides)) if least else None)

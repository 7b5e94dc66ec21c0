"""Writes the node of a sliding window, with its padding."""

from collections.abc import Sequence
from typing import Any

from ...core.graph import Dims
from ...layers.sliding import Axis
from ...support.validation import MAX_SIZE, Pair
from .draft import Draft


def flat_pads(pads: Sequence[Pair]) -> list[int]:
    """ONNX's order: the padding before each axis, then the padding after each."""
    return [*(before for before, _ in pads), *(after for _, after in pads)]


def _fixed_pads(axis: Axis, length: int | None) -> Pair | None:
    """Padding that is right for this length, or for every length; None if there is none."""
    if length is not None or axis.padding != "same":
        return axis.pads(length or 1)
    # The most padding, which one pixel gets, never adds a window to a longer input.
    return axis.pads(1) if axis.pads(1)[0] == axis.pads(axis.stride)[0] else None


def _first_kept(draft: Draft, x: str, axes: Sequence[Axis]) -> str:
    """For "same" padding: the first window of stride 1 that a larger stride would also make."""
    strides = draft.integers(*(axis.stride for axis in axes))
    spans, one = draft.integers(*(axis.span - 1 for axis in axes)), draft.integers(1)
    spare = draft.add("Mod", draft.add("Sub", draft.add("Shape", x, start=2), one), strides)
    total = draft.add("Max", draft.add("Sub", spans, spare), draft.integers(0))
    before = draft.add("Div", total, draft.integers(2))
    return draft.add("Sub", draft.integers(*(axis.pads(1)[0] for axis in axes)), before)


def add_window(
    draft: Draft,
    operator: str,
    inputs: Sequence[str],
    axes: Sequence[Axis],
    dims: Dims,
    with_indices: bool = False,
) -> list[str]:
    """Adds a convolution or a pool over an input of `dims`, and returns its outputs."""
    strides = [axis.stride for axis in axes]
    attributes: dict[str, Any] = {"kernel_shape": [axis.size for axis in axes], "strides": strides}
    if operator == "Conv":
        attributes["dilations"] = [axis.dilation for axis in axes]
    pads = [pair for pair in map(_fixed_pads, axes, dims) if pair is not None]
    first = None
    if len(pads) == len(axes):
        attributes["pads"] = flat_pads(pads)
    elif all(axis.dilation == 1 and axis.size >= axis.stride for axis in axes):
        attributes["auto_pad"] = "SAME_UPPER"
    else:
        # ONNX Runtime refuses auto_pad with dilation, and shifts windows that leave gaps.
        attributes |= {"pads": flat_pads([axis.pads(1) for axis in axes]), "strides": [1, 1]}
        first = _first_kept(draft, inputs[0], axes)
    outputs = [draft.add(operator, *inputs, **attributes)]
    if with_indices:
        outputs.append(draft.name("winners"))
        draft.nodes[-1].output.append(outputs[-1])
    if first is None:
        return outputs
    ends, steps = draft.integers(MAX_SIZE, MAX_SIZE), draft.integers(*strides)
    return [draft.sliced(y, first, ends, steps) for y in outputs]

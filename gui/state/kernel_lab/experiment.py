"""One window operation on numbers of the user's own, run by the same engine as any network."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyconv
from pyconv import Model, explain, layers

from ..inspection.outline import shape_text
from ..inspection.scene import Scene, colour_names

Floats = NDArray[np.float32]

CONVOLUTION, TRANSPOSED, MAX, AVERAGE = OPERATIONS = (
    "Convolution",
    "Transposed",
    "Max pool",
    "Average pool",
)
PADDINGS = ("0", "1", "2", "3", "same", "full")
MAX_KERNEL_SIDE = 15
_MAX_OUTPUTS = 1 << 22
_PHOTO = 1024  # with more numbers than this, an input is a picture


@dataclass(frozen=True, eq=False)
class Experiment:
    """`image` and `kernel` are (height, width, channels). A pool takes only the kernel's size."""

    image: Floats
    kernel: Floats
    operation: str = CONVOLUTION
    stride: int = 1
    padding: str = "0"
    dilation: int = 1
    flip: bool = False
    depth: int = 1  # how many such layers in a row

    @property
    def pools(self) -> bool:
        """Whether the window has no weights."""
        return self.operation in (MAX, AVERAGE)


@dataclass(frozen=True)
class ExperimentResult:
    """The last layer's scene, and the arithmetic of the sizes in words."""

    scene: Scene
    facts: tuple[str, ...]


def run_experiment(experiment: Experiment) -> ExperimentResult:
    """Run the experiment. A ValueError says why it cannot be run."""
    _check(experiment)
    stack = [_layer(experiment, f"layer {number + 1}") for number in range(experiment.depth)]
    model = pyconv.Sequential([pyconv.Input(experiment.image.shape), *stack], seed=0)
    if math.prod(dims := model.output_dims(experiment.image.shape)) > _MAX_OUTPUTS:
        size = shape_text(dims[:2])
        raise ValueError(f"The output would be {size}. Use a smaller stride, or fewer layers.")
    if not experiment.pools:
        kernel = experiment.kernel[::-1, ::-1] if experiment.flip else experiment.kernel
        for layer in stack:
            (like,) = layer.get_weights()
            slices = np.broadcast_to(kernel, (*like.shape[:2], like.shape[2] * like.shape[3]))
            layer.set_weights([slices.reshape(like.shape)])
    scan = explain.Scan.of(model, experiment.image, model.nodes[-1].name)
    source = "input" if experiment.depth == 1 else f"output of {stack[-2].name}"
    photo = experiment.image.size > _PHOTO and 0 <= scan.x.min() <= scan.x.max() <= 255
    # Blur and sharpen leave a photo; an edge detector, whose weights add up to 0, does not.
    gain = 1 if experiment.pools else experiment.kernel.sum()
    y_photo = bool(photo and gain > 0.5 and experiment.operation != TRANSPOSED)
    x_limit = 255.0 if photo and scan.x.max() > 1 else _limit(scan.x)
    scene = Scene(
        scan,
        channel=0,
        x_limit=x_limit,
        y_limit=x_limit if experiment.pools else _limit(scan.y),
        x_photo=photo,
        y_photo=y_photo,
        input_name=f"{source}, {shape_text(scan.x.shape[: 2 + (scan.x.shape[2] > 1)])}",
        output_name=f"output, {shape_text(scan.y.shape[:2])}",
        channel_names=colour_names(scan.x.shape[2]),
    )
    return ExperimentResult(scene, (*_sizes(experiment, scan), *_stacking(experiment, model)))


def resized(kernel: Floats, side: int) -> Floats:
    """The kernel cut, or bordered with zeros, to `side` × `side` about its centre."""
    room = np.pad(kernel, ((side, side), (side, side), (0, 0)))
    top, left = ((length + side + 1) // 2 for length in kernel.shape[:2])
    return room[top : top + side, left : left + side]


def _limit(values: Floats) -> float:
    """Few numbers get a mild colour, to be read; many get a strong one, to be seen."""
    sizes = np.abs(values)
    return float(np.quantile(sizes, 0.995) if sizes.size > _PHOTO else 2 * sizes.max()) or 1


def _check(experiment: Experiment) -> None:
    channels, (*sides, slices) = experiment.image.shape[2], experiment.kernel.shape
    if max(sides) > MAX_KERNEL_SIDE:
        raise ValueError(f"The lab takes kernels of up to {MAX_KERNEL_SIDE} a side.")
    if not experiment.pools and (slices not in (1, channels) or slices > 1 < experiment.depth):
        raise ValueError(
            f"The kernel has {slices} slices. Give one for all channels or, for a single layer, "
            f"one for each of the input’s {channels}."
        )


def _layer(experiment: Experiment, name: str) -> layers.Layer:
    size = experiment.kernel.shape[:2]
    dilation = 1 if experiment.pools else experiment.dilation
    padding: object = experiment.padding
    if padding == "full":
        padding = tuple(((side - 1) * dilation,) * 2 for side in size)
    elif padding != "same":
        padding = int(experiment.padding)
    shared: dict[str, Any] = {"strides": experiment.stride, "padding": padding, "name": name}
    if experiment.pools:
        pool = layers.MaxPooling2D if experiment.operation == MAX else layers.AveragePooling2D
        return pool(size, **shared)
    kind = layers.Conv2D if experiment.operation == CONVOLUTION else layers.Conv2DTranspose
    return kind(1, size, dilation_rate=dilation, use_bias=False, **shared)


def _sizes(experiment: Experiment, scan: explain.Scan) -> list[str]:
    g = scan.geometry
    assert g is not None
    axes = {
        "height": (g.in_h, g.out_h, (g.kernel_h - 1) * g.dilation_h + 1, g.stride_h, g.top),
        "width": (g.in_w, g.out_w, (g.kernel_w - 1) * g.dilation_w + 1, g.stride_w, g.left),
    }
    if axes["height"] == axes["width"]:
        axes = {"side": axes["width"]}
    lines = []
    for name, (wide, narrow, extent, stride, before) in axes.items():
        spanned = (narrow - 1) * stride + extent
        if scan.transposed:
            cut = f"− {spanned - wide}" if spanned >= wide else f"+ {wide - spanned}"
            lines.append(f"{name} = ({narrow} − 1) × {stride} + {extent} {cut} = {wide}")
            continue
        padding = max(spanned - wide, 0) if experiment.padding == "same" else 2 * before
        both = f"2×{before}" if padding == 2 * before else str(padding)
        exact = (wide - extent + padding) / stride
        lines.append(
            f"{name} = ⌊({wide} − {extent} + {both}) / {stride}⌋ + 1 = ⌊{exact:.4g}⌋ + 1 = {narrow}"
        )
    rule = "⌊(input − window + 2×padding) / stride⌋ + 1"
    if scan.transposed:
        rule = "(input − 1) × stride + window − 2×padding"
    return [f"output = {rule}", *lines]


def _stacking(experiment: Experiment, model: Model) -> list[str]:
    field = explain.ReceptiveFields(model).size(model.nodes[-1].name)
    if experiment.depth == 1 or experiment.operation != CONVOLUTION or field is None:
        return []
    weights = experiment.depth * experiment.kernel.shape[0] * experiment.kernel.shape[1]
    return [
        (
            f"{experiment.depth} layers see {shape_text(field)} with {weights}·C² weights; "
            f"one layer that sees as much needs {field[0] * field[1]}·C², for C channels"
        )
    ]

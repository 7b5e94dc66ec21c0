"""What the network does with one image at one step."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from pyconv import Model, explain, layers

from ..training.run import TrainingRun
from ..training.snapshots import copy_of
from .outline import LayerInfo, Outline
from .probe import Probe

Floats = NDArray[np.float32]

_EASING = 0.15
_SAMPLE = 4096
# These only move or drop values, so they are drawn in the range of what they are given.
_KEEP_RANGE = (
    layers.MaxPooling2D,
    layers.AveragePooling2D,
    layers.GlobalMaxPooling2D,
    layers.MaxUnpooling2D,
    layers.UpSampling2D,
    layers.ZeroPadding2D,
    layers.Cropping2D,
    layers.Flatten,
    layers.Reshape,
    layers.Dropout,
    layers.ReLU,
    layers.LeakyReLU,
)


class Mode(Enum):
    """What the maps of the network view show."""

    AFTER = "Activations"
    BEFORE = "Before ReLU"
    KERNELS = "Kernels"
    GRADIENTS = "Gradients"


@dataclass(frozen=True)
class FrameRequest:
    """What the user asks to see. `step` picks a snapshot; None is the model as it is now."""

    probe: Probe
    layer: str | None = None
    mode: Mode = Mode.AFTER
    step: int | None = None


@dataclass(frozen=True)
class Maps:
    """One layer's values as (height, width, channels), with the magnitude at full colour."""

    values: Floats
    limit: float


@dataclass(frozen=True, eq=False)
class Frame:
    """The answer to a `FrameRequest`. `shown` follows its mode, and omits empty layers."""

    run: TrainingRun
    request: FrameRequest
    probe: Probe  # fitted to the model
    step: int
    outline: Outline
    activations: dict[str, Maps]
    shown: dict[str, Maps]
    dead: dict[str, NDArray[np.bool_]]  # the maps that ReLU leaves all zero for this image
    scan: explain.Scan

    @property
    def class_names(self) -> list[str]:
        """A name for each of the network's classes, tags or numbers."""
        units, run = self.outline.output.dims[-1], self.run
        # The data's names are the network's only if it can train on them.
        of_data = None if run.training_error else run.config.data.class_names
        for names in (run.model.class_names, of_data):
            if names and len(names) in (units, max(units, 2)):
                return list(names)
        return [str(unit) for unit in range(units)]

    @property
    def probabilities(self) -> Floats | None:
        """The probability of each class, if that is what the network gives."""
        output = self.outline.output
        squashed = output.activation in ("softmax", "sigmoid")
        if output.maps[:2] != (1, 1) or not squashed or self.run.task == "numbers":
            return None
        probabilities: Floats = self.activations[output.name].values[0, 0]
        return (
            np.append(1 - probabilities, probabilities)
            if len(probabilities) < len(self.class_names)
            else probabilities
        )


class Inspector:
    """Makes frames on the worker's thread, between batches."""

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._past: tuple[Model, Model] | None = None  # a snapshot, and the copy that runs

    def inspect(self, run: TrainingRun, request: FrameRequest, model: Model | None = None) -> Frame:
        """Run the probe through the run's model, or another. Its training is not affected."""
        model = model or self._model(run, request.step)
        last = self._last if self._last and self._last.run is run else None
        probe = (
            last.probe
            if last and last.request.probe is request.probe
            else request.probe.fitted(model)
        )
        image = probe.shifted(probe.image)
        same_shape = last and last.outline.input.dims == image.shape
        outline = last.outline if last and same_shape else Outline(run.model, image.shape)
        after = explain.activations(model, image)
        before = explain.activations(model, image, before_activation=True)

        easing = last if last and last.request == request and run.playing else None
        activations: dict[str, Maps] = {}
        for name, node in outline.nodes.items():
            if isinstance(node.layer, _KEEP_RANGE) or _is_plain_relu(node):
                limit = activations[node.inputs[0]].limit
            elif node.activation in ("softmax", "sigmoid", "hard_sigmoid", "tanh"):
                limit = 1.0
            else:
                limit = _eased(_limit(before[name]), easing.activations[name] if easing else None)
                if (
                    last and same_shape and request.probe.raw
                ):  # a blank sheet has no range of its own
                    limit = max(limit, last.activations[name].limit)
            activations[name] = Maps(after[name].reshape(node.maps), limit)

        shown = activations
        if request.mode is Mode.BEFORE:
            shown = {
                name: Maps(before[name].reshape(node.maps), activations[name].limit)
                if node.activation in ("linear", "relu", "relu6", "leaky_relu")
                else Maps(before[name].reshape(node.maps), _limit(before[name]))
                for name, node in outline.nodes.items()
            }
        elif request.mode is not Mode.AFTER:
            label = (
                None
                if run.training_error
                else probe.target(model, run.config.data.train.class_names)
            )
            found = (
                _kernels(model)
                if request.mode is Mode.KERNELS
                else explain.gradients(
                    model,
                    image,
                    label,
                    loss=label is not None,
                    ignore_class=run.config.data.train.ignore_class,
                )
            )
            shown = {
                name: Maps(
                    values.reshape((1,) * (3 - values.ndim) + values.shape),
                    _eased(_limit(values), easing.shown[name] if easing else None),
                )
                for name, values in found.items()
            }
        dead = {
            name: np.asarray(~after[name].any(axis=(0, 1)))
            for name, node in outline.nodes.items()
            if node.activation in ("relu", "relu6") and len(node.dims) == 3
        }
        scan = explain.Scan(model, outline.resolve(request.layer).name, after, before)
        self._last = Frame(run, request, probe, model.step, outline, activations, shown, dead, scan)
        return self._last

    def _model(self, run: TrainingRun, step: int | None) -> Model:
        snapshot = None if step is None else run.snapshots.models.get(step)
        if snapshot is None:
            self._past = None
            return run.model
        if self._past is None or self._past[0] is not snapshot:
            self._past = (snapshot, copy_of(snapshot, to_train=False))
        return self._past[1]


def _is_plain_relu(node: LayerInfo) -> bool:
    return isinstance(node.layer, layers.Activation) and "relu" in node.activation


def _limit(values: Floats) -> float:
    """A magnitude that few values pass, and none by far: peaks alone would wash out the rest."""
    flat = values.reshape(-1)
    # A stride that shares no factor with the usual channel counts visits every channel.
    stride = 1 if flat.size < 4 * _SAMPLE else flat.size // _SAMPLE // 30 * 30 + 7
    sample = np.abs(flat[::stride])
    sample = sample[np.isfinite(sample) & (sample > 0)]
    if not sample.size:
        return 1.0
    rank = int(0.99 * sample.size)
    return float(max(np.partition(sample, rank)[rank], 0.6 * sample.max()))


def _eased(limit: float, last: Maps | None) -> float:
    return last.limit + _EASING * (limit - last.limit) if last else limit


def _kernels(model: Model) -> dict[str, Floats]:
    """Each filter's slice for the first input channel that it reads."""
    sliding = (node.layer for node in model.nodes if isinstance(node.layer, layers.Sliding))
    return {str(layer.name): _first_slices(layer) for layer in sliding if layer.weights}


def _first_slices(layer: layers.Sliding) -> Floats:
    kernel, *rest = layer.get_weights()
    if isinstance(layer, layers.DepthwiseConv2D):
        return kernel.reshape(*kernel.shape[:2], -1)
    if isinstance(layer, layers.SeparableConv2D):  # what its two kernels amount to
        return kernel[:, :, 0] @ rest[0][0, 0, : kernel.shape[3]]
    return kernel[..., 0] if layer.transposed else kernel[..., 0, :]

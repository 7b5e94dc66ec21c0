"""What a filter responds to: its best patches in the data, and an image made to excite it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import layers
from ..core.batches import batches_of
from ..core.layer import INPUT, known
from ..core.network import Network
from ..engine.runner import Batch
from ..engine.shapes import Plane
from ..engine.storage import Floats
from ..support.arrays import ValueRange
from ..support.parallel import Report
from ..support.validation import check_int, format_shape
from .receptive_field import ReceptiveFields, Region
from .scores import Target, Unit, unit_of, values_of
from .window import as_maps

_BATCH_FLOATS = 1 << 24  # in the largest tensor of a batch
_FREE_SIDE = 96  # of the image made for a model that takes any size
# As shares of the pixels' range.
_START_NOISE, _STEP = 0.03, 0.02
_PIXELS_A_JITTER = 48
_MIN_FREQUENCY = 0.02  # in cycles a pixel; coarser patterns get no further boost


class Patch(NamedTuple):
    """Where a filter responded most in one image.

    `sample` is the image's place in the data, `row` and `column` are on the layer's map, and
    `pixels` is the `region` of the image that this place sees.
    """

    sample: int
    row: int
    column: int
    value: float
    region: Region
    pixels: NDArray[Any]


def top_patches(
    model: Network,
    data: Any,
    layer: str | None = None,
    channel: int = 0,
    *,
    target: Target = None,
    count: int = 9,
    progress: Report | None = None,
) -> list[Patch]:
    """The `count` patches that excite a channel most, best first, and one from each image at most.

    Args:
        model: Any model of images, or of signals, which count as images of one row.
        data: A batch of images, or a `Dataset`.
        layer: The layer's name. Its values count before its activation, which could saturate.
        channel: Which of its filters or units.
        target: A class's number or name, in place of `layer` and `channel`.
        count: How many patches.
        progress: Called with the images done and their total. It may raise to cancel.
    """
    unit, count = unit_of(model, layer, channel, target), check_int("count", count)
    rows = getattr(data, "rows", None)
    images = model.images_of(data if rows is None else data.images)
    rows = np.arange(len(images)) if rows is None else rows
    dims = model.dims_for(_image_dims(images.shape[1:]))
    maps = Plane.of(known(dims[unit.layer]))
    largest = max(math.prod(known(each)) for each in dims.values())
    best, places = np.empty(len(rows), np.float32), np.empty(len(rows), np.int64)
    for part, batch in batches_of(images, rows, max(1, min(256, _BATCH_FLOATS // largest))):
        with model.lock:
            flat = model.runner.values(batch, [unit.key])[unit.key]
            values = unit.sign * flat.reshape(batch.size, -1, maps.channels)[..., unit.channel]
        best[part], places[part] = values.max(axis=1), values.argmax(axis=1)
        if progress:
            progress(part.start + batch.size, len(rows))

    fields, patches = ReceptiveFields(model, images.shape[1:]), []
    for sample in np.argsort(-best, kind="stable")[:count].tolist():
        row, column = divmod(int(places[sample]), maps.width)
        top, left, height, width = region = fields.region(unit.layer, row, column)
        pixels = as_maps(images[rows[sample]])[top : top + height, left : left + width].copy()
        pixels = pixels.reshape(pixels.shape[1 - images.ndim :])
        patches.append(Patch(sample, row, column, float(best[sample]), region, pixels))
    return patches


def maximize(
    model: Network,
    layer: str | None = None,
    channel: int = 0,
    *,
    target: Target = None,
    steps: int = 50,
    input_dims: tuple[int, ...] | None = None,
    seed: int = 0,
    progress: Report | None = None,
) -> Floats:
    """An image that excites a channel, found by gradient ascent from grey noise.

    It has the model's input shape, and stays within the range of its training data. `input_dims`
    sets the size for a model that takes any. The other arguments are those of `top_patches`.
    """
    unit, steps = unit_of(model, layer, channel, target), check_int("steps", steps, 0)
    dims = _image_dims(input_dims or tuple(side or _FREE_SIDE for side in model.input.dims))
    low, high = _pixel_range(model)
    random = np.random.default_rng(check_int("seed", seed, 0))
    start = 0.5 + _START_NOISE * random.standard_normal((1, *dims))
    images = model.images_of((low + (high - low) * start).astype(np.float32))
    jitter, axes = min(dims[:-1]) // _PIXELS_A_JITTER, tuple(range(1, len(dims)))
    field = ReceptiveFields(model, dims).size(unit.layer) or dims[:-1]
    coarsest = max(_MIN_FREQUENCY, 4 / max(field))  # or a small filter would get a flat colour
    for step in range(steps):
        # A pattern that only works at one exact place is noise, so the image keeps moving.
        shift = random.integers(-jitter, jitter + 1, len(axes))
        gradient = _ascent(model, np.roll(images, shift, axes), unit)
        gradient = _photographic(np.roll(gradient, -shift, axes), coarsest)
        size = np.sqrt(np.square(gradient).mean())
        if size > 0:
            images += _STEP * (high - low) / size * gradient
        np.clip(images, low, high, out=images)
        if progress:
            progress(step + 1, steps)
    return np.asarray(images[0], np.float32)


def _ascent(model: Network, images: Floats, unit: Unit) -> NDArray[np.float64]:
    """The gradient of the sum of the map's positive values, or at least of its upper half."""
    with model.lock:
        values = values_of(model, images, unit.layer, unit.key)
        response, dy = unit.sign * values[..., unit.channel], np.zeros_like(values)
        dy[..., unit.channel] = unit.sign * (response >= min(0, float(np.median(response))))
        found = model.runner.gradients(Batch(images, dy), [INPUT], unit.key)
        return found[INPUT].reshape(images.shape).astype(np.float64)


def _image_dims(dims: tuple[int, ...]) -> tuple[int, ...]:
    if len(dims) == 1:
        raise ValueError(
            f"The input is {format_shape(dims)}; expected images of height×width×channels, "
            "or signals."
        )
    return tuple(check_int("A side of the image", side) for side in dims)


def _pixel_range(model: Network) -> ValueRange:
    """That of the training data or, before any training, what the first layer suggests."""
    if model.input_range is not None:
        return model.input_range
    first = model.layers[0] if model.layers else None
    if isinstance(first, layers.Rescaling) and np.any(first.scale):
        return 0.0, float(1 / np.abs(first.scale).max())
    if isinstance(first, layers.Normalization) and not first.is_unset:
        mean, deviation = first.statistics()
        return float((mean - 2 * deviation).min()), float((mean + 2 * deviation).max())
    return 0.0, 1.0


def _photographic(gradient: NDArray[np.float64], coarsest: float) -> NDArray[np.float64]:
    """Favours coarse detail over fine, and brightness over hue, as photographs do.

    Raw gradients are mostly coloured checkerboards, which strides and pools leave behind.
    """
    maps = as_maps(gradient[0])
    height, width = sides = maps.shape[:2]
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    spectrum = np.fft.rfft2(maps, axes=(0, 1)) / (frequency[..., None] + coarsest)
    smooth = np.fft.irfft2(spectrum, sides, axes=(0, 1)).reshape(gradient.shape)
    return np.asarray(smooth + 2 * smooth.mean(axis=-1, keepdims=True))

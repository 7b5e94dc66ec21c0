"""Published ImageNet weights: where they are, and what their publishers expect of an image."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import layers
from ..core.layer import Dims, Tensor, ancestors
from ..data.recipe import Recipe
from ..support.validation import check_int, format_shape
from .model import Model

CLASSES = 1000
SHAPE = (224, 224, 3)
HEAD = "predictions"

Weights = str | os.PathLike[str] | None

_FILE = "model.safetensors"
_MEAN = 255 * np.array([0.485, 0.456, 0.406])
_DEVIATION = 255 * np.array([0.229, 0.224, 0.225])


class Release(NamedTuple):
    """A repository on Hugging Face, with the resizing that its config.json gives."""

    repository: str
    crop_fraction: float = 0.875
    interpolation: str = "bicubic"

    @property
    def address(self) -> str:
        """Where a browser can fetch the weights."""
        return f"https://huggingface.co/{self.repository}/resolve/main/{_FILE}"

    def recipe(self, dims: Dims) -> Recipe:
        """The publisher's preparation, for an input of `dims`. One of any size keeps its own."""
        height, width, channels = dims
        whole_image = Recipe(channels=channels, interpolation=self.interpolation, depth="uint8")
        if height is None or width is None:
            return whole_image
        size, fraction = (height, width), self.crop_fraction
        return replace(whole_image, size=size, resize="crop", crop_fraction=fraction)


class TorchModule(NamedTuple):
    """Which module of the file a layer is. `window` is as for `Checkpoint.fill`."""

    module: str
    window: tuple[int, int] | None = None


def class_names() -> list[str]:
    """The names of ImageNet's classes, in the order of the outputs."""
    return Path(__file__).with_name("imagenet_classes.txt").read_text("utf-8").splitlines()


def replaces_head(weights: Weights, classes: int) -> bool:
    """Whether a pretrained base gets a new head."""
    return check_int("classes", classes, 2) != CLASSES and weights is not None


def normalized(start: Tensor) -> Tensor:
    """Pixels from 0 to 255 as the published weights take them: three standardised channels."""
    if start.dims[-1] == 3:
        return layers.Normalization(mean=_MEAN.tolist(), variance=(_DEVIATION**2).tolist())(start)
    if start.dims[-1] != 1:
        raise ValueError(
            f"input_shape is {format_shape(start.dims)}, but ImageNet weights take 3 channels "
            "(RGB) or 1 "
            "(grey). Convert the images, or train from scratch with weights=None."
        )
    # The result is that of the grey image repeated in three channels.
    mean, deviation = _MEAN.mean(), _DEVIATION.mean()
    to_rgb = layers.Conv2D(3, 1, name="grey_to_rgb")
    x = to_rgb(layers.Normalization(mean=mean, variance=deviation**2)(start))
    to_rgb.set_weights([(deviation / _DEVIATION).reshape(1, 1, 1, 3), (mean - _MEAN) / _DEVIATION])
    return x


def fill(
    end: Tensor,
    release: Release,
    weights: str | os.PathLike[str],
    sources: Mapping[str, TorchModule],
) -> None:
    """Gives the layers up to `end` that `sources` names their weights from the file.

    Filled before they join a model, the layers never draw random weights.
    """
    from .checkpoint import Checkpoint

    file = Checkpoint(_locate(weights, release), f"the file at {release.address}")
    for tensor in ancestors(end):
        if tensor.name in sources:
            file.fill(tensor.layer, *sources[tensor.name])


def pretrained(
    start: Tensor,
    features: Tensor,
    classes: int,
    *,
    release: Release,
    weights: str | os.PathLike[str],
    sources: Mapping[str, TorchModule],
    seed: int | None,
) -> Model:
    """Puts a head on `features`, and fills the layers that `sources` names from the file."""
    new_head = replaces_head(weights, classes)
    initializer = "zeros" if new_head else "glorot_uniform"
    end = layers.Dense(classes, "softmax", name=HEAD, kernel_initializer=initializer)(features)
    filled = features if new_head else end
    fill(filled, release, weights, sources)
    for tensor in ancestors(filled)[1:]:
        tensor.layer.trainable = not new_head
    model = Model(start, end, seed=seed)
    model.input_range, model.recipe = (0.0, 255.0), release.recipe(start.dims)
    model.class_names = None if new_head else class_names()
    return model


def _locate(weights: str | os.PathLike[str], release: Release) -> Path:
    if weights == "imagenet":
        return _download(release)
    if not isinstance(weights, str | os.PathLike):
        raise TypeError(f'weights is {weights!r}; expected None, "imagenet" or the path of a file.')
    path = Path(weights).expanduser()
    path = path / _FILE if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(
            f'weights is {os.fspath(weights)!r}, but there is no file {path}. Expected "imagenet", '
            f"or the path of a copy of {release.address}"
        )
    return path


def _download(release: Release) -> Path:
    by_hand = (
        f"fetch {release.address} on any machine, and give that file's path in place of "
        '"imagenet", as in weights="model.safetensors".'
    )
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ModuleNotFoundError as error:
        raise ImportError(
            "Downloading ImageNet weights needs huggingface_hub. Run `pip install "
            f"huggingface_hub`, or {by_hand}"
        ) from error
    # Asking the hub for a newer file would stall each call on a bad connection.
    cached = try_to_load_from_cache(release.repository, _FILE)
    try:
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(release.repository, _FILE)
        )
    # The hub passes on its HTTP client's errors, which share no base but this.
    except Exception as error:
        raise OSError(
            f"The weights of {release.repository} could not be downloaded "
            f"({type(error).__name__}: {str(error).partition(chr(10))[0]}). "
            f"Try again when online, or {by_hand}"
        ) from error

"""VGG-16, ResNet-18 and their weights' loader, on files that the tests write."""

import sys
import tracemalloc

import huggingface_hub
import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

from pyconv import data, layers, models
from pyconv.models import checkpoint, vgg
from pyconv.models.checkpoint import Checkpoint

SMALL = (32, 32, 3)


def write(path, shapes):
    """Random tensors of a scale that keeps signals alive through many layers."""
    rng, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        values = rng.random(shape, np.float32) - 0.5
        if len(shape) > 1:
            values *= (18 / np.prod(shape[1:])) ** 0.5
        elif name.endswith(("weight", "var")):
            values = values / 2 + 1
        tensors[name] = values
    save_file(tensors, path)
    return tensors


def resnet_shapes():
    shapes = {"fc.weight": (1000, 512), "fc.bias": (1000,)}

    def add(conv, norm, outputs, inputs, size):
        shapes[f"{conv}.weight"] = (outputs, inputs, size, size)
        for part in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{norm}.{part}"] = (outputs,)

    add("conv1", "bn1", 64, 3, 7)
    for stage, (inputs, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, number in np.ndindex(2, 2):
            names = (f"layer{stage}.{block}.{kind}{number + 1}" for kind in ("conv", "bn"))
            add(*names, width, width if block or number else inputs, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", width, inputs, 1)
    return shapes


@pytest.fixture(scope="module")
def resnet_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights é") / "model.safetensors"
    yield path, write(path, resnet_shapes())
    path.unlink()


@pytest.fixture
def narrow_vgg_file(tmp_path, monkeypatch):
    """VGG-16's layout, with so few units that the file is small."""
    monkeypatch.setattr(vgg, "_BLOCKS", [(4,) * len(block) for block in vgg._BLOCKS])
    monkeypatch.setattr(vgg, "_DENSE_UNITS", 6)
    places = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    kernels = {f"features.{place}": (4, 4 if place else 3, 3, 3) for place in places}
    kernels |= {"pre_logits.fc1": (6, 4, 7, 7), "pre_logits.fc2": (6, 6, 1, 1)}
    kernels["head.fc"] = (1000, 6)
    shapes = {f"{name}.weight": shape for name, shape in kernels.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in kernels.items()}
    return tmp_path / "vgg.safetensors", write(tmp_path / "vgg.safetensors", shapes)


def photos(shape, count=2):
    return np.random.default_rng(0).integers(256, size=(count, *shape), dtype=np.uint8)


def trainable_parameters(model):
    weights = (weight for layer in model.layers if layer.trainable for weight in layer.weights)
    return sum(weight.value.size for weight in weights if weight.learned)


@pytest.mark.parametrize(
    ("make", "count"), [(models.vgg16, 138_357_544), (models.resnet18, 11_689_512)]
)
def test_the_networks_have_their_published_sizes(make, count):
    assert trainable_parameters(make((224, 224, 3), 1000)) == count


def test_resnet_trains_from_scratch_at_any_size():
    model, x = models.resnet18((None, None, 1), 2, seed=0), photos((19, 23, 1), 4)
    losses = [model.train_on_batch(x, [0, 1, 0, 1]) for _ in range(3)]
    assert losses[-1] < losses[0]
    assert model.predict(photos((40, 33, 1))).shape == (2, 1)


def test_resnet_takes_its_weights_names_and_preparation(resnet_file):
    path, tensors = resnet_file
    model = models.resnet18(weights=path)
    kernel = tensors["layer2.0.conv1.weight"].transpose(2, 3, 1, 0)
    assert_same_arrays(model.get_layer("layer2_0_conv1").get_weights(), [kernel])
    parts = ("weight", "bias", "running_mean", "running_var")
    expected = [tensors[f"layer3.0.downsample.1.{part}"] for part in parts]
    assert_same_arrays(model.get_layer("layer3_0_downsample_1").get_weights(), expected)
    assert_same_arrays(model.get_weights()[-2:], [tensors["fc.weight"].T, tensors["fc.bias"]])
    assert (model.input_shape, model.output_shape) == ((None, 224, 224, 3), (None, 1000))
    assert len(set(model.class_names)) == 1000
    assert model.class_names[285] == "Egyptian cat"
    assert model.recipe == data.Recipe(
        size=224,
        channels=3,
        resize="crop",
        crop_fraction=0.95,
        interpolation="bicubic",
        depth="uint8",
    )
    white = chain((1, 1, 3), model.layers[0]).predict(np.full((1, 1, 1, 3), 255))
    assert_close(white.ravel(), (1 - np.array([0.485, 0.456, 0.406])) / [0.229, 0.224, 0.225])
    with pytest.raises(ValueError, match="0 to 255"):
        model.predict(photos((224, 224, 3), 1) / 255)


def test_grey_gives_what_its_three_copies_give(resnet_file):
    path, _ = resnet_file
    x = photos((37, 45, 1))
    grey = models.resnet18((None, None, 1), weights=str(path.parent))
    colour = models.resnet18((37, 45, 3), weights=path)
    assert_close(grey.predict(x), colour.predict(x.repeat(3, axis=-1)))


def test_other_classes_train_a_new_head_on_a_frozen_base(resnet_file):
    model = models.resnet18(SMALL, 2, weights=resnet_file[0])
    x, base = photos(SMALL, 4), model.get_weights()[:-2]
    assert_array_equal(model.predict(x), np.full((4, 2), 0.5))
    assert (model.class_names, trainable_parameters(model)) == (None, 2 * 513)
    model.fit(x, [0, 1, 1, 1], verbose=0)
    assert_same_arrays(model.get_weights()[:-2], base)
    assert model.get_weights()[-2].any()
    backward = [t.step for t in model.profile(2, verbose=0) if t.phase == "backward"]
    assert set(backward) == {"predictions"}


def test_loading_holds_no_second_copy_of_the_weights(resnet_file, monkeypatch):
    monkeypatch.setattr(checkpoint, "_BLOCK_FLOATS", 1 << 16)
    tracemalloc.start()
    try:
        model = models.resnet18(weights=resnet_file[0])
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    largest = max(weight.nbytes for weight in model.get_weights())
    assert peak - held < largest / 4


@pytest.mark.parametrize("size", [(224, 224), (32, 100), (256, 448)])
def test_vgg_reads_its_last_maps_as_pytorch_does(narrow_vgg_file, size):
    path, tensors = narrow_vgg_file
    model, x = models.vgg16((*size, 3), weights=path), photos((*size, 3), 1)
    kernel = tensors["features.28.weight"].transpose(2, 3, 1, 0)
    assert_array_equal(model.get_layer("block5_conv3").get_weights()[0], kernel)
    values = type(model)(model.input, model.get_layer("block5_pool").output).predict(x)[0]
    for axis, n in enumerate(values.shape[:2]):  # an adaptive average pool to 7×7
        spans = [range(i * n // 7, -(-(i + 1) * n // 7)) for i in range(7)]
        values = np.stack([values.take(span, axis).mean(axis) for span in spans], axis)
    values = values.transpose(2, 0, 1).ravel()
    for name in ("pre_logits.fc1", "pre_logits.fc2", "head.fc"):
        kernel, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        values = kernel.reshape(len(bias), -1) @ np.maximum(values, 0) + bias
    assert_close(model.predict(x)[0], np.exp(values) / np.exp(values).sum())


def test_a_new_head_on_vgg_takes_any_size(narrow_vgg_file):
    model = models.vgg16((None, None, 1), 3, weights=narrow_vgg_file[0])
    assert_close(model.predict(photos((33, 70, 1))), np.full((2, 3), 1 / 3))
    assert trainable_parameters(model) == 3 * 5


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_blocks_and_types_do_not_change_what_is_read(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(checkpoint, "_BLOCK_FLOATS", 40)
    kernel = np.arange(5 * 3 * 2 * 3, dtype=dtype).reshape(5, 3, 2, 3)
    save_file({"conv.weight": kernel}, tmp_path / "file")
    (layer,) = chain((4, 4, 3), layers.Conv2D(5, (2, 3), use_bias=False)).layers
    Checkpoint(tmp_path / "file", "a test file").fill(layer, "conv")
    assert_array_equal(layer.get_weights()[0], kernel.transpose(2, 3, 1, 0))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no safetensors file"),
        (b"PK\x03\x04 a file from torch.save", "no safetensors file"),
        ({"other": np.ones(1)}, "has no tensor conv1.weight"),
        ({"conv1.weight": np.ones((64, 3, 3, 3))}, r"shape \(64, 3, 3, 3\), and not \(64, 3, 7, 7"),
        ({"conv1.weight": np.ones((64, 3, 7, 7), np.int8)}, "as I8"),
        ({"conv1.weight": np.full((64, 3, 7, 7), np.nan)}, "damaged at conv1"),
    ],
)
def test_a_wrong_file_is_named_with_the_right_one(tmp_path, content, message):
    path = tmp_path / "wrong.safetensors"
    path.write_bytes(content) if isinstance(content, bytes) else save_file(content, path)
    with pytest.raises(ValueError, match=f"wrong.safetensors .*{message}.*timm/resnet18"):
        models.resnet18(weights=path)


def test_a_download_that_was_cut_short_is_refused(narrow_vgg_file):
    path, _ = narrow_vgg_file
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        models.vgg16(weights=path)


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the hub: `hub(cached, download)` sets its two answers."""

    def answer(cached, download):
        monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: cached)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)

    return answer


def offline(*_):
    raise huggingface_hub.errors.LocalEntryNotFoundError("no connection\nand more advice")


def test_imagenet_is_downloaded_once_and_then_needs_no_network(hub, narrow_vgg_file):
    path, asked = str(narrow_vgg_file[0]), []
    hub(None, lambda *names: asked.append(names) or path)
    downloaded = models.vgg16(SMALL, weights="imagenet")
    assert asked == [("timm/vgg16.tv_in1k", "model.safetensors")]
    hub(path, offline)
    assert_same_arrays(
        models.vgg16(SMALL, weights="imagenet").get_weights(), downloaded.get_weights()
    )


def test_offline_the_error_says_how_to_use_a_local_file(hub):
    hub(None, offline)
    with pytest.raises(OSError, match=r"no connection\).*timm/resnet18.*weights=\"model.safe"):
        models.resnet18(weights="imagenet")


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"pip install huggingface_hub.*weights=\"model.safe"):
        models.resnet18(weights="imagenet")


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (models.resnet18, {"weights": "ImageNet"}, 'no file ImageNet. Expected "imagenet"'),
        (models.resnet18, {"weights": True}, "weights is True"),
        (models.resnet18, {"input_shape": (32, 32, 4), "weights": "a"}, r"3 channels \(RGB\) or 1"),
        (models.resnet18, {"classes": 1, "weights": "a"}, "classes is 1"),
        (models.vgg16, {"input_shape": (28, 28, 1)}, "at least 32"),
        (models.vgg16, {"input_shape": (None, None, 3)}, "needs a height and a width"),
    ],
)
def test_a_bad_argument_is_named(make, settings, message):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        make(**settings)

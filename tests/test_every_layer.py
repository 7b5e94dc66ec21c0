"""Every registered layer is saved, exported and explained, on each of its twin's examples."""

import numpy as np
import onnx
import pytest
from compare import assert_close, assert_same_arrays, randomize
from layer_examples import each_example, network_around
from onnx_graphs import run, weights
from reference import Twin

import pyconv
from pyconv import explain

pytestmark = each_example


@pytest.fixture
def model(name, example):
    return randomize(network_around(name, example), np.random.default_rng(0))


def images_for(model, count=2):
    return weights(count, *model.input_shape[1:])


def test_it_comes_back_from_a_file_and_trains_on_alike(model, tmp_path):
    x, y = images_for(model), weights(2, *model.output_shape[1:])
    model.compile("adam", "mse")
    model.train_on_batch(x, y)
    model.save(tmp_path / "model.pyconv")
    loaded = pyconv.load_model(tmp_path / "model.pyconv")
    assert repr(loaded.layers) == repr(model.layers)
    assert_same_arrays(loaded(x), model(x))
    assert loaded.train_on_batch(x, y) == model.train_on_batch(x, y)
    assert_same_arrays(loaded.get_weights(), model.get_weights())


def check_export(model, path, *batches):
    model.export(path)
    onnx.checker.check_model(path, full_check=True)
    for x in batches:
        assert_close(run(path, x), model(x), "ONNX Runtime")
    imported = pyconv.load_model(path)
    for x in batches:
        assert_close(imported(x), model(x), "imported")


def test_onnx_at_a_fixed_size(model, tmp_path):
    check_export(model, tmp_path / "model.onnx", images_for(model))


def test_onnx_at_any_size(name, example, tmp_path):
    if example.fixed_size:
        with pytest.raises(ValueError, match="size"):
            network_around(name, example, (None, None, 3))
        return
    model = randomize(network_around(name, example, (None, None, 3)), np.random.default_rng(0))
    check_export(model, tmp_path / "model.onnx", weights(2, 6, 7, 3), weights(1, 11, 8, 3))


def test_the_terms_of_every_window_add_up_to_the_engines_value(model):
    (image,), name = images_for(model, 1), model.nodes[-1].name
    scan = explain.Scan.of(model, image, name)
    assert_close(scan.y.ravel(), Twin(model).predict(image[None]).ravel())
    assert_same_arrays([scan.y.ravel()], [explain.activations(model, image)[name].ravel()])
    for place in np.ndindex(scan.y.shape):
        window = scan.at(*place)
        assert_same_arrays([window.products], [window.patch * window.kernel])
        total = window.channel_sums.sum() + window.bias
        assert total == pytest.approx(window.total, abs=2e-4), place
        assert window.result == scan.y[place]


def test_a_receptive_field_holds_every_input_with_a_gradient(model):
    dims = model.output_shape[1:]
    sides = (1, 1, *dims)[-3:-1]
    pixels = sides[0] * sides[1]
    # Sample n has a gradient at output pixel n alone.
    dy = (np.eye(pixels)[..., None] * weights(dims[-1])).reshape(pixels, *dims)
    forward = Twin(model).run(images_for(model, pixels))
    forward.backward(dy, of_logits=False)
    reached = forward.gradients[model.nodes[0].name].any(axis=-1)
    assert reached.any()
    fields = explain.ReceptiveFields(model)
    for pixel, outside in zip(np.ndindex(sides), reached, strict=True):
        top, left, height, width = fields.region(model.nodes[-1].name, *pixel)
        outside[top : top + height, left : left + width] = False
        assert not outside.any(), pixel

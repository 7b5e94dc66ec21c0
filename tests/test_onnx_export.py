"""ONNX Runtime gives what `predict` gives, and so does our own import of the file."""

import json

import numpy as np
import onnx
import pytest
from compare import assert_close, chain, randomize
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import classifier, graph, residual, u_shaped, unpooling
from onnx_graphs import run, weights
from saved import every_layer, samples

import pyconv
from pyconv import layers, models

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
pairs = st.tuples(st.integers(1, 4), st.integers(1, 4))
FREE = (None, None, 3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("export") / "model.onnx"


def check(model, path, *shapes, imports=True):
    model.export(path)
    onnx.checker.check_model(path, full_check=True)
    for shape in shapes or [model.input_shape[1:]]:
        x = weights(2, *shape)
        assert_close(run(path, x), model(x), "ONNX Runtime")
        if imports:
            assert_close(pyconv.load_model(path)(x), model(x), "imported")


def randomized(model):
    return randomize(model, np.random.default_rng(0))


def test_a_trained_graph_of_many_layers(path):
    model = every_layer()
    model.fit(*samples(model), epochs=3, verbose=0)
    check(model, path)


def test_versions_pads_and_metadata(path):
    model = classifier(layers.Conv2D(2, 3, 2, "same", dilation_rate=2))
    model.class_names, model.input_range = ["a", "é", "=1"], (0, 255)
    model.recipe = pyconv.data.Recipe(size=(8, 8), channels=1)
    model.export(path)
    proto = onnx.load(path)
    assert (proto.ir_version, [opset.version for opset in proto.opset_import]) == (8, [17])
    for node in proto.graph.node:
        names = {attribute.name for attribute in node.attribute}
        assert "auto_pad" not in names
        assert ("pads" in names) == (node.op_type in ("Conv", "MaxPool"))
    assert json.loads(proto.metadata_props[0].value) == model.class_names
    loaded = pyconv.load_model(path)
    for name in ("class_names", "input_range", "recipe"):
        assert getattr(loaded, name) == getattr(model, name)


@pytest.mark.parametrize("connect", [residual, u_shaped, unpooling])
def test_graphs_of_any_size(path, connect):
    check(randomized(graph(FREE, connect)), path, (8, 12, 3), (16, 4, 3))


@pytest.mark.parametrize("shape", [(5,), (4, 5), (1, 1, 5), (5, 5, 5), (6, 2, 1)])
@pytest.mark.parametrize("activation", layers.ACTIVATIONS)
def test_each_rank_and_activation(path, shape, activation):
    stack = layers.Rescaling(2), layers.BatchNormalization(), layers.Dense(3, activation=activation)
    check(randomized(chain(shape, *stack)), path)


def test_models_that_do_nothing_and_layers_named_like_the_output(path):
    check(chain((3,)), path)
    check(chain((3,), layers.Activation("linear")), path)
    check(chain((3,), layers.Dense(2, name="output"), layers.ReLU(name="output/Gemm")), path)


@seeded
@given(st.data(), pairs, pairs, pairs, st.booleans())
def test_sliding_windows(path, data, size, strides, dilation, any_size):
    sides = st.tuples(*[st.tuples(*[st.integers(0, side - 1)] * 2) for side in size])
    window = size, strides, data.draw(st.sampled_from(["same", "valid"]) | sides)
    pool = layers.MaxPooling2D(*window)
    stack = data.draw(
        st.sampled_from(
            [
                [layers.Conv2D(2, *window, dilation_rate=dilation)],
                [layers.Conv2DTranspose(2, *window, dilation_rate=dilation)],
                [layers.AveragePooling2D(*window)],
                [pool, layers.MaxUnpooling2D(pool)],
            ]
        )
    )
    shapes = [(13 + more, 16 - more, 3) for more in range(4 if any_size else 1)]
    model = randomized(chain(FREE if any_size else shapes[0], *stack))
    check(model, path, *shapes, imports=not any_size or window[2] != "same")


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
@pytest.mark.parametrize("size", [1, 2, (3, 4), 7])
def test_upsampling(path, interpolation, size):
    check(chain(FREE, layers.UpSampling2D(size, interpolation=interpolation)), path, (5, 1, 3))


@pytest.mark.parametrize(
    ("name", "shape"),
    [("lenet5", (28, 28, 1)), ("convnet", (60, 60, 3)), ("resnet18", (33, 40, 3)), ("unet", FREE)],
)
def test_ready_made_networks(path, name, shape):
    model = getattr(models, name)(shape, 3, seed=0)
    check(model, path, [side or 21 for side in shape])


@pytest.mark.parametrize(
    "name", ["mobilenet_v2", "mobilenet_v3", "efficientnet_b0", "resnet50", "convnext_tiny"]
)
def test_modern_networks_come_back_with_their_activations(path, name):
    def activations(model):
        names = (getattr(layer, "activation", "linear") for layer in model.layers)
        return [name for name in names if name != "linear"]

    model = getattr(models, name)(FREE, 3, seed=0)
    check(model, path, (33, 40, 3), imports=False)
    imported, x = pyconv.load_model(path), weights(2, 40, 33, 3)
    assert_close(imported(x), model(x))
    assert activations(imported) == activations(model)


def test_a_unet_with_an_encoder(path):
    check(models.unet(FREE, 3, encoder="mobilenet_v3", seed=0), path, (37, 70, 3))


def test_signals_of_any_length(path):
    stack = layers.Conv1D(4, 3, 2, "causal", groups=2), layers.MaxPooling1D(), layers.Dense(2)
    check(randomized(chain((None, 2), *stack)), path, (9, 2), (20, 2))


def test_segnet_agrees_on_nearly_all_pixels(path):
    """Rounding can flip a pool's winner."""
    model, x = models.segnet(FREE, 3, seed=0), weights(2, 21, 30, 3)
    model.export(path)
    for outputs in (run(path, x), pyconv.load_model(path)(x)):
        assert (abs(outputs - model(x)).max(axis=-1) < 1e-4).mean() >= 0.99


@pytest.mark.parametrize("pool", [layers.MaxPooling2D, layers.AveragePooling2D])
@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize("border", [1, 3])
def test_a_border_of_zeros_counts_in_a_pool(path, pool, padding, border):
    stack = layers.Rescaling(1, -5), layers.ZeroPadding2D(border)
    check(chain((6, 7, 3), *stack, pool(3, 2, padding)), path)

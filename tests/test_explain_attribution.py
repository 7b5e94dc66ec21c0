"""Gradients, saliency and Grad-CAM, against the float64 twin and on networks with known answers."""

import numpy as np
import pytest
from compare import MARGIN, assert_close, chain, randomize
from networks import classifier, graph, residual, u_shaped, unpooling
from numpy.testing import assert_allclose, assert_array_equal
from reference import Twin

from pyconv import explain, layers, models


def pooled(x, *head):
    x = layers.GlobalAveragePooling2D()(residual(x))
    for layer in head:
        x = layer(x)
    return x


NETWORKS = {
    "softmax": lambda: classifier(layers.Dropout(0.5)),
    "one sigmoid": lambda: classifier(classes=1, activation="sigmoid"),
    "one logit": lambda: classifier(classes=1, activation=None),
    "logits": lambda: graph((9, 7, 3), lambda x: pooled(x, layers.Dense(3))),
    "softmax apart": lambda: graph(
        (9, 7, 3), lambda x: pooled(x, layers.Dense(3), layers.Activation("softmax"))
    ),
    "skips": lambda: graph((6, 8, 3), u_shaped),
    "unpooling": lambda: graph((8, 8, 2), unpooling),
    "unet": lambda: models.unet((7, 9, 1), 3, width=3, depth=2),
    "binary segnet": lambda: models.segnet((7, 9, 1), 2, width=3, depth=2),
}


def drawn(name):
    """A network with random weights, an image far from its kinks, and the twin's pass over it."""
    rng = np.random.default_rng(0)
    model = randomize(NETWORKS[name](), rng)
    images = (rng.standard_normal(model.input.dims, np.float32) for _ in range(50))
    runs = ((image, Twin(model).run(image[None])) for image in images)
    return model, *next((image, run) for image, run in runs if run.margin > MARGIN)


def twin_gradients(run, dy):
    run.backward(dy[None], of_logits=True)
    return {name: gradient[0] for name, gradient in run.gradients.items()}


def assert_all_close(actual, expected):
    assert actual.keys() == expected.keys()
    for name, gradient in expected.items():
        assert_close(actual[name], gradient, name)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("target", [0, 1])
def test_the_gradient_of_a_score_matches_the_twin_at_every_layer(name, target):
    model, image, run = drawn(name)
    dy = np.zeros(run.logits.shape[1:])
    pixel = (2, 3) if dy.ndim == 3 else ()
    dy[pixel] = 2 * target - 1 if dy.shape[-1] == 1 else np.eye(dy.shape[-1])[target]
    actual = explain.gradients(model, image, target, where=pixel or None)
    assert_all_close(actual, twin_gradients(run, dy))
    if name != "softmax apart":
        assert_array_equal(actual[model.nodes[-1].name], dy)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_gradient_of_the_loss_matches_the_twin(name):
    model, image, run = drawn(name)
    *pixels, units = run.logits.shape[1:]
    label = np.random.default_rng(1).integers(max(2, units), size=pixels)
    if units == 1:
        dy = 1 / (1 + np.exp(-run.logits[0])) - label[..., None]
    else:
        dy = np.exp(run.logits[0]) / np.exp(run.logits[0]).sum(-1, keepdims=True)
        dy -= np.eye(units)[label]
    actual = explain.gradients(model, image, label, loss=True)
    assert_all_close(actual, twin_gradients(run, dy / label.size))


def test_a_regression_is_explained_by_its_value_and_its_squared_error():
    model = chain((2,), layers.Dense(1))
    model.set_weights([[[2], [-3]], [0]])
    model.compile(loss="mse")
    assert_allclose(explain.gradients(model, [0, 1])["input"], [2, -3])
    assert_allclose(explain.gradients(model, [0, 1], 0.5, loss=True)["input"], [-14, 21])


def test_before_the_activation_a_gradient_is_zero_where_the_relu_is_off():
    model, image, _ = drawn("softmax")
    after = explain.gradients(model, image)["conv2d"]
    before = explain.gradients(model, image, before_activation=True)["conv2d"]
    assert_array_equal(before, after * (explain.activations(model, image)["conv2d"] > 0))
    assert (before != after).any()


@pytest.mark.parametrize("name", ["softmax", "one sigmoid", "one logit", "logits"])
def test_the_default_target_is_the_predicted_class_and_names_work(name):
    model, image, run = drawn(name)
    model.class_names = ["a", "b", "c"][: max(2, run.logits.size)]
    predicted = int(run.logits.item() > 0 if run.logits.size == 1 else run.logits.argmax())
    expected = explain.gradients(model, image, predicted)
    assert_all_close(explain.gradients(model, image), expected)
    assert_all_close(explain.gradients(model, image, "abc"[predicted]), expected)


def test_a_mask_is_explained_at_the_pixels_of_its_commonest_object():
    model = chain((None, None, 3), layers.Activation("softmax"))
    mask = np.array([[0, 0, 0, 0], [0, 1, 2, 2]])
    assert_array_equal(explain.saliency(model, np.eye(3)[mask]), mask == 2)
    assert_array_equal(explain.saliency(model, np.eye(3)[mask], 1), mask == 1)
    assert_array_equal(explain.saliency(model, np.eye(3)[mask], 1, where=mask == 0), mask == 0)
    assert explain.saliency(model, np.eye(3)[0 * mask], 1).all()


def test_saliency_is_the_largest_gradient_of_each_pixel_even_when_the_softmax_saturates():
    model, image, _ = drawn("logits")
    sure = chain(model.input.dims, model, layers.Rescaling(1e4), layers.Activation("softmax"))
    assert sure.predict(image[None]).max() == 1
    expected = abs(explain.gradients(model, image)["input"]).max(axis=-1)
    assert_close(explain.saliency(sure, image), expected / expected.max())


def colour_finder(units, activation):
    """Class 1 is green and class 0 is red. The unpadded window shifts the maps by three pixels."""
    model = chain(
        (25, 31, 2),
        layers.Conv2D(2, 7, 2, use_bias=False, activation="relu"),
        layers.MaxPooling2D(1),
        layers.GlobalAveragePooling2D(),
        layers.Dense(units, activation, use_bias=False),
    )
    kernel = np.zeros((7, 7, 2, 2))
    kernel[3, 3] = np.eye(2)
    model.set_weights([kernel, np.eye(2) if units == 2 else [[-1], [1]]])
    return model


@pytest.mark.parametrize("head", [(2, "softmax"), (2, None), (1, "sigmoid"), (1, None)])
def test_grad_cam_peaks_on_the_evidence_for_each_class(head):
    image = np.zeros((25, 31, 2))
    image[5, 7, 0] = image[19, 25, 1] = 1
    for target, place in enumerate([(5, 7), (19, 25)]):
        heat = explain.grad_cam(colour_finder(*head), image, target)
        assert heat.shape == (25, 31)
        assert heat[place] == 1
        assert np.count_nonzero(heat) == 9
    assert not explain.grad_cam(colour_finder(*head), 0 * image).any()


def test_grad_cam_follows_its_formula_on_the_twin():
    model, image, run = drawn("logits")
    gradient = twin_gradients(run, np.eye(3)[2])["re_lu_1"]
    expected = np.maximum(run.values["re_lu_1"][0] @ gradient.mean(axis=(0, 1)), 0)
    assert_close(explain.grad_cam(model, image, 2, layer="re_lu_1"), expected / expected.max())


@pytest.mark.parametrize(("name", "layer"), [("softmax", "conv2d"), ("unet", "re_lu_5")])
def test_grad_cam_defaults_to_the_deepest_maps(name, layer):
    model, image, _ = drawn(name)
    heats = [explain.grad_cam(model, image, target) for target in range(3)]
    assert np.max(heats) == 1
    assert_array_equal(heats, [explain.grad_cam(model, image, t, layer=layer) for t in range(3)])


def test_a_frozen_model_is_explained_alike_and_nothing_changes():
    model, image, _ = drawn("logits")
    expected, prediction = explain.gradients(model, image), model.predict(image[None])
    frozen, *_ = drawn("logits")
    frozen.trainable = False
    assert_all_close(explain.gradients(frozen, image), expected)
    assert_array_equal(model.predict(image[None]), prediction)


@pytest.mark.parametrize(
    ("name", "call", "settings", "message"),
    [
        ("softmax", explain.saliency, {"target": 3}, "target is 3.*0 to 2"),
        ("one sigmoid", explain.saliency, {"target": 2}, "target is 2.*0 to 1"),
        ("softmax", explain.saliency, {"target": "cat"}, "target is 'cat'"),
        ("softmax", explain.saliency, {"where": (0, 0)}, "output has none"),
        ("unet", explain.saliency, {"where": (7, 0)}, "where is 7"),
        ("unet", explain.saliency, {"where": np.zeros((7, 9), bool)}, "at least one True"),
        ("softmax", explain.grad_cam, {"layer": "dense"}, "with maps, such as conv2d"),
        ("softmax", explain.grad_cam, {"layer": "conv"}, "No layer is named 'conv'"),
        ("softmax", explain.gradients, {"loss": True}, "target is missing"),
        ("softmax", explain.gradients, {"loss": True, "target": 3}, "target is 3"),
        ("unet", explain.gradients, {"loss": True, "target": 1}, "expected 7×9"),
    ],
)
def test_a_bad_argument_is_named(name, call, settings, message):
    model, image, _ = drawn(name)
    with pytest.raises((ValueError, TypeError), match=message):
        call(model, image, **settings)


def test_nan_pixels_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        explain.grad_cam(classifier(), np.full((8, 8, 1), np.nan))

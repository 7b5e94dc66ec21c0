"""A layer that is made of existing steps trains, explains itself and exports, like any other."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from compare import assert_close, chain

import pyconv
from pyconv import explain, layers
from pyconv.engine import steps

X = np.random.default_rng(0).standard_normal((4, 5, 7, 2), np.float32)


def documented_mirror():
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    exec(re.search(r"```python\n(.*?class Mirror.*?)```", page, re.DOTALL)[1], names)
    return names["Mirror"]


Mirror = documented_mirror()


def lowering_to(lower):
    kind = type("Own", (layers.Layer,), {"lower": lambda self, lowering, x: lower(x)})
    return dataclass(eq=False, repr=False)(kind)()


def axis_map(length, *shifts):
    """The mean of the pixels at those distances, around the edge."""
    to = np.tile(np.arange(length), len(shifts))
    sources = (to + np.repeat(shifts, length)) % length
    return steps.AxisMap(length, to, sources, np.full(len(to), 1 / len(shifts)))


def rolled(x):
    return steps.Resample(x, axis_map(x.plane.height, 1), axis_map(x.plane.width, 0, 2))


def several_steps(x):
    return steps.Activation(steps.Add(rolled(rolled(x)), x), "tanh")


def exported(model, folder, x):
    model.export(folder / "model.onnx")
    return onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"input": x})[0]


def test_mirror_trains():
    mirrored, plain = (
        chain(X.shape[1:], layers.Conv2D(2, 1), Mirror()),
        chain(X.shape[1:], layers.Conv2D(2, 1)),
    )
    for model, y in ((mirrored, X), (plain, X[:, :, ::-1])):
        model.compile("adam", "mse")
        model.fit(X, y, epochs=3, verbose=0)
    for ours, expected in zip(mirrored.get_weights(), plain.get_weights(), strict=True):
        assert_close(ours, expected)


def test_mirror_explains_itself():
    model = chain(X.shape[1:], Mirror(), layers.Conv2D(1, 3, padding="same"))
    window = explain.window(model, X[0], "mirror", 2, 1, 1)
    assert (window.operation, window.rows, window.columns) == ("copy", [2], [5])
    assert window.patch.item() == window.result == X[0, 2, 5, 1]
    assert explain.receptive_field(model, "conv2d", 2, 0) == (1, 5, 3, 2)
    assert explain.ReceptiveFields(model).centre("conv2d", 2, 0) == (2, 6)


def test_grad_cam_lies_on_the_image_and_not_on_its_mirror():
    pooled = layers.AveragePooling2D(2), layers.ReLU(), layers.GlobalAveragePooling2D()
    image = np.zeros((8, 8, 1), np.float32)
    image[2:4, :2] = 1
    for stack in ([Mirror(), *pooled], [Mirror(), layers.ReLU(), layers.GlobalAveragePooling2D()]):
        heat = explain.grad_cam(chain(image.shape, *stack), image, 1)
        assert heat[2:4, :2].min() > 0.5
        assert not heat[:, 4:].any()


@pytest.mark.parametrize("padding", ["same", "valid"])
def test_grad_cam_follows_a_roll(padding):
    roll = lowering_to(lambda x: steps.Resample(x, axis_map(24, 0), axis_map(24, -3)))
    model = chain(
        (24, 24, 1), roll, layers.Conv2D(1, 3, padding=padding), layers.GlobalAveragePooling2D()
    )
    model.set_weights([np.ones((3, 3, 1, 1)), [0]])
    image = np.zeros((24, 24, 1))
    image[5, 4] = 1
    assert np.argwhere(explain.grad_cam(model, image, 1) > 0.5).mean(axis=0).tolist() == [5, 4]


@pytest.mark.parametrize("shape", [X.shape[1:], (None, None, 2)])
def test_mirror_exports(shape, tmp_path):
    assert_close(exported(chain(shape, Mirror()), tmp_path, X), X[:, :, ::-1])


@pytest.mark.parametrize("lower", [rolled, several_steps])
def test_any_linear_steps_explain_and_export(lower, tmp_path):
    model = chain(X.shape[1:], lowering_to(lower))
    y, scan = model.predict(X), explain.Scan.of(model, X[0], "own")
    assert_close(exported(model, tmp_path, X), y)
    for place in np.ndindex(y.shape[1:]):
        window, region = scan.at(*place), explain.receptive_field(model, "own", *place[:2])
        assert_close(window.products.sum(), window.total, floor=1)
        assert_close(window.result, y[0][place], floor=1)
        assert region.top <= window.rows.min() <= window.rows.max() < region.top + region.height


def test_a_form_that_depends_on_the_size_is_not_exported_for_any_size(tmp_path):
    with pytest.raises(ValueError, match="layer own depends on the image's size"):
        exported(chain((None, None, 2), lowering_to(rolled)), tmp_path, X)


class Twice(steps.Step):
    def __init__(self, x):
        super().__init__([x], x.plane)

    def forward(self, builder):
        return steps.merging.add(builder, self.plane, self.x, self.x)


def test_what_a_step_does_not_describe_is_an_error(tmp_path, capsys):
    model = chain(X.shape[1:], lowering_to(Twice))
    assert_close(model.predict(X), 2 * X)
    with pytest.raises(NotImplementedError, match=r"Layer own uses the step Twice.*no taps"):
        explain.window(model, X[0], "own")
    with pytest.raises(NotImplementedError, match="no reach"):
        explain.receptive_field(model, "own")
    with pytest.raises(ValueError, match="no form in ONNX"):
        model.export(tmp_path / "model.onnx")
    model.summary()
    assert "?" in capsys.readouterr().out


def test_no_sum_is_shown_for_steps_that_are_not_linear():
    model = chain(X.shape[1:], lowering_to(lambda x: rolled(steps.Activation(x, "relu"))))
    with pytest.raises(ValueError, match="no one sum"):
        explain.window(model, X[0], "own")


@pytest.mark.parametrize(
    ("lower", "message"),
    [
        (lambda x: steps.Resample(x, axis_map(9, 0), axis_map(7, 0)), "index from 0 to 4"),
        (lambda x: steps.Resample(x, axis_map(3, 0), axis_map(7, 0)), "Make the two agree"),
    ],
)
def test_steps_that_do_not_fit_are_refused(lower, message):
    with pytest.raises(ValueError, match=message):
        pyconv.Sequential([pyconv.Input(X.shape[1:]), lowering_to(lower)]).predict(X)

import numpy as np
import pytest

import pyconv
from pyconv import explain, layers
from pyconv.data import Dataset


def show(user, channels, make):
    """Open a network around one layer, on non-square noise, and return that layer's maps."""

    def network():
        head = [layers.Flatten(), layers.Dense(3, activation="softmax")]
        model = pyconv.Sequential([pyconv.Input((7, 10, channels)), make(name="it"), *head], seed=0)
        model.set_weights([w if w.ndim > 1 else w + 0.25 for w in model.get_weights()])
        return model

    rng = np.random.default_rng(0)
    user.open(network, Dataset(rng.normal(size=(30, 7, 10, channels)), np.arange(30) % 3))
    return explain.activations(user.session.run.model, user.session.request.probe.image)


@pytest.mark.parametrize(
    ("channels", "make"),
    [
        (1, lambda name: layers.Conv2D(2, 3, strides=2, name=name)),
        (1, lambda name: layers.Conv2D(2, 3, padding="same", activation="relu", name=name)),
        (1, lambda name: layers.Conv2D(2, (2, 3), dilation_rate=2, padding=1, name=name)),
        (3, lambda name: layers.Conv2D(2, 3, name=name)),
        (20, lambda name: layers.Conv2D(2, 3, activation="relu", name=name)),
        (4, lambda name: layers.Conv2DTranspose(2, 3, strides=2, padding="same", name=name)),
        (2, lambda name: layers.MaxPooling2D(3, strides=2, padding="same", name=name)),
        (2, lambda name: layers.AveragePooling2D(3, strides=2, padding="same", name=name)),
    ],
    ids=["strided", "padded", "dilated", "colour", "deep", "transposed", "max", "average"],
)
def test_the_numbers_on_screen_add_up_to_the_clicked_pixel(launch, channels, make):
    user = launch()
    user.window.resize(1920, 1080)
    maps = show(user, channels, make)["it"]
    canvas, (height, width, _) = user.window.sliding.canvas, maps.shape
    for row, column in ((0, 0), (1, 2), (height - 1, width - 1)):
        user.click_pixel("it", row, column, slot=1)
        read = lambda role: np.array(user.numbers(canvas, role))  # noqa: E731
        pixel, patch, products, terms = (
            maps[row, column, 1],
            read("patch"),
            read("products"),
            read("term"),
        )
        assert read("result") == pytest.approx([pixel], abs=1e-3)
        if divisor := read("divisor").tolist():
            assert divisor == [len(patch)]
            assert patch.mean() == pytest.approx(pixel, abs=0.01)
            assert read("dividend") / divisor == pytest.approx([pixel], abs=1e-3)
        elif not products.size:
            assert patch.max() == pytest.approx(pixel, abs=0.01)
        else:
            total = max(terms.sum(), 0) if read("total").size else terms.sum()
            assert total == pytest.approx(pixel, abs=5e-3)
            slices = len(terms) - 1 - any(" other" in label.text for label in canvas.labels)
            shown = products.reshape(slices, -1).sum(axis=1)
            assert shown == pytest.approx(terms[:slices], abs=0.05)
            if len(kernel := read("kernel")) == len(patch):
                assert patch * kernel == pytest.approx(products, abs=0.03)


def test_flatten_dense_and_softmax_show_their_arithmetic(launch):
    user = launch()
    maps = show(user, 1, lambda name: layers.Conv2D(2, 3, name=name))
    canvas = user.window.sliding.canvas
    user.select_layer("flatten")
    user.click(canvas, canvas.inputs[0][0].box(2, 5).center())
    channel = canvas.inputs[0][1]
    assert user.session.playhead.index == (2 * 8 + 5) * 2 + channel
    assert user.numbers(canvas, "result") == pytest.approx([maps["it"][2, 5, channel]], abs=1e-3)

    user.select_layer("dense")
    user.click(canvas, canvas.output.box(*divmod(2, canvas.output.columns)).center())
    assert [sum(user.numbers(canvas, "term"))] == pytest.approx(
        user.numbers(canvas, "total"), abs=5e-3
    )
    assert user.numbers(canvas, "result") == pytest.approx([maps["dense"][2]], abs=1e-3)


def test_pointing_moves_the_window_until_a_click_pins_it(launch):
    user = launch()
    show(user, 1, lambda name: layers.Conv2D(2, 3, name=name))
    view, playhead = user.window.sliding, user.session.playhead
    user.point(view.canvas, view.canvas.inputs[0][0].box(2, 7).center())
    assert playhead.cell == (1, 6)
    user.click(view.canvas, view.canvas.output.box(4, 1).center())
    user.point(view.canvas, view.canvas.output.box(0, 0).center())
    assert playhead.cell == (4, 1)
    user.click(view.back)
    user.click(view.back)
    assert playhead.cell == (3, 7)

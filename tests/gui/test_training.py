import numpy as np
import pytest
from PyQt6.QtWidgets import QLabel

import pyconv
from pyconv import layers
from pyconv_gui.state.inspection.frame import Mode
from pyconv_gui.state.training import curve, snapshots


def small_network():
    return pyconv.Sequential(
        [
            pyconv.Input((16, 20, 3)),
            layers.Normalization(),
            layers.Conv2D(6, 3, activation="relu"),
            layers.BatchNormalization(),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.3),
            layers.Dense(3, activation="softmax"),
        ],
        seed=7,
    )


@pytest.fixture
def user(launch):
    user = launch()
    user.open(small_network, pyconv.data.shapes(200, size=(16, 20)))
    return user


def test_a_run_gives_the_weights_of_fit_however_much_it_is_inspected(user):
    window, run = user.window, user.session.run
    for turn, layer in enumerate(["conv2d", "batch_normalization", "dropout", "dense"] * 2):
        user.click(window.bar.step)
        user.select_layer(layer)
        user.click(window.network.modes[list(Mode)[turn % len(window.network.modes)]])
        user.click(window.network.picker.next)
    user.click_curve(4)
    user.click(window.curves.now)
    user.train()

    twin, data = small_network(), run.config.data
    twin.fit(data.train, validation_data=data.validation, epochs=10, batch_size=32, verbose=0)
    assert run.step == twin.step == 50
    np.testing.assert_equal(run.model.get_weights(), twin.get_weights())


def test_clicking_the_curve_shows_that_step_and_forks_from_it(user):
    first = user.session.frame.activations["conv2d"].values
    user.train()
    user.click_curve(0)
    np.testing.assert_array_equal(user.session.frame.activations["conv2d"].values, first)
    user.click_curve(16)
    parent = user.session.run
    assert user.session.frame.step == 16
    user.click(user.window.curves.fork)
    run = user.session.run
    assert (run.step, len(run.curve.batches), user.session.earlier) == (16, 16, (parent.curve,))
    np.testing.assert_equal(run.model.get_weights(), parent.snapshots.models[16].get_weights())
    assert parent.curve.name.replace(" ", "&nbsp;") in user.window.curves.legend.text()


def test_the_learning_rate_changes_mid_run_and_a_bad_one_changes_nothing(user):
    bar, run = user.window.bar, user.session.run
    user.click(bar.step)
    user.type(bar.rate, "0,02")
    user.click(bar.step)
    assert run.curve.rates == ((0, 0.001), (1, 0.02))
    user.type(bar.rate, "fast")
    assert "“fast”" in user.window.banner.text.text()
    assert (bar.rate.currentText(), run.model.optimizer.learning_rate) == ("0.02", 0.02)


def test_an_overflow_pauses_with_a_message_and_finite_weights(user):
    user.type(user.window.bar.rate, "1e29")
    user.train()
    assert "diverged" in user.notice
    assert all(np.isfinite(weights).all() for weights in user.session.run.model.get_weights())


def test_an_edit_keeps_the_weights_that_fit_and_undo_brings_back_the_rest(user):
    user.train(3)
    before, view = user.session.run.model, user.window.layers
    user.select_layer("max_pooling2d")
    user.click(view.remove)
    after = user.session.run.model
    assert user.layer_rows()["flatten"][0] == str(14 * 18 * 6)
    np.testing.assert_equal(*(m.get_layer("conv2d").get_weights() for m in (after, before)))
    user.click(view.undo)
    assert user.session.run.model is before


def test_an_edit_keeps_the_loss_and_the_optimizer(launch):
    def network():
        model = small_network()
        model.compile(pyconv.optimizers.SGD(0.05, momentum=0.9), "mse")
        return model

    user = launch()
    user.open(network, pyconv.data.shapes(30, size=(16, 20)))
    user.select_layer("dropout")
    user.click(user.window.layers.remove)
    edited, original = user.session.run.model, network()
    assert "dropout" not in user.layer_rows()
    assert (edited.optimizer, edited.loss) == (original.optimizer, original.loss)


def test_a_bad_setting_is_explained_in_the_form(user):
    user.select_layer("conv2d")
    user.click(user.window.layers.edit)
    user.type(user.field("filters"), "many")
    user.answer("Ok")
    assert any("'many'" in label.text() for label in user.dialog.findChildren(QLabel))
    user.type(user.field("filters"), "4")
    user.type(user.field("kernel_size"), "5 x 3")
    user.answer("Ok")
    assert user.layer_rows()["conv2d"] == ["12×18×4", "184", "5×3"]


def test_a_frozen_layer_stays_while_the_rest_learns(user):
    user.select_layer("conv2d")
    user.click(user.window.layers.freeze)
    model = user.session.run.model
    frozen, free = (model.get_layer(name).get_weights() for name in ("conv2d", "dense"))
    user.train(2)
    np.testing.assert_equal(model.get_layer("conv2d").get_weights(), frozen)
    assert not np.array_equal(model.get_layer("dense").get_weights()[0], free[0])


def test_closing_or_replacing_unsaved_training_asks_first(user):
    user.type(user.window.bar.rate, "0.002")
    user.click(user.window.bar.step)
    run = user.session.run
    for attempt in (user.window.close, lambda: user.choose("Network", "LeNet")):
        attempt()
        user.settle()
        user.answer("Cancel")
        assert user.window.isVisible()
        assert user.session.run is run
    user.click(user.window.bar.reset)  # undo could still bring the training back
    user.choose("Network", "LeNet")
    user.answer("Discard")
    assert user.session.run.config.network.name == "LeNet-5"


def test_curves_and_snapshots_stay_bounded_and_keep_the_start():
    model = pyconv.Sequential([pyconv.Input((2,)), layers.Dense(1)], seed=0)
    kept, line = snapshots.Snapshots(model), curve.Curve("run", 0, 0.1)
    for model.step in range(1, 70_001):
        line.add(pyconv.Progress(model.step, 1, 1, 1, 1, 1, 0.5, None, {}, False))
        if model.step <= 3000:
            kept.offer(model)
    assert len(kept.models) <= 32
    assert min(kept.models) == 0 < 2800 < max(kept.models)
    assert len(line.batches) <= 1 << 15
    assert set(np.diff(line.batches[:, curve.STEP])) == {4}

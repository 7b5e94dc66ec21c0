"""1-D networks as a user meets them."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain
from numpy.testing import assert_array_equal

import pyconv
from pyconv import explain, layers
from pyconv.data import Dataset

LENGTH = 40
Y = np.arange(64) % 2
PLACES = np.random.default_rng(0).integers(5, LENGTH - 5, len(Y))


def spikes(channels=1):
    """Noise, with a spike in each signal of class 1."""
    x = np.random.default_rng(1).normal(0, 0.1, (len(Y), LENGTH, channels)).astype(np.float32)
    x[np.arange(len(Y)), PLACES, 0] += 3 * Y
    return x


def stack():
    convolutions = [layers.Conv1D(8, 3, activation="relu"), layers.MaxPooling1D()]
    convolutions += [layers.Conv1D(8, 3, padding="causal", activation="relu")]
    return [*convolutions, layers.GlobalMaxPooling1D(), layers.Dense(2, "softmax")]


def trained(shape, x, y=Y):
    model = chain(shape, *stack())
    model.compile(pyconv.optimizers.Adam(0.02))
    model.fit(x, y, epochs=15, validation_split=0.25, verbose=0)
    return model


@pytest.mark.parametrize("length", [LENGTH, None])
@pytest.mark.parametrize("channels", [1, 3])
def test_signals_train_save_and_predict(length, channels, tmp_path):
    x = spikes(channels)
    model = trained((length, channels), x)
    assert model.evaluate(x, Y).accuracy == 1
    model.save(tmp_path / "model.pyconv")
    loaded = pyconv.load_model(tmp_path / "model.pyconv")
    assert_array_equal(loaded.predict(Dataset(x, Y)), model.predict(x))


@pytest.mark.parametrize("length", [LENGTH, None])
def test_one_channel_needs_no_axis(length):
    x, shape = spikes(), (length, 1)
    model, flat = trained(shape, x), x[..., 0]
    for same in trained(shape, flat), trained(shape, Dataset(flat, Y), None):
        assert_same_arrays(same.get_weights(), model.get_weights())
    assert_array_equal(model.predict(flat), model.predict(x))
    assert model.evaluate(flat, Y).loss == model.evaluate(x, Y).loss
    assert_array_equal(explain.saliency(model, flat[1]), explain.saliency(model, x[1]))


def test_signals_of_bytes_get_no_recipe_for_image_files():
    assert trained((LENGTH, 3), (abs(spikes(3)) * 50).astype(np.uint8)).recipe is None


@pytest.mark.parametrize("declared", [True, False])
def test_an_answer_for_each_step(declared):
    x, start = spikes(2), [pyconv.Input((LENGTH, 2))] * declared
    labeller = pyconv.Sequential([*start, layers.Conv1D(2, 1, activation="softmax")], seed=0)
    copier = pyconv.Sequential([*start, layers.Conv1D(2, 3, padding="same")], seed=0)
    for model, loss, y in (labeller, None, (x[..., 0] > 1).astype(int)), (copier, "mse", x):
        model.compile(pyconv.optimizers.Adam(0.05), loss)
        history = model.fit(x, y, epochs=30, validation_split=0.25, verbose=0).history
        assert history["val_loss"][-1] < history["val_loss"][0] / 10


@pytest.mark.parametrize(
    ("x", "words"), [(spikes(3).swapaxes(1, 2), "swapaxes"), (spikes(3)[0], "batch axis")]
)
def test_a_wrong_shape_is_named(x, words):
    with pytest.raises(ValueError, match=words):
        chain((LENGTH, 3), *stack()).predict(x)


def test_the_summary_gives_lengths(capsys):
    chain((LENGTH, 1), *stack()).summary()
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "conv1d_1" in line]
    assert row.split()[2:] == ["19×8", "200", "8", "3,648"]


def test_explanations_find_the_spike():
    x = spikes(2)
    model, signal, place = trained((LENGTH, 2), x), x[1], PLACES[1]
    for heat in explain.saliency(model, signal, 1), explain.grad_cam(model, signal, 1):
        assert heat.shape == (LENGTH,)
        assert abs(heat.argmax() - place) <= 4
    window = explain.window(model, signal, "conv1d", 0, place, 3)
    assert_array_equal(window.patch[0], signal[place : place + 3])
    assert_close(window.channel_sums.sum() + window.bias, window.total, floor=1)
    (best,) = explain.top_patches(model, x, "conv1d", 3, count=1)
    assert_array_equal(best.pixels, x[best.sample, best.column : best.column + 3])
    assert model.predict(explain.maximize(model, target=1)[None])[0, 1] > 0.99


def run_example(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["signals.py", *map(str, arguments)])
    path = Path(__file__).parents[1] / "examples" / "signals.py"
    return runpy.run_path(str(path), run_name="__main__")


def test_the_example_learns_its_own_signals(monkeypatch):
    assert run_example(monkeypatch)["accuracy"] >= 0.95


@pytest.mark.parametrize(("suffix", "between"), [("tsv", "\t"), ("csv", ","), ("txt", "  ")])
def test_the_example_reads_a_file_or_a_folder(monkeypatch, tmp_path, suffix, between):
    table = np.column_stack([2 * Y - 1, spikes()[..., 0]])
    for name, rows in ("TRAIN", table[:40]), ("TEST", table[40:]):
        np.savetxt(tmp_path / f"Spikes_{name}.{suffix}", rows, "%g", between)
    for path, sizes in (tmp_path, (40, 24)), (tmp_path / f"Spikes_TRAIN.{suffix}", (32, 8)):
        names = run_example(monkeypatch, path, "--epochs", 1)
        assert (len(names["training"]), len(names["test"])) == sizes
        assert names["model"].class_names == ["-1", "1"]


@pytest.mark.parametrize(
    ("length", "layer", "advice"),
    [
        (4, layers.Conv1D(2, 5), "window of 5 .* longer signals"),
        (None, layers.Flatten(), "a length, or use GlobalAveragePooling1D"),
    ],
)
def test_advice_suits_a_signal(length, layer, advice):
    with pytest.raises(ValueError, match=advice):
        layer(pyconv.Input((length, 1)))

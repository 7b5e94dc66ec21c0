"""What a newcomer types by mistake, and the words that should put it right."""

import numpy as np
import pytest
from compare import chain
from networks import classifier, stripes

import pyconv
from pyconv import explain, layers, ops, optimizers
from pyconv.callbacks import ModelCheckpoint

X, Y = stripes()


class Doubling(layers.Layer):
    def call(self, x):
        return 2 * x


MISTAKES = {
    "Add.*1 tensor.*two or more": lambda _: chain((3,), layers.Add()),
    "Dense.*2 tensors": lambda model: layers.Dense(1)([model.input, model.output]),
    "Flatten.*0 tensors": lambda _: layers.Flatten()([]),
    "put the layer in a model": lambda _: layers.Flatten()(X),
    r"Concatenate\(\)\(\[a, b\]\)": lambda model: layers.Concatenate([model.input] * 2),
    "scale is '1/255'; expected a number": lambda _: layers.Rescaling("1/255"),
    r"scale is 1e\+40": lambda _: layers.Rescaling(1e40),
    "given its mean": lambda _: layers.Normalization(mean=0, variance=1).adapt(X),
    "a batch of samples": lambda _: layers.Normalization().adapt(X[:0]),
    "Sample 0 of the data holds NaN": lambda _: layers.Normalization().adapt(X * np.nan),
    r"Adam\(0.001\)": lambda model: model.compile(optimizers.Adam),
    "a function cannot": lambda model: model.compile(loss=lambda true, predicted: 0),
    r"\[\[1, 2, 3\]\]": lambda _: ops.conv2d([1, 2, 3], [1, 1]),
    r"kernel\[\.\.\., None\]": lambda _: ops.conv2d(np.ones((5, 5, 3)), np.ones((3, 3, 3))),
    "A matrix goes with one channel": lambda _: ops.conv2d(np.ones((5, 5, 3)), np.ones((3, 3))),
    r"model\.prepare": lambda model: explain.activations(model, "cat.png"),
    r"\(48, 8, 8, 1\), which is a batch": lambda model: explain.saliency(model, X),
    "expected a layer's name": lambda model: explain.maximize(model, model.layers[0]),
    "row is 1.5": lambda model: explain.window(model, X[0], "conv2d", 1.5),
    "column is 0.5": lambda model: explain.receptive_field(model, "conv2d", 0, 0.5),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_the_message_names_the_mistake(words):
    with pytest.raises((TypeError, ValueError), match=words):
        MISTAKES[words](classifier())


def test_a_layer_written_for_keras_is_explained():
    with pytest.raises(NotImplementedError, match=r"Doubling.*`call`"):
        chain((3,), Doubling()).predict(np.ones((1, 3)))


@pytest.mark.parametrize("hook", ["on_batch_end", "on_test_end", "on_epoch_ends"])
def test_a_hook_that_would_never_run_is_refused(hook):
    with pytest.raises(TypeError, match=f"{hook}.*on_train_batch_end"):
        type("Mine", (pyconv.callbacks.Callback,), {hook: print})


@pytest.mark.parametrize("field", ["{los:.2f}", "{val_loss}"])
def test_a_checkpoint_named_after_a_missing_score_is_refused(field, tmp_path):
    with pytest.raises(ValueError, match="loss, accuracy, epoch"):
        classifier().fit(X, Y, callbacks=[ModelCheckpoint(tmp_path / field)], verbose=0)
    assert not list(tmp_path.iterdir())


def test_normalization_adapts_before_it_joins_a_model():
    x = np.random.default_rng(0).normal([100, -5], [20, 3], size=(40, 4, 4, 2))
    layer = layers.Normalization()
    layer.adapt(x)
    expected = (x - x.mean(axis=(0, 1, 2))) / x.std(axis=(0, 1, 2))
    assert chain((4, 4, 2), layer).predict(x) == pytest.approx(expected, abs=1e-4)

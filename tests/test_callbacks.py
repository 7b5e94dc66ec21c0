"""Callbacks, driven by a scripted validation loss."""

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays
from networks import classifier, stripes
from reference import Twin

from pyconv import callbacks, layers, optimizers


class Script(callbacks.Callback):
    """Replaces a score for the callbacks after it, and notes each epoch's weights and rate."""

    def __init__(self, scores, key):
        super().__init__()
        self.scores, self.key, self.weights, self.rates = scores, key, [], []

    def on_epoch_end(self, epoch, logs=None):
        logs[self.key] = self.scores[len(self.weights)]
        self.weights.append(self.model.get_weights())
        self.rates.append(self.model.optimizer.learning_rate)


def run(callback, scores, key="val_loss"):
    model, script = classifier(layers.BatchNormalization()), Script(scores, key)
    model.compile(optimizers.SGD(0.1))
    options = {"epochs": len(scores), "validation_split": 0.25, "verbose": 0}
    model.fit(*stripes(), callbacks=[script, callback], **options)
    return model, script


def test_hooks_run_in_order_and_count_from_zero():
    calls = []

    class Recorder(callbacks.Callback):
        def on_train_begin(self, logs=None):
            calls.append("begin")

        def on_epoch_begin(self, epoch, logs=None):
            calls.append(f"epoch {epoch}")

        def on_train_batch_end(self, batch, logs=None):
            calls.append(batch)

        def on_epoch_end(self, epoch, logs=None):
            calls.append(sorted(logs))

        def on_train_end(self, logs=None):
            calls.append("end")

    classifier().fit(*stripes(), epochs=2, callbacks=[Recorder()], verbose=0)
    epoch = [0, 1, ["accuracy", "loss"]]
    assert calls == ["begin", "epoch 0", *epoch, "epoch 1", *epoch, "end"]


@pytest.mark.parametrize(
    ("settings", "scores", "epochs", "kept"),
    [
        ({}, [5, 4, 4.5, 1], 3, 1),
        ({"patience": 2}, [5, 6, 3, 4, 3, 1], 5, 2),
        ({"patience": 9}, [5, 3, 4, 6], 4, 1),
        ({"patience": 2, "min_delta": 0.5}, [5, 4, 3.9, 3.8, 1], 4, 1),
        ({"patience": 1, "restore_best_weights": False}, [5, 4, 6, 1], 3, 2),
        ({"patience": 1, "monitor": "val_accuracy"}, [0.5, 0.7, 0.6, 0.9], 3, 1),
        ({"patience": 1, "mode": "max"}, [1, 2, 1, 3], 3, 1),
    ],
)
def test_early_stopping_restores_the_best_weights(settings, scores, epochs, kept):
    key = settings.get("monitor", "val_loss")
    model, script = run(callbacks.EarlyStopping(**settings), scores, key)
    assert len(script.weights) == epochs
    assert_same_arrays(model.get_weights(), script.weights[kept])
    x, _ = stripes()
    assert_close(model(x), Twin(model).predict(x))


def test_a_stopped_model_and_its_callback_can_train_again():
    stopper = callbacks.EarlyStopping(patience=1)
    model, _ = run(stopper, [1, 2, 3])
    script = Script([9, 8, 7], "val_loss")
    model.fit(*stripes(), epochs=3, validation_split=0.25, callbacks=[script, stopper], verbose=0)
    assert len(script.weights) == 3


@pytest.mark.parametrize(
    ("settings", "halvings"),
    [
        ({"patience": 1}, [0, 0, 0, 1, 2, 3, 3, 4]),
        ({"patience": 2}, [0, 0, 0, 0, 1, 1, 1, 1]),
        ({"patience": 1, "cooldown": 2}, [0, 0, 0, 1, 1, 2, 2, 3]),
        ({"patience": 1, "min_lr": 0.025}, [0, 0, 0, 1, 2, 2, 2, 2]),
    ],
)
def test_a_plateau_lowers_the_learning_rate(settings, halvings):
    _, script = run(callbacks.ReduceLROnPlateau(factor=0.5, **settings), [5, 4, 4, 4, 4, 3, 3, 3])
    assert script.rates == pytest.approx(0.1 * 0.5 ** np.array(halvings))


@pytest.mark.parametrize("callback", [callbacks.EarlyStopping, callbacks.ReduceLROnPlateau])
def test_watching_a_score_that_is_not_there(callback):
    with pytest.raises(ValueError, match="val_loss"):
        classifier().fit(*stripes(), epochs=2, callbacks=[callback()], verbose=0)

"""Threads, forks, copies and Ctrl-C."""

import copy
import multiprocessing
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, running_on
from networks import classifier, stripes
from reference import Twin

from pyconv import callbacks, layers

PATIENCE = 60  # Seconds after which a wait is a hang.


@pytest.fixture
def model():
    """Large enough for its steps to be shared among threads."""
    with running_on(threads=2):
        wide = layers.Conv2D(48, 3, padding="same")
        model = classifier(wide, layers.BatchNormalization(), layers.Dropout(0.2))
        model.fit(*stripes(), verbose=0)
        yield model


def test_two_threads_predict_with_one_model(model):
    batches = [stripes(count)[0] for count in (1, 7, 32, 45)] * 25
    expected = [model(x) for x in batches]
    with ThreadPoolExecutor(2) as pool:
        assert_same_arrays(pool.map(model, batches, timeout=PATIENCE), expected)


def test_predicting_does_not_disturb_training_on_another_thread(model):
    x, y = stripes()
    undisturbed = copy.deepcopy(model)
    undisturbed.fit(x, y, epochs=20, verbose=0)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(model.fit, x, y, epochs=20, verbose=0)
        for _ in range(50):
            assert_close(model(x[:5]).sum(axis=1), np.ones(5))
        training.result(PATIENCE)
    assert_same_arrays(model.get_weights(), undisturbed.get_weights())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_trains_like_its_parent(model):
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def train():
        model.fit(*stripes(), verbose=0)
        return model.get_weights()

    child = context.Process(target=lambda: results.put(train()))
    child.start()
    try:
        assert_same_arrays(results.get(timeout=PATIENCE), train())
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize(
    "clone",
    [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["copy", "pickle"],
)
def test_a_copy_is_independent_and_trains_alike(model, clone):
    x, y = stripes()
    other, before = clone(model), model(x)
    other.fit(x, y, verbose=0)
    assert_same_arrays([model(x)], [before])
    assert_close(other(x), Twin(other).predict(x))
    model.fit(x, y, verbose=0)
    assert_same_arrays(other.get_weights(), model.get_weights())


@pytest.mark.parametrize("verbose", [0, 1])
def test_ctrl_c_stops_at_the_next_step_with_a_usable_model(model, verbose):
    class Interrupt(callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            if batch == 2:
                signal.raise_signal(signal.SIGINT)

    x, y = stripes()
    start = model.step
    with pytest.raises(KeyboardInterrupt):
        model.fit(x, y, epochs=5, batch_size=4, callbacks=[Interrupt()], verbose=verbose)
    assert model.step == start + 3
    with ThreadPoolExecutor(1) as pool:
        assert_close(pool.submit(model, x).result(PATIENCE), Twin(model).predict(x))
    assert np.isfinite(model.train_on_batch(x, y))

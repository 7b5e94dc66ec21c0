"""A model's state is right after an overflow, an exception at any line, a fork or an edit."""

import copy
import itertools
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain, running_on
from networks import classifier, stripes

import pyconv
from pyconv import layers, optimizers, proposal
from pyconv.data import Augment

LIBRARY = str(Path(pyconv.__file__).parent)


def interrupted(call, line):
    """Raises KeyboardInterrupt at that line of the library. False if the call has fewer."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(LIBRARY):
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


def everything(model):
    return [*model.get_weights(), *model.state.slots(), model.state.counters]


def is_same(model, other):
    return all(map(np.array_equal, everything(model), everything(other)))


def test_ctrl_c_anywhere_in_a_larger_prediction():
    first, x = chain((4,), layers.Dense(3)), np.random.default_rng(0).random((2000, 64, 4))
    for line in itertools.count():
        model = copy.deepcopy(first)
        model.predict(x[0, :1])
        if not interrupted(lambda model=model: model.predict(x[0]), line):
            break
        assert_same_arrays([model.predict(x[line, :1])], [first.predict(x[line, :1])])
    assert line > 100


@pytest.mark.parametrize("change", ["train_on_batch", "set_weights"])
def test_ctrl_c_anywhere_leaves_the_old_state_or_the_new(change):
    (x, y), old = stripes(6), classifier(layers.BatchNormalization())
    old.train_on_batch(x, y)
    arguments = (x, y) if change == "train_on_batch" else ([2 * w for w in old.get_weights()],)
    new, outcomes = copy.deepcopy(old), set()
    getattr(new, change)(*arguments)
    for line in itertools.count():
        model = copy.deepcopy(old)
        model.loss_and_gradients(x, y), model.predict(x)  # so that plans and packed weights exist
        if not interrupted(lambda model=model: getattr(model, change)(*arguments), line):
            break
        (reached,) = (each for each in (old, new) if is_same(model, each))
        assert_same_arrays([model.predict(x)], [reached.predict(x)])
        outcomes.add(reached is new)
    assert outcomes == {False, True}


@pytest.mark.parametrize("refusal", range(3))
def test_a_small_prediction_after_a_memory_error(monkeypatch, refusal):
    model, (x, _) = classifier(layers.Conv2D(32, 3, padding="same")), stripes(200)
    expected = copy.deepcopy(model).predict(x[1:2])
    model.predict(x[:1])
    calls, allocate = itertools.count(), pyconv.engine.program.allocate

    def refusing(size):
        if next(calls) == refusal:
            raise MemoryError
        return allocate(size)

    monkeypatch.setattr("pyconv.engine.program.allocate", refusing)
    with pytest.raises(MemoryError):
        model.predict(x)
    assert_same_arrays([model.predict(x[1:2])], [expected])


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize(("value", "error"), [(np.nan, ValueError), (1e30, pyconv.DivergenceError)])
def test_a_bad_gradient_in_a_first_wide_dense(threads, value, error):
    x, y = np.random.default_rng(0).random((32, 784), np.float32), np.arange(32) % 10
    bad = x.copy()
    bad[0, 500] = value
    with running_on(threads=threads):
        model = chain((784,), layers.Dense(128, "relu"), layers.Dense(10, "softmax"))
        model.layers[0].weights[0].assign(np.where(np.arange(784)[:, None] == 500, 0, 0.01))
        model.compile(optimizers.Adam(0))
        model.train_on_batch(x, y)
        before = copy.deepcopy(model)
        with pytest.raises(error):
            model.train_on_batch(bad, y)
        assert is_same(model, before)
        assert model.train_on_batch(x, y) == before.train_on_batch(x, y)


def test_a_write_into_a_weight_takes_effect_or_raises():
    model, (x, _) = classifier(), stripes(3)
    model.predict(x)
    kernel = model.layers[0].weights[0]
    with pytest.raises(ValueError, match="read-only"):
        kernel.value[...] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        kernel.value.flags.writeable = True
    with pytest.raises(AttributeError):
        kernel.value = np.zeros(kernel.shape)
    kernel.assign(0)
    assert_close(model.predict(x), np.full((3, 3), 1 / 3))


def test_a_model_follows_the_layers_that_another_thread_trains():
    x, y = stripes()
    model = classifier(layers.Conv2D(32, 3, padding="same", name="wide"))
    features = pyconv.Model(model.input, model.get_layer("wide").output)
    for _ in range(10):
        trainer = threading.Thread(target=lambda: model.fit(x, y, verbose=0))
        trainer.start()
        while trainer.is_alive():
            features.predict(x[:1])
        assert_same_arrays([features.predict(x[:1])], [copy.deepcopy(features).predict(x[:1])])


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("work", ["predict", "train_on_batch"])
def test_a_fork_while_another_thread_works(work):
    model, (x, y), stop = classifier(layers.Conv2D(64, 3)), stripes(256), threading.Event()

    def keep_busy():
        while not stop.wait(1e-4):
            model.predict(x) if work == "predict" else model.train_on_batch(x, y)

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(10):
            stop.wait(0.002)
            if (child := os.fork()) == 0:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os._exit(not np.array_equal(model.predict(x), copy.deepcopy(model).predict(x)))
            assert os.waitpid(child, 0)[1] == 0
    finally:
        stop.set()
        busy.join()


def run_python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    )


def test_more_threads_than_memory_allows_are_an_error():
    done = run_python("""
import resource, numpy as np, pyconv
model, x = pyconv.models.convnet((32, 32, 3), 3), np.ones((8, 32, 32, 3))
right = model.predict(x)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (1500 << 20),) * 2)
pyconv.set_num_threads(1024)
try:
    for _ in range(10_000):  # a program whose other threads were slow goes alone for a while
        model.predict(x)
except MemoryError as error:
    print(error)
pyconv.set_num_threads(2)
print((model.predict(x) == right).all())
""")
    assert "refused to start that many threads" in done.stdout
    assert done.stdout.endswith("True\n")


def test_a_rank_keeps_its_threads_when_openmp_binds_them():
    done = run_python(
        """
import pyconv
from pyconv.training.distributed import divide_processors
divide_processors(lambda mine: [mine, {-1}])  # the host's other rank has processors of its own
print(pyconv.info().threads)
""",
        OMP_PROC_BIND="true",
        OMP_NUM_THREADS=(threads := str(len(os.sched_getaffinity(0)))),
    )
    assert int(done.stdout) == min(16, int(threads))


def planned(epochs):
    data = pyconv.data.Dataset(*stripes())
    plan = proposal.propose(data, epochs=epochs, augment=False)
    return plan.build(seed=0), data, plan.batch_size


def moves(model, train):
    before = model.get_weights()[-1]
    train()
    return np.abs(model.get_weights()[-1] - before).max() > 1e-6


@pytest.mark.parametrize("done", [2, 3])
def test_every_epoch_of_a_further_fit_learns(done, tmp_path):
    model, data, size = planned(epochs=3)
    model.fit(data, epochs=done, batch_size=size, verbose=0)
    model.save(tmp_path / "model.pyconv")
    model = pyconv.load_model(tmp_path / "model.pyconv")
    records = (r for r in model.fit_steps(data, epochs=4, batch_size=size) if r.ends_epoch)
    assert [moves(model, lambda: next(records)) for _ in range(4)] == [True] * 4
    assert model.learning_rate == 0


def test_single_batches_learn_after_a_schedule_has_run_out():
    model, data, size = planned(epochs=1)
    model.fit(data, batch_size=size, verbose=0)
    assert moves(model, lambda: model.train_on_batch(*data.arrays()))


def test_a_file_from_the_released_command_trains_on(tmp_path):
    model, data, size = planned(epochs=3)
    model.fit(data, epochs=2, batch_size=size, verbose=0)
    model.notes["pyconv train"] = {"settings": {"learning_rate": model.schedule.warmup_target}}
    model.optimizer.learning_rate = optimizers.CosineDecay(**vars(model.schedule))
    model.save(tmp_path / "model.pyconv")
    assert type(pyconv.load_model(tmp_path / "model.pyconv").schedule) is optimizers.PlannedDecay


def test_a_spent_schedule_starts_again_for_one_model_alone(tmp_path):
    (x, y), optimizer = stripes(), optimizers.Adam(schedule := optimizers.CosineDecay(0.01, 4))
    model = classifier()
    model.compile(optimizer)
    model.fit(x, y, epochs=2, verbose=0)
    records = model.fit_steps(x, y, epochs=9)
    assert moves(model, lambda: next(records))
    assert optimizer.learning_rate is schedule
    model.save(tmp_path / "model.pyconv")
    assert pyconv.load_model(tmp_path / "model.pyconv").learning_rate == model.learning_rate > 0.009
    optimizer.learning_rate = 0.5
    assert model.learning_rate == 0.5


def test_a_schedule_is_followed_within_the_training_that_it_was_made_for():
    (x, y), schedule = stripes(), optimizers.CosineDecay(0.01, 4)
    whole, halves, batches = classifier(), classifier(), classifier()
    for model in (whole, halves, batches):
        model.compile(optimizers.Adam(schedule))
    whole.fit(x, y, epochs=9, batch_size=48, shuffle=False, verbose=0)
    for epochs in (2, 7):
        halves.fit(x, y, epochs=epochs, batch_size=48, shuffle=False, verbose=0)
    for _ in range(9):
        batches.train_on_batch(x, y)
    assert_same_arrays(halves.get_weights(), whole.get_weights())
    assert_same_arrays(batches.get_weights(), whole.get_weights())


def always_background(shape):
    model = chain(shape, layers.Conv2D(1, 1, activation="sigmoid"))
    model.set_weights([np.zeros((1, 1, 1, 1)), [-1]])
    model.compile(optimizers.SGD(0))
    return model


@pytest.mark.parametrize("augment", [None, Augment(flip=True)])
@pytest.mark.parametrize(("side", "size"), [(None, (1700, 1600)), (16, (50, 37)), (16, (40, 10))])
def test_an_epoch_sees_each_pixel_of_a_large_image_once(side, size, augment):
    masks = np.zeros((2, *size), np.uint8)
    masks[0, :2], masks[1, :, -1] = 1, 1
    history = always_background((side, side, 1)).fit(masks, masks, augment=augment, verbose=0)
    assert history.history["accuracy"] == [pytest.approx(1 - masks.mean(), abs=1e-7)]


@pytest.mark.parametrize("ignored", [None, 255])
def test_balancing_classes_takes_no_copy_of_the_masks(ignored):
    masks = np.zeros((32, 512, 512), np.uint8)
    masks[:, :20], masks[:, -1] = 1, ignored or 0
    model = always_background((None, None, 1))
    model.loss = pyconv.losses.BinaryCrossentropy(ignore_class=ignored)
    options = {"augment": Augment(crop=32), "steps_per_epoch": 1, "verbose": 0}
    tracemalloc.start()
    try:
        model.fit(masks, masks, class_weight="balanced", **options)
        assert tracemalloc.get_traced_memory()[1] < masks.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("loss", ["mse", "categorical_crossentropy"])
def test_tiles_count_each_pixel_once_for_any_targets(loss):
    rng = np.random.default_rng(0)
    x, y = rng.random((3, 37, 21, 1)), rng.dirichlet([1, 1], (3, 37, 21))
    tiled, whole = (chain(shape, layers.Conv2D(2, 1)) for shape in ((16, 16, 1), (37, 21, 1)))
    for model in (tiled, whole):
        model.compile(optimizers.SGD(0), loss)
    expected = whole.evaluate(x, y)
    assert tiled.evaluate(x, y).logs() == pytest.approx(expected.logs(), rel=1e-5)
    assert tiled.fit(x, y, verbose=0).history["loss"] == [pytest.approx(expected.loss, rel=1e-5)]

"""Saving, loading and resuming."""

import errno
import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain
from networks import classifier, stripes
from saved import VERSION_1, assert_same_weights, every_layer, parts, samples, write_parts

import pyconv
from pyconv import layers, losses, optimizers
from pyconv.data import Augment, Recipe
from pyconv.layers import REGISTRY
from pyconv.support.atomic import written_atomically


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pyconv"


def reloaded(model, path):
    model.save(path)
    return pyconv.load_model(path)


def assert_go_on_alike(model, other):
    for each in (model, other):
        each.fit(*stripes(), batch_size=16, verbose=0)
    assert_same_weights(model, other)


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=False, timeout=60).returncode


def test_a_trained_graph_of_many_layers_comes_back(path):
    model = every_layer()
    x, y = samples(model)
    model.fit(x, y, verbose=0)
    loaded = reloaded(model, path)
    assert (type(loaded), repr(loaded.layers)) == (pyconv.Model, repr(model.layers))
    assert_same_arrays(loaded.predict(x), model.predict(x))
    assert loaded.train_on_batch(x, y) == model.train_on_batch(x, y)
    assert_same_weights(loaded, model)


def test_what_a_model_knows_comes_back(path):
    model = classifier(seed=2**63 - 1)
    model.compile(loss=losses.SparseCategoricalCrossentropy(ignore_class=255, from_logits=False))
    model.fit(*stripes(), verbose=0)
    model.fit(*stripes(), validation_data=stripes(), verbose=0)
    model.history.history["val_loss"][1] = np.inf
    model.class_names = ["=1+1", "Bär", "not UTF-8: \udcff"]
    model.recipe = Recipe(size=(8, 8), channels=1, mask_values=(0, "#ff0000"))
    model.notes = {"plan": {"epochs": np.int64(4), "parts": [0.1, None]}}
    loaded = reloaded(model, path)
    for name in ("seed", "step", "class_names", "recipe", "notes", "input_range", "loss"):
        assert getattr(loaded, name) == getattr(model, name), name
    np.testing.assert_equal(loaded.history.history, model.history.history)
    assert np.isnan(loaded.history.history["val_loss"][0])
    assert len(model.trained_keys) == 48
    assert_same_arrays([loaded.trained_keys], [model.trained_keys])
    loaded.add(layers.Dense(2))  # it is still a Sequential
    assert loaded.layers[-1].name == "dense_1"


def test_a_transposed_array_makes_an_exact_round_trip(path):
    kernel = np.arange(12, dtype=np.float32).reshape(4, 3).T
    model = chain((3,), layers.Dense(4, use_bias=False))
    model.set_weights([kernel])
    model.trained_keys = np.arange(10, dtype=np.uint64)[::2]
    loaded = reloaded(model, path)
    assert_same_arrays([*loaded.get_weights(), loaded.trained_keys], [kernel, model.trained_keys])


def test_loading_and_saving_to_the_same_path_changes_nothing(path):
    model = every_layer()
    model.fit(*samples(model), verbose=0)
    loaded, before = reloaded(model, path), path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == before
    assert_same_weights(loaded, model)


def test_two_epochs_and_two_more_in_a_new_process_are_four(path, tmp_path):
    def trained(epochs):
        model = classifier(layers.BatchNormalization(), layers.Dropout(0.3))
        schedule = optimizers.CosineDecay(0.001, 10, warmup_target=0.02, warmup_steps=3)
        model.compile(optimizers.AdamW(schedule))
        options = {"batch_size": 10, "validation_split": 0.25, "verbose": 0}
        model.fit(*stripes(), epochs=epochs, augment=Augment(flip=True, shift=0.1), **options)
        return model

    trained(2).save(path)
    code = """if True:
        import sys, pyconv
        sys.path.append(sys.argv[2])
        from networks import stripes
        model = pyconv.load_model(sys.argv[1])
        model.fit(*stripes(), epochs=2, batch_size=10, validation_split=0.25, verbose=0,
                  augment=pyconv.data.Augment(flip=True, shift=0.1))
        model.save(sys.argv[1])
    """
    assert run_python(code, path, Path(__file__).parent) == 0
    trained(4).save(tmp_path / "four.pyconv")
    assert path.read_bytes() == (tmp_path / "four.pyconv").read_bytes()


@pytest.mark.parametrize(
    "optimizer",
    [
        optimizers.SGD(0.1),
        optimizers.SGD(optimizers.StepDecay(np.float32(0.1), 1, 0.7), momentum=0.9, nesterov=True),
        optimizers.RMSprop(rho=0.8),
        optimizers.RMSprop(momentum=0.5, weight_decay=0.1),
        optimizers.Adam(beta_1=0.7),
        optimizers.Adam(global_clipnorm=0.01),
    ],
    ids=repr,
)
def test_each_optimizer_resumes(path, optimizer):
    model = classifier(layers.BatchNormalization())
    model.compile(optimizer)
    model.fit(*stripes(), verbose=0)
    loaded = reloaded(model, path)
    assert loaded.optimizer == optimizer
    assert_go_on_alike(model, loaded)


@pytest.mark.parametrize(
    "loss",
    [losses.CategoricalCrossentropy(label_smoothing=0.1), losses.Huber(0.1), losses.get("mae")],
    ids=repr,
)
def test_each_loss_resumes(path, loss):
    model = classifier()
    model.compile(loss=loss)
    model.fit(*stripes(), verbose=0)
    loaded = reloaded(model, path)
    assert loaded.loss == loss
    assert_go_on_alike(model, loaded)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model.layers[0], "trainable", False),
        lambda model: setattr(model, "optimizer", optimizers.SGD(momentum=0.5)),
        lambda model: setattr(model.optimizer, "beta_1", 0.5),
        lambda model: model.compile("rmsprop"),
    ],
)
def test_a_change_since_the_last_step_resumes_too(path, change):
    model = classifier()
    model.fit(*stripes(), verbose=0)
    change(model)
    assert_go_on_alike(model, reloaded(model, path))


def test_an_untrained_model_still_adapts_and_learns_its_statistics(path):
    model = classifier(layers.Normalization(), layers.BatchNormalization())
    assert_go_on_alike(model, reloaded(model, path))


def test_a_loaded_model_joins_another_whose_names_it_shares(path):
    base = reloaded(classifier(), path)
    assert chain((10, 10, 1), layers.Conv2D(1, 3), base).layers[1].name == "conv2d_1"


def test_a_frozen_model_is_saved(path):
    model = classifier()
    model.fit(*stripes(), verbose=0)
    model.trainable = False
    assert not reloaded(model, path).trainable


def test_an_own_schedule_is_all_that_is_lost(path):
    asked = []

    def my_rates(step):
        asked.append(step)
        return 0.01 / (1 + step)

    model = classifier(layers.Dropout(0.2))
    model.compile(optimizers.Adam(my_rates))
    model.fit(*stripes(), verbose=0)
    loaded = reloaded(reloaded(model, path), path)
    assert asked == [0, 1]
    for train in (loaded.train_on_batch, loaded.fit):
        with pytest.raises(ValueError, match=r"'my_rates'.*Set model\.optimizer"):
            train(*stripes())
    loaded.optimizer.learning_rate = my_rates
    assert_go_on_alike(model, loaded)


def test_an_own_schedule_that_never_ran_must_be_set_again(path):
    model = classifier()
    model.compile(optimizers.Adam(lambda step: 0.01))
    with pytest.raises(ValueError, match=r"Set model\.optimizer\.learning_rate"):
        reloaded(model, path).fit(*stripes(), verbose=0)


def test_version_1_opens_for_ever(path):
    model = pyconv.load_model(VERSION_1)
    x, y = samples(model)
    assert (model.class_names, model.epoch, model.step) == (["ant", "bee", "wasp"], 2, 6)
    assert (model.recipe.resize, model.notes) == ("crop", {"source": "sines"})
    assert_close(
        model(x[:2]), [[0.3139493, 0.4362777, 0.249773], [0.3270312, 0.4114984, 0.2614704]]
    )
    assert_close([model.train_on_batch(x, y) for _ in range(2)], [1.0903676, 1.0290238])


def test_the_last_rate_in_an_older_file_is_not_gone_on_with(path):
    description, arrays = parts(VERSION_1)
    schedule = {"type": "UnsavedSchedule", "settings": {"name": "my_rates", "rate": 0.005}}
    description["training"]["optimizer"]["settings"]["learning_rate"] = schedule
    model = pyconv.load_model(write_parts(path, description, arrays))
    with pytest.raises(ValueError, match="my_rates"):
        model.fit(*samples(model), verbose=0)


def test_each_moment_of_an_older_file_lands_on_its_own_weight():
    file = VERSION_1.with_name("version-1-branches.pyconv")  # its moments lie in running order
    model, (_, arrays) = pyconv.load_model(file), parts(file)
    assert model.layers != [node.layer for node in model.nodes[1:]]
    trained = [(x, w) for x in model.layers for w in x.weights if x.trainable and w.learned]
    for layer, weight in trained:
        for part, slots in (("first", model.state.first), ("second", model.state.second)):
            kept = arrays[f"{part}_moment/{layer.name}/{weight.name}"]
            np.testing.assert_array_equal(slots[weight], kept.ravel())


def test_what_is_written_is_still_version_1(path):
    """A renamed setting or weight would change the format without a word."""
    pyconv.load_model(VERSION_1).save(path)
    (ours, our_arrays), (kept, kept_arrays) = parts(path), parts(VERSION_1)
    assert ours | {"written_by": ""} == kept | {"written_by": ""}
    np.testing.assert_equal(our_arrays, kept_arrays)


class Mine(layers.ReLU):
    pass


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: model.add(Mine()), "Mine, which is your own code"),
        (lambda model: model.notes.update(a=object()), "notes"),
        (lambda model: model.notes.update(a=np.nan), "notes"),
        (lambda model: model.notes.update(a="x" * 2**24), "limit"),
        (lambda model: model.layers[0].weights[0].assign(np.inf), "infinity"),
    ],
)
def test_what_would_not_open_is_not_saved_over_a_good_file(path, spoil, message):
    model = classifier()
    model.save(path)
    before = path.read_bytes()
    spoil(model)
    with pytest.raises(ValueError, match=message):
        model.save(path)
    assert path.read_bytes() == before


def test_save_and_export_keep_to_their_own_names(path):
    with pytest.raises(ValueError, match="Use export"):
        classifier().save(path.with_suffix(".onnx"))
    with pytest.raises(ValueError, match=r"does not end in \.onnx"):
        classifier().export(path)


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    classifier().save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.pyconv"):
        classifier(seed=1).save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_same_weights(pyconv.load_model(path), classifier())


def test_a_kill_in_mid_write_leaves_the_old_file(path):
    classifier().save(path)
    code = """if True:
        import resource, signal, sys, pyconv
        model = pyconv.load_model(sys.argv[1])
        model.set_weights([weight + 1 for weight in model.get_weights()])
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        model.save(sys.argv[1])
    """
    assert run_python(code, path) == -signal.SIGXFSZ
    assert_same_weights(pyconv.load_model(path), classifier())


def test_permissions_are_normal_and_then_kept(path, tmp_path):
    (ordinary := tmp_path / "ordinary").touch()
    classifier().save(path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    classifier().save(path)
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_link_is_written_through(path, tmp_path):
    (link := tmp_path / "latest.pyconv").symlink_to(path)
    classifier().save(link)
    assert link.is_symlink()
    assert_same_weights(pyconv.load_model(path), classifier())


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with written_atomically(pipe, "w") as stream:
            stream.write("hello")
        assert reader.read() == "hello"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.m\.pyconv"):
        classifier().save(tmp_path / "nowhere" / "m.pyconv")
    with pytest.raises(IsADirectoryError):
        classifier().save(tmp_path)


def test_the_manual_defines_every_type_and_setting():
    manual = (Path(__file__).parents[1] / "docs" / "format.md").read_text(encoding="utf-8")
    description = parts(VERSION_1)[0]
    names = {*description, *description["graph"], *description["training"]}
    schedules = optimizers.CosineDecay, optimizers.StepDecay, optimizers.UnsavedSchedule
    for kind in (
        *REGISTRY.values(),
        *optimizers.BY_NAME.values(),
        *losses.BY_NAME.values(),
        *schedules,
    ):
        names |= {kind.__name__, *(field.name for field in fields(kind))}
    names |= {field.name for field in fields(Recipe)}
    assert {name for name in names - {"trainable"} if f"`{name}`" not in manual} == set()

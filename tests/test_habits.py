"""What people do out of habit: it either works, or says what is wrong."""

import numpy as np
import pytest
from image_files import load_quietly, noise, save
from networks import classifier, stripes
from PIL import Image

import pyconv
from pyconv import layers
from pyconv.data import Augment

X, Y = stripes()
BYTES = (X * 255).astype(np.uint8)


@pytest.mark.parametrize("augment", [None, Augment(shift=0.1)])
def test_grey_images_need_no_channel_axis(augment):
    flat = pyconv.Sequential([layers.Flatten(input_shape=(8, 8)), layers.Dense(3)], seed=0)
    full = pyconv.Sequential([layers.Flatten(input_shape=(8, 8, 1)), layers.Dense(3)], seed=0)
    for model, x in ((flat, X[..., 0]), (full, X)):
        model.fit(x, Y, validation_split=0.25, augment=augment, verbose=0)
    assert flat.predict(X[..., 0]) == pytest.approx(full.predict(X), abs=1e-5)
    assert flat.evaluate(X[..., 0], Y).loss == pytest.approx(full.evaluate(X, Y).loss)


def test_the_optimizer_and_the_loss_can_be_set_by_name():
    assigned, compiled = classifier(), classifier()
    assigned.optimizer, assigned.loss = "sgd", "mse"
    compiled.compile("sgd", "mse")
    assert assigned.fit(X, Y, verbose=0) == compiled.fit(X, Y, verbose=0)


@pytest.mark.parametrize("method", ["fit", "evaluate"])
def test_a_pair_is_to_be_given_apart(method):
    with pytest.raises(TypeError, match="x and y apart"):
        getattr(classifier(), method)((X, Y))


def test_class_names_are_any_sequence():
    model = classifier()
    model.class_names = np.array([3, 5, 7])
    model.fit(X, Y, verbose=0)
    assert model.class_names == ["3", "5", "7"]
    for unordered in ("abc", {"a", "b", "c"}, {"b": 1, "a": 0}):
        with pytest.raises(TypeError, match="class_names"):
            model.class_names = unordered


def test_validation_data_on_another_scale_is_refused():
    with pytest.raises(ValueError, match="training values from 0 to 25"):
        classifier().fit(BYTES, Y, validation_data=(X, Y), verbose=0)


def test_single_batches_teach_the_scale_too():
    model = classifier()
    model.train_on_batch(X, Y)
    with pytest.raises(ValueError, match="Scale them"):
        model.predict(BYTES)


def test_raw_pixels_are_refused_after_training_on_standardised_ones():
    model = classifier()
    model.fit(X * 10 - 2, Y, verbose=0)
    with pytest.raises(ValueError, match="--pixels"):
        model.classify(BYTES[0])


def test_files_follow_the_scale_of_the_latest_training():
    model = classifier()
    model.fit(BYTES, Y, verbose=0)
    model.input_range = None
    model.fit(X, Y, verbose=0)
    assert model.prepare(BYTES[0]) == pytest.approx(BYTES[0] / 255)


def test_a_set_of_another_depth_needs_the_recipe(tmp_path):
    for n, image in enumerate(BYTES[:6, ..., 0]):
        save(tmp_path / f"8/{Y[n]}/{n}.png", image)
        save(tmp_path / f"16/{Y[n]}/{n}.png", image.astype(np.uint16) * 257)
    shallow, deep, model = load_quietly(tmp_path / "8"), load_quietly(tmp_path / "16"), classifier()
    with pytest.raises(ValueError, match="recipe"):
        model.fit(shallow, validation_data=deep, verbose=0)
    model.fit(shallow, verbose=0)
    for use in (model.evaluate, model.predict, model.fit):
        with pytest.raises(ValueError, match=r"uint16.*uint8.*recipe=model\.recipe"):
            use(deep)
    matched = load_quietly(tmp_path / "16", recipe=model.recipe)
    np.testing.assert_equal(model.predict(matched), model.predict(shallow))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "CMYK"])
def test_a_pillow_image_is_read_as_its_file_is(mode, tmp_path):
    exif, kind = Image.Exif(), "jpg" if mode == "CMYK" else "png"
    exif[274] = 6  # on its side
    path = save(tmp_path / f"a.{kind}", Image.fromarray(noise(8, 8, 3)).convert(mode), exif=exif)
    model = classifier()
    with Image.open(path) as image:
        assert model.prepare(image).astype(int) == pytest.approx(model.prepare(path), abs=1)


def test_a_wrapped_model_keeps_what_it_knows():
    base = classifier(activation=None)
    base.class_names = ["a", "b", "c"]
    base.fit(BYTES, Y, verbose=0)
    model = pyconv.Sequential([base, layers.Activation("softmax")])
    assert model.classify(BYTES[0]).label == base.classify(BYTES[0]).label
    assert (model.recipe, model.input_range) == (base.recipe, base.input_range)
    assert pyconv.Sequential([base, layers.Dense(2)]).class_names is None
    model.add(layers.Dense(2))
    assert model.class_names is None


def test_one_hot_rows_of_two_classes_fit_one_sigmoid():
    x, y = stripes(classes=2)
    numbered, one_hot = (classifier(classes=1, activation="sigmoid") for _ in range(2))
    assert numbered.fit(x, y, verbose=0) == one_hot.fit(x, np.eye(2)[y], verbose=0)
    for _ in range(2):  # the second call takes the path for labels that were seen before
        assert numbered.train_on_batch(x, y) == one_hot.train_on_batch(x, np.eye(2)[y])
    with pytest.raises(ValueError, match="adds up to 2"):
        one_hot.fit(x, np.ones((len(x), 2)), verbose=0)

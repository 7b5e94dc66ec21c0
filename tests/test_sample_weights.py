"""Sample weights stay with their samples and pixels, through splits, tiles and augmentation."""

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain, running_on

import pyconv
from pyconv import layers, losses, models
from pyconv.data import Augment, Dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(24, 12, 12, 2)).astype(np.float32)
Y, MASKS = np.arange(24) % 3, RNG.integers(3, size=(24, 12, 12))
WEIGHTS, PIXEL_WEIGHTS = RNG.uniform(0, 3, 24), RNG.uniform(0, 3, MASKS.shape)


def classifier(side=12):
    return chain((side, side, 2), layers.Flatten(), layers.Dense(3, "softmax"))


def segmenter(side=None):
    return chain((side, side, 2), layers.Conv2D(3, 1, activation="softmax"))


def weighted_loss(model, x, y, weights):
    chosen = np.take_along_axis(model.predict(x), y[..., None], -1)[..., 0]
    return -(np.log(chosen).T * weights.T).mean()


def standing(model):
    model.compile(pyconv.optimizers.SGD(0.0))
    return model


def test_a_split_divides_the_weights_too():
    model = standing(classifier())
    logs = model.fit(X, Y, sample_weight=WEIGHTS, validation_split=0.25, batch_size=5, verbose=0)
    for key, part in zip(("loss", "val_loss"), Dataset(X, Y).split(0.25), strict=True):
        assert_close(logs.history[key], [weighted_loss(model, *part.arrays(), WEIGHTS[part.rows])])


@pytest.mark.parametrize("crop", [None, 8])
def test_validation_data_has_weights_of_its_own(crop):
    model, given = standing(classifier(crop or 12)), (X[16:], Y[16:], WEIGHTS[16:])
    logs = model.fit(X[:16], Y[:16], validation_data=given, augment=Augment(crop=crop), verbose=0)
    seen = X[16:, 2:10, 2:10] if crop else X[16:]
    assert_close(logs.history["val_loss"], [weighted_loss(model, seen, *given[1:])])


def test_a_datasets_weights_are_in_the_order_of_its_rows():
    model, rows = classifier(), [7, 2, 20]
    scores = model.evaluate(data := Dataset(X, Y, rows=rows), sample_weight=[1, 0, 5])
    assert_close(scores.loss, weighted_loss(model, X[rows], Y[rows], np.array([1, 0, 5])))
    assert scores.accuracy == model.evaluate(data).accuracy
    assert_close(model.evaluate(data).loss, weighted_loss(model, X[rows], Y[rows], np.ones(3)))


@pytest.mark.parametrize("weights", [WEIGHTS, PIXEL_WEIGHTS], ids=["samples", "pixels"])
@pytest.mark.parametrize("tile", [None, 8])
@pytest.mark.parametrize("augment", [None, Augment(shift=0.0)])
def test_tiles_take_their_weights(weights, tile, augment):
    model, expected = standing(segmenter(tile)), weighted_loss(segmenter(), X, MASKS, weights)
    assert_close(model.evaluate(X, MASKS, sample_weight=weights).loss, expected)
    logs = model.fit(X, MASKS, sample_weight=weights, batch_size=7, augment=augment, verbose=0)
    assert_close(logs.history["loss"], [expected])


def test_pixel_weights_move_with_their_masks():
    by_class, by_pixel = segmenter(), segmenter()
    options = {"augment": Augment(flip=True, degrees=30, crop=9), "batch_size": 5, "verbose": 0}
    by_class.fit(X, MASKS, class_weight={0: 0, 1: 1, 2: 2}, **options)
    by_pixel.fit(X, MASKS, sample_weight=MASKS, **options)
    assert_same_arrays(by_pixel.get_weights(), by_class.get_weights())


@pytest.mark.parametrize("split", ["rows", "images"])
@pytest.mark.parametrize("weights", [WEIGHTS, PIXEL_WEIGHTS], ids=["samples", "pixels"])
def test_any_slicing_finds_the_weights(weights, split):
    with running_on(threads=2), pyconv.engine.forced(split=split):
        model = segmenter()
        expected = weighted_loss(model, X, MASKS, weights)
        assert_close(model.train_on_batch(X, MASKS, weights), expected)


@pytest.mark.parametrize("count", [1, 8])
def test_images_too_large_for_the_cache_find_their_weights(count):
    x, weights = np.tile(X[:count], (1, 15, 15, 1)), np.tile(PIXEL_WEIGHTS[:count], (1, 15, 15))
    masks = np.tile(MASKS[:count], (1, 15, 15))
    for given in WEIGHTS[:count], weights * np.linspace(0, 1, 180)[:, None]:
        expected = weighted_loss(model := segmenter(), x, masks, given)
        assert_close(model.train_on_batch(x, masks, given), expected)


def test_a_remembered_batch_still_takes_weights():
    model = standing(classifier())
    plain = model.train_on_batch(X, Y)
    assert_close(model.train_on_batch(X, Y, np.full(24, 3)), 3 * plain)
    assert model.train_on_batch(X, Y, np.zeros(24, bool)) == 0
    assert model.train_on_batch(X, Y) == plain


@pytest.mark.parametrize("loss", ["mse", "mae", losses.Huber(0.5)], ids=str)
def test_standardised_numbers_are_scored_by_the_loss_that_trains_them(loss):
    model, numbers = models.with_new_head(classifier(), 2, "numbers"), X[:, 0, 0] * [1, 1000] + 50
    model.compile(pyconv.optimizers.SGD(0.0), loss)
    logs = model.fit(X, numbers, sample_weight=WEIGHTS, verbose=0)
    scores = model.evaluate(X, numbers, sample_weight=WEIGHTS)
    assert model.task == "numbers"
    assert_close([scores.loss], logs.history["loss"])
    assert_close(scores.mae, abs(model.predict(X) - numbers).mean(axis=0))


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (WEIGHTS[1:], "24 samples"),
        (2.0, "24 samples"),
        (-WEIGHTS, "at least 0"),
        (0 * WEIGHTS, "Every value"),
        (np.where(Y == 1, np.nan, 1), "Sample 1 of sample_weight holds NaN"),
        (np.ones((24, 3)), "expected one"),
        ({0: 1.0}, "real numbers"),
    ],
)
def test_bad_weights_are_refused(weights, words):
    model = classifier()
    with pytest.raises((ValueError, TypeError), match=words):
        model.fit(X, Y, sample_weight=weights)
    assert model.step == 0


def test_a_repeated_sample_has_one_weight():
    with pytest.raises(ValueError, match="two weights"):
        classifier().fit(Dataset(X, Y, rows=[0, 1, 0]), sample_weight=[1, 2, 3])

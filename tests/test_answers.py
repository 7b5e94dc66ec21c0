"""Crops, tiles, and a model's answers for single files."""

import numpy as np
import pytest
from image_files import noise, save

import pyconv
from pyconv import layers
from pyconv.data import Augment, Dataset
from pyconv.inference import tiling

IMAGES = noise(6, 21, 30, 1)
MASKS = (IMAGES[..., 0] > 127).astype(np.uint8)
LABELS = np.arange(6) % 2


def model_of(shape, *stack):
    return pyconv.Sequential([pyconv.Input(shape), *stack], seed=0)


def segmenter(side):
    """Each answer depends on the 3×3 pixels around it, and the side must be even."""
    start = pyconv.Input((side, side, 1))
    x = layers.Conv2D(2, 3, padding="same")(layers.Normalization()(start))
    nothing = layers.Rescaling(0)(layers.UpSampling2D()(layers.MaxPooling2D()(x)))
    return pyconv.Model(start, layers.Add()([x, nothing]), seed=0)


def classifier(*head, shape=(21, 30, 1)):
    return model_of(shape, layers.Normalization(), layers.Flatten(), *head)


@pytest.mark.parametrize(("side", "tile"), [(1, 8), (8, 8), (9, 8), (100, 16), (37, 3)])
def test_the_cores_of_tiles_cover_an_image_once(side, tile):
    image = noise(side, side + 3, 1)
    rebuilt = np.zeros(image.shape, np.int64)
    for part in tiling.tiles_over(image.shape, (tile, tile)):
        assert part.cut(image).shape == (1, tile, tile, 1)
        rebuilt[part.place] += part.cut(image)[0][part.core]
    np.testing.assert_array_equal(rebuilt, image)


def test_a_fixed_size_trains_on_crops_and_is_scored_as_on_whole_images():
    images, masks = IMAGES[:, :20], MASKS[:, :20]
    small, free = segmenter(8), segmenter(None)
    history = small.fit(images, masks, validation_data=(images, masks), verbose=0).history
    free.set_weights(small.get_weights())
    whole = free.evaluate(images, masks)
    assert history["val_loss"] == pytest.approx([whole.loss], rel=1e-4)
    np.testing.assert_array_equal(small.evaluate(images, masks).counts, whole.counts)
    np.testing.assert_array_equal(small.segment(images[0]), free.predict(images)[0].argmax(-1))


def test_an_awkward_size_is_padded_and_each_pixel_counts_once():
    model = segmenter(None)
    model.fit(IMAGES, MASKS, augment=Augment(crop=8), verbose=0)
    scores = model.evaluate(IMAGES, MASKS)
    assert scores.support.tolist() == np.bincount(MASKS.ravel()).tolist()
    assert scores.accuracy == pytest.approx(np.mean([*map(model.segment, IMAGES)] == MASKS))


def test_a_classifier_of_crops_is_shown_the_centre():
    model = classifier(layers.Dense(2), shape=(9, 10, 1))
    options = {"augment": Augment(crop=(9, 10)), "validation_data": (IMAGES, LABELS), "verbose": 0}
    history = model.fit(IMAGES, LABELS, **options).history
    centres = IMAGES[:, 6:15, 10:20]
    assert history["val_loss"] == pytest.approx([model.evaluate(centres, LABELS).loss])
    np.testing.assert_array_equal(model.prepare(IMAGES[0]), centres[0])


def test_epochs_of_a_set_length_take_the_samples_in_turn():
    short, plain = classifier(layers.Dense(2)), classifier(layers.Dense(2))
    short.fit(IMAGES, LABELS, epochs=3, batch_size=2, steps_per_epoch=4, verbose=0)
    plain.fit(IMAGES, LABELS, epochs=4, batch_size=2, verbose=0)
    np.testing.assert_equal(short.get_weights(), plain.get_weights())


@pytest.mark.parametrize(("units", "activation"), [(1, "sigmoid"), (2, "softmax")])
def test_logits_and_probabilities_classify_alike(units, activation, tmp_path):
    data = Dataset(IMAGES, LABELS, class_names=["cat", "dog"])
    save(tmp_path / "a.png", IMAGES[1, ..., 0])
    answers = []
    for last in (activation, None):
        model = classifier(layers.Dense(units, last))
        model.fit(data, epochs=10, verbose=0)
        answers.append(model.classify(tmp_path / "a.png"))
    assert [answer.label for answer in answers] == ["dog", "dog"]
    assert answers[0].probabilities == pytest.approx(answers[1].probabilities, abs=1e-5)
    assert answers[0].probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_a_file_is_put_on_the_scale_of_training(scale, tmp_path):
    model = classifier(layers.Dense(2))
    model.fit(IMAGES * scale, LABELS, verbose=0)
    save(tmp_path / "a.png", np.repeat(IMAGES[0], 3, axis=2))
    np.testing.assert_allclose(model.prepare(tmp_path / "a.png"), IMAGES[0] * scale, rtol=1e-6)


def test_the_wrong_kind_of_question_is_refused():
    with pytest.raises(ValueError, match="Use segment"):
        segmenter(None).classify(IMAGES[0])
    model = classifier(layers.Dense(1))
    with pytest.raises(ValueError, match="Use classify"):
        model.segment(IMAGES[0])
    model.compile(loss="mse")
    with pytest.raises(ValueError, match="not classes"):
        model.classify(IMAGES[0])


def test_training_on_another_scale_is_refused():
    model = classifier(layers.Dense(2))
    model.fit(IMAGES, LABELS, verbose=0)
    with pytest.raises(ValueError, match=r"from 0 to 1, .* 0 to 255"):
        model.fit(IMAGES / 255, LABELS, verbose=0)


def test_a_bad_label_is_refused_after_good_batches():
    model = classifier(layers.Dense(2))
    for _ in range(2):
        model.train_on_batch(IMAGES, LABELS)
    with pytest.raises(ValueError, match="label 2"):
        model.train_on_batch(IMAGES, LABELS * 2)
    assert model.step == 2

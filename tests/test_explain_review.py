"""`explain.review` agrees with `evaluate` and `classify`, and ranks the mistakes."""

import numpy as np
import pytest

import pyconv
from pyconv import explain, models
from pyconv.data import Dataset, shapes


def trained(data, make=models.convnet):
    model = make(data.image_shape, len(data.class_names), seed=0)
    model.fit(data, epochs=2, verbose=0)
    return model


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_is_scored_as_evaluate_scores_it(classes):
    data = shapes(300, size=16, classes=classes, seed=0).split(0.1)[0]
    model = trained(data)
    found, expected = explain.review(model, data), model.evaluate(data)
    np.testing.assert_array_equal(found.scores.confusion_matrix, expected.confusion_matrix)
    assert list(found.scores) == pytest.approx(list(expected), rel=1e-4)
    worst = found.worst_first()[0]
    answer = model.classify(data.images[data.rows[worst]])
    assert answer.number == found.predicted[worst] != found.true[worst]
    assert answer.probabilities[found.true[worst]] == pytest.approx(found.quality.min(), abs=1e-5)


def test_classes_are_matched_by_name():
    data = shapes(60, size=16, seed=0)
    model = trained(data)
    turned = Dataset(data.images, 2 - data.labels, class_names=data.class_names[::-1])
    np.testing.assert_array_equal(explain.review(model, turned).true, data.labels)
    strange = Dataset(data.images, data.labels, class_names=["a", "b", "c"])
    with pytest.raises(ValueError, match="has the class 'a'"):
        explain.review(model, strange)
    assert len(explain.review(model, strange, labels=False).worst_first()) == 60


def test_masks_are_ranked_by_their_own_iou():
    data = shapes(6, size=20, masks=True, seed=0)
    model = trained(data, models.unet)
    found = explain.review(model, data)
    np.testing.assert_array_equal(found.scores.counts, model.evaluate(data).counts)
    assert found.quality[4] == pytest.approx(
        model.evaluate(data.images[4:5], data.labels[4:5]).mean_iou
    )


def test_a_regression_is_refused():
    model = pyconv.Sequential([pyconv.Input((4, 4, 1)), pyconv.layers.Flatten()])
    model.compile(loss="mse")
    with pytest.raises(ValueError, match="numbers, not classes"):
        explain.review(model, Dataset(np.zeros((2, 4, 4)), np.zeros((2, 16))))


@pytest.mark.parametrize("task", ["tags", "numbers"])
def test_tags_and_numbers_are_ranked_by_their_largest_error(task):
    images, labels = shapes(40, size=16, seed=0).arrays()
    targets = np.stack([labels == 0, labels != 1], 1) * ([1, 1] if task == "tags" else [1, 900])
    data = Dataset(images, targets, class_names=["a", "b"], task=task)
    model = pyconv.models.with_new_head(pyconv.models.convnet((16, 16, 3), 2, seed=0), 2, task)
    model.fit(data, epochs=2, verbose=0)
    turned = Dataset(images, targets[:, ::-1], class_names=["b", "a"], task=task)
    found = explain.review(model, turned)
    errors = np.abs(model.predict(images) - targets) / (1 if task == "tags" else targets.std(0))
    np.testing.assert_allclose(found.errors, errors, atol=1e-4)
    assert found.worst_first()[0] == errors.max(1).argmax()
    assert found.scores.logs() == model.evaluate(data).logs()
    assert len(explain.review(model, data, labels=False).worst_first()) == 40


def test_a_mask_that_is_all_void_has_no_score():
    data = shapes(4, size=16, masks=True, seed=0)
    data.labels[0], data.ignore_class = 255, 255
    found = explain.review(pyconv.models.unet((16, 16, 3), 4, seed=0), data)
    assert (np.isnan(found.quality[0]), found.worst_first()[-1]) == (True, 0)

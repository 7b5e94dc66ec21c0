"""The Results tab shows the library's scores, for any kind of model."""

import numpy as np
import pytest
from PyQt6.QtCore import Qt

import pyconv
from pyconv import layers, models
from pyconv.data import Dataset, shapes
from pyconv_gui.state import train_actions


def pooled(classes, activation="softmax"):
    stack = [layers.Conv2D(4, 3), layers.GlobalAveragePooling2D()]
    head = layers.Dense(classes, activation=activation)
    return pyconv.Sequential([pyconv.Input((9, 13, 3)), *stack, head], seed=0)


def noise(labels, **names):
    images = np.random.default_rng(0).integers(0, 256, (len(labels), 9, 13, 3), np.uint8)
    return Dataset(images, labels, **names)


def test_the_numbers_are_those_of_evaluate(user):
    user.train(10)
    user.tab("Results")
    view, run = user.window.results, user.session.run
    scores = run.model.evaluate(run.config.data.validation)
    counts = scores.confusion_matrix
    assert user.numbers(view.matrix, "count") == counts[counts > 0].tolist()
    assert view.headline.text() == f"{scores.accuracy:.1%} right"
    shown = [float(text) for text in user.class_rows(view.table)["1"]]
    assert shown == pytest.approx(
        [100, scores.precision[1], scores.recall[1], scores.f1[1]], abs=6e-4
    )
    assert view.gallery.count == counts.sum() - counts.trace()


def test_a_cell_opens_its_images_and_one_of_them_opens_in_the_network(user):
    user.train(5)
    user.tab("Results")
    view = user.window.results
    wrong = view.matrix.scores.confusion_matrix * (1 - np.eye(10, dtype=int))
    true, predicted = np.unravel_index(wrong.argmax(), wrong.shape)
    user.open_cell(true, predicted)
    assert view.gallery.count == wrong.max()
    assert set(user.texts(view.gallery, "line 0")) == {f"{true} → {predicted}"}
    user.press(Qt.Key.Key_Right, widget=view.gallery)
    assert view.place == view.places[1]
    assert user.texts(view.evidence.canvas, "title") == ["Image", "Grad-CAM", "Saliency"]
    user.click(view.evidence.inside)
    probe = user.session.request.probe
    assert user.window.network.isVisible()
    assert (probe.class_index, user.session.run.model.classify(probe.image).number) == (
        true,
        predicted,
    )


def test_scores_follow_training_and_rewinding(user):
    user.tab("Results")
    untrained = user.window.results.headline.text()
    user.train(10)
    assert user.window.results.headline.text() != untrained
    train_actions.rewind(user.session, 0)
    user.settle()
    assert user.window.results.headline.text() == untrained


def test_one_sigmoid_has_two_classes(user):
    user.open(lambda: pooled(1, "sigmoid"), noise(np.arange(40) % 2, class_names=["<b>no", "yes"]))
    user.tab("Results")
    view = user.window.results
    assert user.texts(view.matrix, "class") == ["<b>no", "yes"]
    assert sum(user.numbers(view.matrix, "count")) == 8
    assert len(view.evidence.canvas.panels) == 3


def test_a_thousand_classes_show_the_most_confused(user):
    user.open(lambda: pooled(1000), noise(np.arange(2000) % 1000))
    user.tab("Results")
    view = user.window.results
    assert "most confused of 1,000 classes" in user.texts(view.matrix, "foot")[0]
    assert view.table.model().rowCount() == 1000


def test_a_network_for_other_classes_still_answers(user):
    def named():
        model = pooled(3)
        model.class_names = ["ant", "bee", "cat"]
        return model

    user.open(named, shapes(20, size=16, seed=0))
    user.tab("Results")
    view = user.window.results
    assert "has the class 'circle'" in view.problem.toolTip().replace("&#x27;", "'")
    assert (view.gallery.count, len(view.evidence.canvas.panels)) == (4, 3)


def test_masks_show_as_overlays_with_their_iou(user):
    data = shapes(10, size=20, masks=True, seed=0)
    user.open(lambda: models.unet((None, None, 3), 4, width=4, seed=0), data)
    user.tab("Results")
    view, run = user.window.results, user.session.run
    scores = run.model.evaluate(run.config.data.validation)
    assert f"mean IoU {scores.mean_iou:.3f}" in view.headline.text()
    assert user.texts(view.evidence.canvas, "title")[1:] == [
        "True mask",
        "Predicted",
        "Wrong pixels",
    ]
    user.pick(view.evidence.target, "Evidence for “circle”")
    assert "Grad-CAM" in user.texts(view.evidence.canvas, "title")

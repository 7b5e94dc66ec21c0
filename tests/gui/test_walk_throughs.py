"""A lecture and an evening's study, from start to finish, through real clicks and keys."""

import runpy

import numpy as np
from PIL import Image
from PyQt6.QtCore import QEvent, QPointF, Qt
from PyQt6.QtGui import QMouseEvent
from PyQt6.QtWidgets import QApplication

CONTROL = Qt.KeyboardModifier.ControlModifier


def output_of(user):
    """The lab's whole output, as it reads on screen."""
    lab = user.window.lab
    user.press(Qt.Key.Key_End, widget=lab.scrub)
    return np.reshape(user.numbers(lab.canvas, "output"), (lab.playhead.rows, -1)).tolist()


def draw(user, paper, *points):
    first, *rest = (QPointF(x * paper.width(), y * paper.height()) for x, y in points)
    user.click(paper, first)
    held = (Qt.MouseButton.NoButton, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    for place in rest:
        QApplication.sendEvent(paper, QMouseEvent(QEvent.Type.MouseMove, place, place, *held))
    user.settle()


def test_teaching(user, tmp_path):
    window, lab, form = user.window, user.window.lab, user.window.lab.form

    user.tab("Kernel lab")
    results = user.numbers(lab.canvas, "result")
    for _ in range(8):
        user.click(lab.forward)
        results += user.numbers(lab.canvas, "result")
    assert (results[0], results[-1]) == (5, 7)
    assert user.numbers(lab.canvas, "output") == results

    user.type(form.stride, "2")
    assert np.shape(output_of(user)) == (2, 2)
    user.pick(form.padding, "1")
    assert np.shape(output_of(user)) == (3, 3)
    assert "⌊(5 − 3 + 2×1) / 2⌋ + 1 = ⌊2⌋ + 1 = 3" in lab.facts.text()

    user.choose(form.inputs, "Photo, grey")
    user.choose(form.kernels, "Sobel, vertical")
    patch = np.reshape(user.numbers(lab.canvas, "patch"), (3, 3))
    assert user.numbers(lab.canvas, "result") == [[1, 2, 1] @ (patch[:, 2] - patch[:, 0])]

    user.pick(form.lesson, "Max pooling")
    assert output_of(user) == [[40, 14], [71, 20]]
    user.pick(form.operation, "Average pool")
    assert output_of(user) == [[18.25, 6.75], [21.25, 11]]

    user.tab("Network")
    user.choose("Data", "Two shapes")
    rows = list(user.layer_rows().values())
    assert [shape.split("×")[0] for shape, *_ in rows[2:9]] == [
        "58",
        "29",
        "27",
        "13",
        "11",
        "5",
        "3200",
    ]
    assert [field for *_, field in rows[2:8]] == ["3", "4", "8", "10", "18", "22"]
    assert window.layers.total.text() == "912,961 parameters"

    user.train(20)
    healthy = user.session.run.step
    user.type(window.bar.rate, "10")
    user.train()
    assert "diverged" in window.banner.text.text()
    assert user.session.run.step < healthy + 20

    user.click_curve(16)
    assert user.session.frame.step == 16
    assert window.bar.rate.currentText() == "0.001"
    assert np.abs(user.session.frame.activations["dense"].values).max() < 100

    user.click_pixel("max_pooling2d_2", 2, 3)
    assert user.texts(window.network.canvas, "field") == ["22×22"]
    assert (user.session.frame.scan.layer, user.session.playhead.cell) == (
        "max_pooling2d_2",
        (2, 3),
    )

    user.choose("File", "Export animation")
    with Image.open(user.give_file(tmp_path / "window.gif")) as gif:
        assert gif.n_frames == 25
    assert (window.width(), window.height()) == (1280, 720)


def test_studying(user, tmp_path, monkeypatch):
    window, session, form = user.window, user.session, user.window.lab.form

    user.tab("Kernel lab")
    user.paste(form.image, "[[3, 0, 1],\n [2, -1, 4],\n [0, 5, 2]]")
    user.paste(form.kernel, "1\t2\n0\t-1")
    assert output_of(user) == [[4, -2], [-5, 5]]

    user.tab("Network")
    user.select_layer("max_pooling2d_1")
    for _ in range(3):
        user.choose(window.layers.kinds, "Max pooling")
    assert all(part in user.notice for part in ("max_pooling2d_4", "1×1×64", "2×2", "fewer"))
    assert "no fit" in user.layer_rows()["max_pooling2d_4"][0]
    for _ in range(3):
        user.press(Qt.Key.Key_Z, CONTROL)
    assert (user.notice, user.layer_rows()["flatten"][0]) == (None, "1600")

    user.click(window.bar.settings)
    user.type(user.field("Training images"), "200")
    user.type(user.field("Epochs"), "25")
    user.answer("Ok")
    user.train()
    overfitted = session.run.curve
    logs = overfitted.epochs[-1].logs
    assert logs["accuracy"] == 1
    assert logs["val_accuracy"] < 0.93

    user.tab("One batch")
    batch, seen = window.batch, []
    user.click(batch.phases["Backward"])
    while batch.phases["Backward"].isChecked():
        seen.append(set(batch.network.frame.shown))
        user.click(batch.forward)
    names = list(session.frame.outline.nodes)
    assert seen == [set(names[-count:]) for count in range(1, len(names) + 1)]
    before, rate, step, after = (
        user.numbers(batch.canvas, role)[0] for role in ("before", "rate", "step", "result")
    )
    assert before != after
    assert abs(before - rate * step - after) < 2e-6

    user.tab("Network")
    user.select_layer("flatten")
    user.choose(window.layers.kinds, "Dropout")
    user.click(window.bar.reset)
    user.train()
    assert session.earlier[-1] is overfitted
    assert session.run.curve.epochs[-1].logs["loss"] > logs["loss"]
    assert overfitted.name.replace(" ", "&nbsp;") in window.curves.legend.text()

    picker = window.network.picker
    user.click(picker.draw)
    draw(user, picker.pad.paper, (0.27, 0.3), (0.72, 0.28), (0.45, 0.88))
    assert user.texts(window.network.canvas, "best") == ["7"]
    user.click(picker.pad.finish)

    user.tab("Results")
    counts = session.run.model.evaluate(session.run.config.data.validation).confusion_matrix
    mistakes = counts * (1 - np.eye(10, dtype=int))
    true, predicted = divmod(int(mistakes.argmax()), 10)
    user.open_cell(true, predicted)
    assert window.results.gallery.count == mistakes.max()

    user.tab("Network")
    with Image.open(user.export_picture("Network", tmp_path / "network.png")) as picture:
        assert picture.width >= window.network.canvas.width()
    assert "validation" in user.export_picture("Curves", tmp_path / "curves.svg").read_text("utf-8")
    user.choose("File", "Export Python script")
    monkeypatch.chdir(tmp_path)
    repeated = runpy.run_path(str(user.give_file(tmp_path / "train.py")), run_name="__main__")
    np.testing.assert_equal(repeated["model"].get_weights(), session.run.model.get_weights())

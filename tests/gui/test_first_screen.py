import copy
import importlib.util
import re

import numpy as np
import pytest
from PyQt6.QtCore import Qt

from pyconv_gui import command, requirements
from pyconv_gui.drawing.answers import caption_of
from pyconv_gui.state import open_actions
from pyconv_gui.state.training import catalogue


def test_the_demo_opens_training_and_its_three_views_move(launch):
    user = launch()
    open_actions.open_built_in(user.session, catalogue.digits)
    user.settle()
    window = user.window
    assert window.windowTitle() == "Small CNN on digits – pyconv"
    assert (window.width(), window.height()) == (1280, 720)
    for widget in (window.network.canvas, window.sliding.canvas, window.curves.loss.viewport()):
        assert widget.visibleRegion().boundingRect() == widget.rect()
        first = widget.grab().toImage()
        user.wait_until(lambda widget=widget, first=first: widget.grab().toImage() != first)
    assert window.close(), "the untouched demo never asks"


def test_the_default_passes_95_percent(user):
    user.train()
    run = user.session.run
    assert run.curve.epochs[-1].logs["val_accuracy"] > 0.95
    assert user.window.bar.status.text().startswith("epoch 10/10 · validation 9")
    assert user.texts(user.window.network.canvas, "best") == [caption_of(user.session.frame)[-1]]


def test_step_trains_one_batch_and_reset_restores_the_first_weights(user):
    start = copy.deepcopy(user.session.run.model.get_weights())
    for step in (1, 2):
        user.click(user.window.bar.step)
        assert user.session.frame.step == step
    user.press(Qt.Key.Key_R, Qt.KeyboardModifier.ControlModifier)
    assert user.session.frame.step == 0
    np.testing.assert_equal(user.session.run.model.get_weights(), start)
    user.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.session.frame.step == 2


def test_with_no_display_it_says_so_and_trains_in_the_terminal(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(requirements, "has_display", lambda: False)
    assert command.main([]) == 0
    printed = capsys.readouterr().out
    assert "no display" in printed.splitlines()[0]
    assert float(re.search(r"Accuracy ([\d.]+)%", printed)[1]) > 95


@pytest.mark.parametrize(
    ("owner", "name", "absent", "advice"),
    [
        (importlib.util, "find_spec", lambda name: None, "pip install PyQt6 pyqtgraph"),
        (requirements, "missing_packages", lambda: ["libegl1"], "apt-get install libegl1"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, capsys, owner, name, absent, advice):
    monkeypatch.setattr(owner, name, absent)
    assert command.main([]) == 1
    assert advice in capsys.readouterr().err

"""A user who never waits: whatever they do raises no error, and `launch` finds no thread left."""

import random

from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QAbstractButton, QComboBox, QDialogButtonBox, QSlider, QSpinBox

from pyconv_gui.drawing.canvas import Canvas
from pyconv_gui.state import open_actions
from pyconv_gui.state.training import catalogue
from pyconv_gui.state.training.layer_kinds import KINDS

LEFT = Qt.MouseButton.LeftButton
NETWORKS = ("Small CNN", "LeNet-5", "U-Net", "SegNet")  # the rest are large, or need a download


def in_reach(root, *kinds):
    return [w for w in root.findChildren(kinds) if w.isVisible() and w.isEnabled()]


def act(user, rng):
    window = user.window

    def trigger(menu, names):
        menu.aboutToShow.emit()
        rng.choice([a for a in menu.actions() if a.text() in names and a.isEnabled()]).trigger()

    def press_a_button():
        # Those that open a menu wait for it to close, and the Data tab's lead to files.
        roots = (window.bar, window.tabs.widget(0), window.tabs.widget(1), window.batch)
        buttons = [b for root in roots for b in in_reach(root, QAbstractButton)]
        QTest.mouseClick(rng.choice([b for b in buttons if not getattr(b, "menu", list)()]), LEFT)

    def click_a_picture():
        plots = [plot.viewport() for plot in (window.curves.loss,) if plot.isVisible()]
        if pictures := in_reach(window.tabs, Canvas) + plots:
            picture = rng.choice(pictures)
            place = QPoint(rng.randrange(picture.width()), rng.randrange(picture.height()))
            QTest.mouseMove(picture, place)
            QTest.mouseClick(picture, LEFT, pos=place)

    def turn_a_control():
        roots = (window.bar, window.tabs.widget(0), window.tabs.widget(1), window.batch)
        found = [w for root in roots for w in in_reach(root, QSlider, QSpinBox, QComboBox)]
        control = rng.choice(found)
        key = rng.choice([Qt.Key.Key_Up, Qt.Key.Key_Down])
        for _ in range(rng.randint(1, 4)):
            QTest.keyClick(control, key)

    def pick_a_layer():
        table = window.layers.table
        if count := table.topLevelItemCount():
            table.setCurrentItem(table.topLevelItem(rng.randrange(count)))

    def add_a_layer():
        if window.layers.add.isEnabled():
            trigger(window.layers.kinds, [title for title, _ in KINDS.values()])

    if user.dialog:
        box = user.dialog.findChild(QDialogButtonBox)
        kinds = QDialogButtonBox.StandardButton
        answers = [box.button(kind) for kind in (kinds.Ok, kinds.Discard, kinds.Cancel)]
        QTest.mouseClick(rng.choice([button for button in answers if button]), LEFT)
        return
    actions = {
        press_a_button: 8,
        click_a_picture: 6,
        turn_a_control: 3,
        pick_a_layer: 3,
        add_a_layer: 2,
        lambda: window.tabs.setCurrentIndex(rng.choice([0, rng.randrange(window.tabs.count())])): 3,
        lambda: trigger(window.menus["Data"], catalogue.BUILT_IN): 1,
        lambda: trigger(window.menus["Network"], NETWORKS): 1,
        lambda: trigger(window.menus["View"], ("Light", "Dark")): 0.3,
        lambda: window.resize(rng.randint(960, 1500), rng.randint(540, 900)): 1,
    }
    rng.choices(list(actions), list(actions.values()))[0]()


def test_200_random_actions_then_closing_mid_run(user):
    rng = random.Random(0)
    for _ in range(200):
        act(user, rng)
        QTest.qWait(rng.choice([0, 3, 20]))
    while user.dialog:
        user.dialog.reject()
    user.session.untouched = True
    open_actions.open_data(user.session, "Loading", lambda job: catalogue.digits(), play=True)
    user.wait_until(
        lambda: (
            user.session.run.playing
            and user.session.run.step
            and not user.session.jobs.running("run")
        )
    )
    user.window.discard_and_close()
    assert not user.window.isVisible()
    assert not user.session.bugs

"""Small data sets of each task, and the steps that the tests of them share."""

import runpy

import numpy as np
from data_sets import Folder
from image_files import save
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QLabel

VOID = 255


def measured(root, count=40):
    """Discs, with a table that has a class, two tags and two numbers for each."""
    folder = Folder(root)
    rows = ["file,side,left,top,area,row,site"]
    for number in range(count):
        ys, xs = np.nonzero(folder.photo(f"img/{number}.png"))
        left, top = int(xs.mean() < 12), int(ys.mean() < 12)
        side = "west" if left else "east"
        cells = (side, left, top, len(ys) + 300, f"{ys.mean():.2f}", f"s{number % 8}")
        rows.append(",".join(map(str, (f"img/{number}.png", *cells))))
    folder.text("labels.csv", *rows)
    return root


def scenes(root, count=10):
    """Masks of the values 0, 1 and 2, whose top quarter is void."""
    folder = Folder(root)
    for number in range(count):
        mask = folder.photo(f"images/{number}.png") * np.uint8(1 + number % 2)
        mask[:6] = VOID
        save(root / f"masks/{number}.png", mask)
    return root


def read_as(user, **texts):
    """Fill in the open form. A keyword is a field's name, with _ for each space."""
    for name, text in texts.items():
        field = user.field(name.replace("_", " "))
        (user.pick if hasattr(field, "findText") and not field.isEditable() else user.type)(
            field, text
        )
    user.answer("Ok")


def reply(user, words):
    """Answer the open question with the choice that has these words."""
    user.click(user.field(words))
    user.answer("Ok")


def open_as(user, path, **texts):
    """Drop data that raises a question, and answer it in the form."""
    user.drop(path)
    reply(user, "Something else…")
    read_as(user, **texts)


def dialog_text(user):
    return " ".join(each.text() for each in user.dialog.findChildren(QLabel) if each.isVisible())


def saved(user, path):
    user.press(Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)
    return user.give_file(path)


def check_script(user, path):
    """The exported script ends with the run's weights."""
    user.choose("File", "Export Python script")
    repeated = runpy.run_path(str(user.give_file(path)))["model"]
    np.testing.assert_equal(repeated.get_weights(), user.session.run.model.get_weights())

"""One data set, laid out at random: each layout gives its samples, or a question that does."""

import random
import shutil

import pytest
from data_sets import Folder, answers

CLASSES = [
    ("cat", "dog"),
    ("0", "1", "2"),
    ("Tüll", "Seide", "Wolle"),
    ("no mask", "mask"),
    ("bus", "train", "tram"),
    ("valve", "test_tube", "flask"),
    ("Grade A", "Grade B"),
]
SPLITS = [
    {"": "train"},
    {"": "train"},
    {"train": "train", "val": "validation"},
    {"Training": "train", "Testing": "test"},
    {"train_set": "train", "valid_set": "validation", "test_set": "test"},
    {"leafTrain": "train", "leafTest": "test"},
    {"1. train": "train", "2. validation": "validation"},
]
WRAPPERS = ["", "", "data/", "archive (1)/My Set/", "v2/v2/", "labelled/", "masks project/"]
IMAGE_FOLDERS = ["images", "JPEGImages", "raw", "Fotos", "input", "X", "rgb", "frames"]
MASK_FOLDERS = ["masks", "gt", "Labels", "truth/png", "Y", "drawn", "Konturen", "targets"]
STEMS = ["{n}", "{n:04}", "IMG_{n}", "scan ({n})", "a{n}b", "{n}-2021-03-04", "{h}", "é {n}"]
ENDINGS = [".png", ".jpg", ".JPG", ".tif", ".bmp"]


class Plan:
    """The random choices that every kind of layout makes."""

    def __init__(self, folder, seed):
        self.folder, self.pick = folder, random.Random(seed).choice
        self.top, self.splits = self.pick(WRAPPERS), self.pick(SPLITS)
        self.classes, self.ending = self.pick(CLASSES), self.pick(ENDINGS)
        self._stem = self.pick(STEMS)

    def samples(self, *, restart):
        """Each sample's split folder, part, class and stem. Numbers may restart in each folder."""
        number = 0
        for split, part in self.splits.items():
            for label in self.classes:
                for own in range(1, 5 if part == "train" else 3):
                    number += 1
                    code = self.folder.random.bytes(6).hex()
                    yield (
                        split,
                        part,
                        label,
                        self._stem.format(n=own if restart else number, h=code),
                    )

    def path(self, form, **names):
        return self.top + "/".join(filter(None, form.format(**names).split("/")))


def class_folders(plan):
    form = plan.pick(["{s}/{c}/{n}", "{s}/{s}/{c}/{n}", "{s}/{c}/images/{n}", "img/{s}/{c}/{n}"])
    for s, part, c, n in plan.samples(restart=plan.pick([True, False])):
        plan.folder.photo(plan.path(form, s=s, c=c, n=n + plan.ending), c, part)


def class_names(plan):
    plan.classes = plan.pick([CLASSES[0], CLASSES[2], CLASSES[6]])
    form = plan.pick(["{s}/{c}_{n}", "{s}/{c}.{n}", "pictures/{s}/{n}-{c}", "{s}/{c} ({n})"])
    for n, (s, part, c, _) in enumerate(plan.samples(restart=False)):
        plan.folder.photo(plan.path(form, s=s, c=c, n=n) + plan.ending, c, part)


def table(plan):
    form = plan.pick(["{s}/{n}", "img/{s}/{n}", "{s}/batch{b}/{n}"])
    by_split, one_hot = plan.pick([True, False]), plan.pick([True, False, False])
    cell, mark = plan.pick(["path", "name", "stem"]), plan.pick(",;\t")
    labels = list(plan.classes) if one_hot else [plan.pick(["label", "Class", "kind"])]
    has_splits = len(plan.splits) > 1 and not by_split
    title = [plan.pick(["file", "image_id", "Bild"]), *labels, *["split"] * has_splits]
    tables = {}
    for s, part, c, n in plan.samples(restart=False):
        path = plan.path(form, s=s, b=plan.pick("12"), n=n + plan.ending)
        plan.folder.photo(path, c, part)
        name = {"path": path.removeprefix(plan.top), "name": n + plan.ending, "stem": n}[cell]
        values = [str(int(c == own)) for own in labels] if one_hot else [c]
        rows = tables.setdefault(s if s and by_split else "metadata", [title])
        rows.append([name, *values, *[part] * has_splits])
    for name, rows in tables.items():
        plan.folder.text(f"{plan.top}{name}.csv", *map(mark.join, rows))


def masks(plan):
    form = plan.pick(["{s}/{k}/{n}", "{k}/{s}/{n}", "{s}/{k}/{c}/{n}", "{s}/{n}"])
    kinds = plan.pick(IMAGE_FOLDERS), plan.pick(MASK_FOLDERS)
    affixes = ["{}_mask", "{}-seg", "gt_{}", "{}_Umriss", "m{}"] + ["{}"] * 5 * ("{k}" in form)
    affix = plan.pick(affixes)
    for s, part, c, n in plan.samples(restart="{c}" in form):
        image = plan.path(form, s=s, c=c, k=kinds[0], n=n + plan.ending)
        mask = plan.path(form, s=s, c=c, k=kinds[1], n=affix.format(n) + ".png")
        plan.folder.pair(image, mask, part)


def clutter(plan):
    root = plan.folder.root / plan.top
    if plan.pick([True, False, False]) and plan.top:
        shutil.copytree(root, copy := plan.folder.root.with_name("copy"))
        shutil.move(copy, plan.pick([root / root.name, root.with_name(f"{root.name} copy")]))
    for name in ("README.txt", "__MACOSX/._1.png", "docs/paper.pdf", "LICENSE"):
        if plan.pick([True, False]):
            plan.folder.text(plan.top + name, "A set of pictures, to learn from")


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("layout", [class_folders, class_names, table, masks])
def test_each_layout_gives_the_same_samples_or_a_question(tmp_path, layout, seed):
    plan = Plan(folder := Folder(tmp_path / "set", seed), f"{layout.__name__} {seed}")
    layout(plan)
    clutter(plan)
    assert folder.wanted in answers(folder.root)

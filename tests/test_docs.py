"""The manual's code runs and gives the values in its comments, and its links lead somewhere."""

import ast
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from compare import running_on

import pyconv
from pyconv.layers import REGISTRY

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# The other pages' code needs the reader's own files, or a download.
RUNNABLE = ["README", "docs/architecture", "docs/how-a-cnn-works", "docs/keras", "docs/library"]
RUNNABLE += ["docs/scores"]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return FENCED.sub("", read(page))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_code_runs(page, tmp_path, monkeypatch):
    """An expression with a comment, as in `1 + 1  # 2`, must have that value."""
    monkeypatch.chdir(tmp_path)
    blocks = [code for kind, code in FENCED.findall(read(f"{page}.md")) if kind == "python"]
    source, names = "".join(blocks), {"__name__": "__main__"}
    assert blocks
    with running_on(threads=pyconv.info().threads):
        for statement in ast.parse(source).body:
            code = ast.get_source_segment(source, statement)
            _, _, comment = source.splitlines()[statement.end_lineno - 1].partition("  # ")
            if isinstance(statement, ast.Expr) and comment:
                np.testing.assert_equal(eval(code, names), ast.literal_eval(comment), code)
            else:
                exec(ast.unparse(statement), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        parts = urlsplit(link)
        target = page.parent / unquote(parts.path) if parts.path else page
        if not parts.scheme and not (
            target.exists() and (not parts.fragment or parts.fragment in anchors(target))
        ):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", read("README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`((?:csrc|gui|pyconv|tests)/[\w./]*)`", prose("docs/architecture.md"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_reference_names_every_layer():
    assert set(REGISTRY) <= set(re.findall(r"`(\w+)", read("docs/library.md")))


def test_each_difference_from_keras_names_its_tests():
    tests = "".join(map(read, ROOT.glob("tests/test_*.py")))
    differences, _ = read("docs/keras.md").split("## What to write instead")
    rows = re.findall(r"^\| (?!Keras \|).*", differences, re.MULTILINE)
    assert rows
    for row in rows:
        names = re.findall(r"\btest_\w+", row)
        assert names, row
        assert [name for name in names if f"def {name}(" not in tests] == []

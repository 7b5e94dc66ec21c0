"""The line of arithmetic under a window."""

from typing import NamedTuple

import numpy as np
from PyQt6.QtCore import QRectF

from pyconv import explain

from ..state.inspection.scene import Scene
from .numbers import number
from .sketch import SMALL, Sketch

_ACTIVATIONS = {
    "relu": "ReLU",
    "relu6": "ReLU6",
    "clipped_relu": "clipped ReLU",
    "leaky_relu": "leaky ReLU",
    "elu": "ELU",
    "gelu": "GELU",
    "silu": "SiLU",
    "hard_silu": "hard SiLU",
    "hard_sigmoid": "hard sigmoid",
}
_MAX_PRODUCTS = 9


class Term(NamedTuple):
    """A number over its caption, or a bare operator. Terms with the role "term" add up."""

    text: str
    caption: str = ""
    role: str = ""


def terms_of(scene: Scene, window: explain.Window, featured: list[int]) -> list[Term]:
    """From the window's parts to the output's value."""
    if window.operation == "sum":
        terms, caption = [*_addends(scene, window, featured), Term("=")], "sum"
    elif window.operation == "max":
        largest = number(float(window.channel_sums[0]))
        terms, caption = [Term(largest, f"largest of {window.inside.sum()}", "term"), Term("→")], ""
    elif window.operation == "average":
        total = Term(number(float(window.patch.sum())), "sum of the window", "dividend")
        count = Term(str(window.inside.sum()), "cells", "divisor")
        terms, caption = [total, Term("÷"), count, Term("=")], ""
    elif scene.flattens:
        terms, caption = _flattening(scene, window), ""
    elif window.activation == "linear":
        terms, caption = [Term(number(window.total), "copied", "term"), Term("→")], ""
    else:
        terms, caption = [], "input"
    if window.activation != "linear":
        terms.append(Term(number(window.total), caption, "total"))
        if window.softmax:
            own, everyone = map(number, window.softmax)
            share = [Term(own, "exp(sum − max)"), Term("÷"), Term(everyone, "all classes")]
            terms += [Term("→"), *share, Term("=")]
        else:
            name = _ACTIVATIONS.get(window.activation, window.activation)
            terms.append(Term(f"→ {name} →"))
    name = "softmax" if window.softmax else "output"
    return [*terms, Term(number(window.result), name, "result")]


def draw_terms(sketch: Sketch, room: QRectF, terms: list[Term], size: float) -> None:
    """Terms in a line, at `size` if they fit."""
    em = sketch.em
    steady = sketch.width("−0.000") if any("." in term.text for term in terms) else 0

    def widths(scale: float) -> list[float]:
        return [
            max(
                scale * max(sketch.width(term.text, bold=True), steady if term.caption else 0),
                sketch.width(term.caption, SMALL),
            )
            + 0.45 * em * scale
            for term in terms
        ]

    while sum(widths(size)) > room.width() and size > 0.7:
        size -= 0.1
    squeeze = min(1, room.width() / sum(widths(size)))
    left = room.center().x() - sum(widths(size)) * squeeze / 2
    for term, width in zip(terms, widths(size), strict=True):
        slot = QRectF(left, room.top(), width * squeeze, room.height() - 1.1 * em)
        result = term.role == "result"
        quiet = not (term.role or term.caption)
        colour = sketch.theme.marker if result else sketch.theme.muted if quiet else None
        sketch.text(slot, term.text, colour=colour, size=size, bold=result, role=term.role)
        if term.caption:
            sketch.note(QRectF(left, slot.bottom(), slot.width(), 1.1 * em), term.caption)
        left = slot.right()


def _addends(scene: Scene, window: explain.Window, featured: list[int]) -> list[Term]:
    sums, count = window.channel_sums, len(window.channels)
    plain = window.bias == 0 and window.activation == "linear"
    if count == 1 and plain and 1 < window.products.size <= _MAX_PRODUCTS:
        products = window.products[window.inside] if scene.scan.transposed else window.products
        addends = [Term(number(value), role="term") for value in products.ravel().tolist() or [0]]
    elif count == 1:
        addends = [Term(number(float(sums[0])), "products", "term")]
    else:
        addends = [
            Term(number(float(sums[each])), scene.channel_name(window.channels[each]), "term")
            for each in featured
        ]
    if others := count - len(featured):
        with np.errstate(all="ignore"):
            rest = float(np.delete(sums, featured).sum())
        addends.append(Term(number(rest), f"{others:,} other{'s' * (others > 1)}", "term"))
    if not plain:
        addends.append(Term(number(window.bias), "bias", "term"))
    return [part for addend in addends for part in (Term("+"), addend)][1:]


def _flattening(scene: Scene, window: explain.Window) -> list[Term]:
    _, width, depth = scene.scan.x.shape
    row, column, channel = window.rows[0], window.columns[0], window.channels[0]
    return [
        *(Term("("), Term(str(row), "row"), Term(f"× {width} +"), Term(str(column), "column")),
        *(Term(f") × {depth} +"), Term(str(channel), "map"), Term("=")),
        Term(str((row * width + column) * depth + channel), "place"),
        Term("holds"),
    ]

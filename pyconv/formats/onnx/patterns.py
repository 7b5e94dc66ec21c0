"""A small language for the runs of nodes that exporters write in place of one layer."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from .node import Constant, OnnxNode, Source
from .views import View

# The named parts of a match; its unary "nodes", innermost first; and the "rank" of its numbers.
Found = dict[str, Any]
Pattern = Callable[[Source, Found], Iterator[Found]]  # gives each way in which a value matches

_ROUNDING = 2.0**-23


def is_rounded(value: float, exact: float) -> bool:
    """Whether a number is the exact one, as nearly as float32 can hold it."""
    return math.isclose(value, exact, rel_tol=_ROUNDING)


def image(source: Source, found: Found) -> Iterator[Found]:
    """The input of the run, as "x". It is the same value wherever it occurs."""
    x = source.value
    if isinstance(x, View) and x.pending is None and found.get("x", x) is x:
        yield {**found, "x": x}


def number(wanted: float | str) -> Pattern:
    """A constant of one value: this one, or any under this name."""

    def matches(source: Source, found: Found) -> Iterator[Found]:
        constant = source.value
        if isinstance(constant, Constant) and constant.array.size == 1 and not constant.varies:
            value = float(constant.array.item())
            found = {**found, "rank": max(found["rank"], constant.array.ndim)}
            if isinstance(wanted, str):
                yield {**found, wanted: value}
            elif is_rounded(value, wanted):
                yield found

    return matches


def either(*patterns: Pattern) -> Pattern:
    """Any of these."""
    return lambda source, found: (way for pattern in patterns for way in pattern(source, found))


def unary(
    operator: str, operand: Pattern, where: Callable[[OnnxNode, Found], bool] | None = None
) -> Pattern:
    """A node of one operand. `where` checks its attributes, and any further inputs."""

    def matches(source: Source, found: Found) -> Iterator[Found]:
        node = source.node
        if node and node.operator == operator and node.sources:
            for way in operand(node.sources[0], found):
                if (where(node, way) if where else len(node.sources) == 1) and not node.unread:
                    yield {**way, "nodes": [*way["nodes"], node]}

    return matches


def binary(operator: str, left: Pattern, right: Pattern) -> Pattern:
    """A node of two operands. Those of Add and Mul may come in either order."""
    orders = [(left, right), (right, left)] if operator in ("Add", "Mul") else [(left, right)]

    def matches(source: Source, found: Found) -> Iterator[Found]:
        node = source.node
        if node and node.operator == operator and len(node.sources) == 2 and not node.unread:
            for first, second in orders:
                for way in first(node.sources[0], found):
                    yield from second(node.sources[1], way)

    return matches


def plus(operand: Pattern, term: float | str) -> Pattern:
    """A sum with a number."""
    return binary("Add", operand, number(term))


def times(operand: Pattern, factor: float) -> Pattern:
    """A product with a number, or a quotient by its inverse."""
    return either(
        binary("Mul", operand, number(factor)), binary("Div", operand, number(1 / factor))
    )


def product(a: Pattern, b: Pattern, factor: float) -> Pattern:
    """a · b · factor, in any order."""
    return either(
        times(binary("Mul", a, b), factor),
        binary("Mul", times(a, factor), b),
        binary("Mul", a, times(b, factor)),
    )


def match(pattern: Pattern, node: OnnxNode) -> Found | None:
    """The parts of the run that ends in this node. No number in it may add axes to x."""
    ways = pattern(Source(None, node), {"nodes": [], "rank": 0})
    return next((way for way in ways if way["rank"] <= len(way["x"].axes)), None)

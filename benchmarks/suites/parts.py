"""Race each layer's forward and backward pass, each loss and each optimizer against PyTorch."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..harness.options import Options
from ..harness.results import Result, Row
from ..harness.timing import median_ms
from .part_table import LAYERS, LOSSES, OPTIMIZERS, SIZES

Shape = tuple[int, int, int, int]


def parts(options: Options) -> Iterator[Result]:
    """Time every part at every size, in one process for each contender and size."""
    launchers, rows = options.contenders("train", among=["torch"]), []
    for size, shape in SIZES.items():
        times = {each.name: each.run(_time_parts, each.engine, shape) for each in launchers}
        rows += [
            Row.compared(f"{part}, {size}", {name: ms[part] for name, ms in times.items()})
            for part in times["pyconv"]
        ]
    yield Result("parts", "Each part, forward and backward, ms", rows)


def _time_parts(engine: str, shape: Shape) -> dict[str, float]:
    return dict((_ours if engine == "pyconv" else _theirs)(shape))


def _ours(shape: Shape) -> Iterator[tuple[str, float]]:
    """A part's share of `profile`, unfused, with all of the step's waiting and calling on top."""
    import pyconv
    from pyconv import layers
    from pyconv.engine import forced

    def model_of(build: Callable[[Any], Any], dims: tuple[int, ...] = shape[1:]) -> Any:
        x = pyconv.Input(dims)
        # A layer that trains comes first, so that the part has to pass a gradient back.
        return pyconv.Model(x, build(layers.Dense(dims[-1], name="first")(x)), seed=0)

    def spent(model: Any, counts: Callable[[Any], bool]) -> float:
        with forced(fusion=False):
            rows = model.profile(shape[0], verbose=0)
        return float(1e3 * sum(row.seconds for row in rows if counts(row) or row.step == "waiting"))

    for name, part in LAYERS.items():
        model = model_of(partial(part.ours, layers))
        model.compile(loss="mse")
        yield name, spent(model, lambda row: row.step not in ("input", "first", "loss", "adam"))
    for name in LOSSES:
        model = model_of(lambda x: x)
        model.compile(loss=name)
        yield name, spent(model, lambda row: row.step == "loss")
    for name, (settings, _) in OPTIMIZERS.items():
        x = pyconv.Input((math.prod(shape[1:]),))
        model = pyconv.Model(x, layers.Dense(shape[0], use_bias=False)(x), seed=0)
        model.compile(getattr(pyconv.optimizers, name)(**settings), "mse")
        yield name, spent(model, lambda row: row.phase == "update")


def _theirs(shape: Shape) -> Iterator[tuple[str, float]]:
    import torch

    torch.set_flush_denormal(True)
    rows = torch.randn(math.prod(shape[:3]), shape[3], requires_grad=True)
    x = rows.detach().view(shape).permute(0, 3, 1, 2).requires_grad_()

    def both_ways(forward: Any, wanted: list[Any], dy: Any) -> None:
        torch.autograd.grad(forward(wanted[0]), wanted, dy)

    for name, part in LAYERS.items():
        layer: Any = part.theirs(torch.nn, shape[3])
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.to(memory_format=torch.channels_last)
        dy = torch.randn_like(layer(x))
        wanted = [x, *getattr(layer, "parameters", list)()]
        yield name, median_ms(partial(both_ways, layer, wanted, dy))
    target = torch.full(rows.shape, 1 / shape[3])
    for name, loss in LOSSES.items():
        forward = partial(lambda loss, x: loss(torch.nn.functional, x, target), loss)
        yield name, median_ms(partial(both_ways, forward, [rows], None))
    rows.grad = torch.randn_like(rows)
    for name, (_, settings) in OPTIMIZERS.items():
        yield name, median_ms(getattr(torch.optim, name)([rows], 1e-3, **settings).step)

"""One training step, taken slowly on a copy of the model, with every number kept."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyconv import Model, layers, losses

from ..jobs import BackgroundJob
from ..training.run import TrainingRun
from ..training.snapshots import copy_of
from .frame import Floats, Frame, FrameRequest, Inspector, Mode
from .probe import Probe

FORWARD, LOSS, BACKWARD, UPDATE = PHASES = ("Forward", "Loss", "Backward", "Update")
_BLOCK = 3  # rows and columns shown of a dense layer's weights


class Update(NamedTuple):
    """A block of one layer's weights, around the one with the largest gradient."""

    place: tuple[int, ...]  # of that weight, in the layer's first array
    cell: tuple[int, int]  # its place in the block
    before: Floats
    gradient: Floats
    after: Floats


class TracePoint(NamedTuple):
    """One stop on the way through a batch."""

    phase: str
    layer: str


@dataclass(frozen=True, eq=False)
class StepTrace:
    """A batch, the maps of its hardest image on the way there and back, and the update."""

    images: NDArray[Any]
    forward: Frame
    backward: Frame
    image_loss: float
    loss: float
    loss_after: float
    learning_rate: float
    updates: dict[str, Update]

    @property
    def stages(self) -> list[TracePoint]:
        """Every layer forward, the loss, every layer backward, and each layer's update."""
        names = list(self.forward.outline.nodes)
        return [
            *(TracePoint(FORWARD, name) for name in names),
            TracePoint(LOSS, names[-1]),
            *(TracePoint(BACKWARD, name) for name in reversed(names)),
            *(TracePoint(UPDATE, name) for name in self.updates),
        ]

    def frame_at(self, stage: TracePoint) -> Frame:
        """The frame that shows only what has been computed by then."""
        names = list(self.forward.outline.nodes)
        place = names.index(stage.layer)
        frame = self.forward if stage.phase in (FORWARD, LOSS) else self.backward
        reached = {FORWARD: names[: place + 1], BACKWARD: names[place:]}.get(stage.phase, names)
        return replace(frame, shown={name: frame.shown[name] for name in reached})


def trace_step(
    model: Model, run: TrainingRun, rate: float, draw: int, job: BackgroundJob
) -> StepTrace:
    """Train `model`, which must be a copy, on the `draw`th random batch of the run's data."""
    if run.training_error:
        raise ValueError(run.training_error)
    data = run.config.settings.training_set(run.config.data)
    size = min(run.config.settings.batch_size, len(data))
    rows = np.random.default_rng(draw).choice(data.rows, size, replace=False)
    if data.ignore_class is not None:  # which `fit` takes from the set, and arrays do not carry
        lone = model.output.dims[-1] == 1
        usual = losses.BinaryCrossentropy() if lone else losses.SparseCategoricalCrossentropy()
        model.loss = replace(model.loss or usual, ignore_class=data.ignore_class)
    inspector = Inspector()
    probes = [Probe(data.images[row], "", np.asarray(data.labels[row])) for row in rows]
    probes = [probe.fitted(model) for probe in probes]
    x = np.stack([probe.image for probe in probes])
    y = np.stack([np.asarray(probe.target(model, data.class_names)) for probe in probes])
    # The image that the network gets most wrong has the most to show, so it goes first.
    each: list[float] = []
    for place in range(size):
        job.report(place, 4 * size)
        each.append(model.evaluate(x[place : place + 1], y[place : place + 1])[0])
    image_loss, hardest = max(each), int(np.argmax(each))
    x, y = np.roll(x, -hardest, axis=0), np.roll(y, -hardest, axis=0)
    forward, backward = (
        inspector.inspect(run, FrameRequest(probes[hardest], mode=mode), model)
        for mode in (Mode.AFTER, Mode.GRADIENTS)
    )
    job.report(1, 4)
    loss, gradients = model.loss_and_gradients(x, y)
    job.report(2, 4)
    trained = copy_of(model)
    trained.optimizer.learning_rate = rate
    trained.train_on_batch(x, y)
    job.report(3, 4)
    remaining, updates = iter(gradients), {}
    for old, new in zip(model.layers, trained.layers, strict=True):
        if found := [next(remaining) for weight in old.weights if old.trainable and weight.learned]:
            updates[str(old.name)] = _update(old, new, found[0])
    loss_after = trained.loss_and_gradients(x, y)[0]
    return StepTrace(x, forward, backward, image_loss, loss, loss_after, rate, updates)


def _update(old: layers.Layer, new: layers.Layer, gradient: Floats) -> Update:
    index = tuple(map(int, np.unravel_index(np.abs(gradient).argmax(), gradient.shape)))
    block: tuple[int | slice, ...]
    if gradient.ndim == 4:  # one slice of one filter
        block, cell = (slice(None), slice(None), *index[2:]), index[:2]
    else:
        block = tuple(slice(at - at % _BLOCK, at - at % _BLOCK + _BLOCK) for at in index)
        cell = (0, *(at % _BLOCK for at in index))[-2:]
    arrays = (old.get_weights()[0], gradient, new.get_weights()[0])
    return Update(index, (cell[0], cell[1]), *(np.atleast_2d(a[block]).copy() for a in arrays))

"""What one filter responds to."""

from dataclasses import dataclass

from pyconv import Model, explain
from pyconv.data import Dataset

from ..jobs import BackgroundJob
from ..training.run import TrainingRun
from .frame import Floats

_MAX_PIXELS = 1 << 23  # searched for patches; enough for 10,000 digits, or 160 photos
_STEPS = 40


@dataclass(frozen=True, eq=False)
class TopActivations:
    """A filter's best patches in the validation images, and an image made to excite it."""

    title: str
    patches: list[explain.Patch]
    ideal: Floats


def find(
    model: Model, run: TrainingRun, layer: str, channel: int, job: BackgroundJob
) -> TopActivations:
    """Search and optimise. Data that the model cannot take has no patches."""
    data, patches = run.config.data.validation, []
    if not run.training_error and data.image_shape[:2] == _sides(model, data):
        rows = data.rows[: max(1, _MAX_PIXELS // (data.image_shape[0] * data.image_shape[1]))]
        patches = explain.top_patches(
            model,
            Dataset(data.images, data.labels, rows=rows),
            layer,
            channel,
            progress=lambda done, total: job.report(done, 2 * total),
        )
    ideal = explain.maximize(
        model,
        layer,
        channel,
        steps=_STEPS,
        progress=lambda done, total: job.report(total + done, 2 * total),
    )
    return TopActivations(f"map {channel} at step {model.step:,}", patches, ideal)


def _sides(model: Model, data: Dataset) -> tuple[int, ...]:
    return tuple(
        side or given for side, given in zip(model.input.dims[:2], data.image_shape, strict=False)
    )

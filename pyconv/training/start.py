"""Starts a `fit`: the data is put in the model's terms, and the model learns its task from it."""

from typing import Any

import numpy as np

from .. import losses
from ..core.graph import TARGET_SCALE
from ..core.head import last_activation, regresses, target_scale
from ..core.trainable import TrainableNetwork
from ..data import Dataset
from ..inference.matching import matched, scale_of_set
from ..layers import Rescaling
from ..metrics import COLUMN_TASKS
from ..support.arrays import value_range
from .distributed import team_of
from .loop import Fit
from .objective import resolve_loss
from .sample_weights import weighted
from .samples import as_dataset


def _give_units(model: TrainableNetwork, data: Dataset, is_new: bool) -> None:
    """Ends an untrained regression in its targets' deviations and means.

    The layers then learn numbers near 1 whatever their units, and each target counts alike.
    """
    last = model.nodes[-1]
    if scale := target_scale(model):
        is_new, last = bool(np.all(scale[0] == 1) and np.all(scale[1] == 0)), last.inputs[0]
    elif isinstance(last.layer, Rescaling) or last_activation(model) != "linear":
        return
    fits = (data.labels.shape[1:] or (1,)) == last.dims
    if model.step == 0 and is_new and fits and len(data) and regresses(model, model.loss):
        value_range(data.labels, data.rows, "y")
        values = data.labels[data.rows].reshape(-1, data.labels[0].size).astype(np.float64)
        deviation = values.std(axis=0)
        deviation[deviation == 0] = 1
        units = Rescaling(deviation.tolist(), values.mean(axis=0).tolist(), name=TARGET_SCALE)
        model.connect(model.input, units(last.tensor))


def start_fit(model: TrainableNetwork, x: Any, y: Any, options: dict[str, Any]) -> Fit:
    """A checked `Fit`. If the data is refused, the model keeps its task and its last layer."""
    task, end = model.task, None
    try:
        with team_of(options.get("comm")).preparing():
            pixels, data = scale_of_set(model, x), as_dataset(model, matched(model, x), y)
            data = weighted(data, options.get("sample_weight"))
            if (given := options.get("validation_data")) is not None:
                options["validation_data"] = matched(model, given, data.class_names)
            model.task = data.task if data.task in COLUMN_TASKS else task
            if model.task == "numbers" and data.labels.ndim <= 2:
                if not model.built:
                    model.images_of(data.images)  # which builds a Sequential
                with model.lock:
                    end = model.output
                    _give_units(model, data, is_new=task != "numbers" and not model.imported)
        fit = Fit(model, data, None, options)
    except BaseException:
        model.task = task
        if end is not None and model.output is not end:
            model.connect(model.input, end)
        raise
    objective = fit.feed.samples.objective
    # Soft labels are scored as numbers, but a cross-entropy still makes a classifier of them.
    fits_values = isinstance(resolve_loss(model, model.loss), losses.Regression)
    soft = objective.task == "numbers" and not fits_values
    model.task = objective.task if objective.task in COLUMN_TASKS and not soft else None
    model.pixels, model.imported = pixels or model.pixels, model.imported and not model.class_names
    if data.reading:
        model.read_options = data.reading.options
    return fit

"""The part of a `.pyconv` file that lets training go on where it stopped."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import losses, optimizers
from ..core.trainable import TrainableNetwork
from ..engine.state import Counts, TrainingState
from ..engine.storage import Floats
from ..support.validation import check_float, check_int
from .architecture import Arrays, key_of, taken
from .records import Record, by_name, expect, made_from, record_of

_OPTIMIZERS = by_name(optimizers.BY_NAME.values())
_LOSSES = by_name(losses.BY_NAME.values())
_SCHEDULES: dict[str, Any] = by_name(
    [
        optimizers.CosineDecay,
        optimizers.PlannedDecay,
        optimizers.StepDecay,
        optimizers.UnsavedSchedule,
    ]
)
_MAX_STEPS = 2**62
_KEYS = "training/sample_keys"


def _slots(model: TrainableNetwork, state: TrainingState) -> Iterator[tuple[str, Floats]]:
    """Each array of the optimizer, by its name in the file and in its weight's shape."""
    for part, slots in (("first_moment", state.first), ("second_moment", state.second)):
        for layer in model.layers:
            for weight in layer.weights:
                if weight in slots:
                    yield key_of(part, layer, weight), slots[weight].reshape(weight.shape)


def _describe_optimizer(model: TrainableNetwork) -> Record:
    record = record_of(model.optimizer, optimizers.BY_NAME[model.optimizer.name])
    rate = model.schedule
    if callable(rate):
        if type(rate) not in _SCHEDULES.values():
            name = getattr(rate, "__name__", type(rate).__name__)
            rate = optimizers.UnsavedSchedule(str(name))
        record["settings"]["learning_rate"] = record_of(rate)
    return record


def describe_training(model: TrainableNetwork, arrays: Arrays) -> Record:
    """Where training stands, as JSON values. The optimizer's arrays are added to `arrays`."""
    counts, loss = model.state.counts, model.loss
    if counts.optimizer_step and model.state_goes_on():
        arrays.update(_slots(model, model.state))
    else:
        counts = counts._replace(optimizer_step=0)
    if len(model.trained_keys):
        arrays[_KEYS] = np.asarray(model.trained_keys, np.uint64)
    return {
        "seed": model.seed,
        **counts._asdict(),
        "optimizer": _describe_optimizer(model),
        "loss": loss and record_of(loss, losses.BY_NAME[loss.name]),
        "history": {
            key: [float(x) if math.isfinite(x) else str(float(x)) for x in scores]
            for key, scores in model.history.history.items()
        },
    }


def history_in(training: Record) -> dict[str, list[float]]:
    """The scores of each epoch."""
    history = {
        key: [
            float(x) if x in ("nan", "inf", "-inf") else check_float(key, x)
            for x in expect(key, scores, list)
        ]
        for key, scores in expect("history", training["history"], dict).items()
    }
    if len(set(map(len, history.values()))) > 1:
        raise ValueError("The scores of the history differ in length.")
    return history


def _planned_by_command(model: TrainableNetwork, curve: Record) -> bool:
    """Whether it is the curve of a `pyconv train` from before such curves had their own type."""
    try:
        peak = model.notes["pyconv train"]["settings"]["learning_rate"]
        return bool(curve["settings"]["warmup_target"] == peak)
    except (KeyError, TypeError):
        return False


def restore_training(model: TrainableNetwork, training: Record, arrays: Arrays) -> None:
    """Puts a new model where `training` says. The arrays that it uses are removed."""
    record, others = expect("optimizer", training["optimizer"], dict), {}
    rate = expect("settings", record["settings"], dict).get("learning_rate")
    if isinstance(rate, dict):
        if rate.get("type") == "UnsavedSchedule":  # its last rate, which no run may go on with
            expect("settings", rate["settings"], dict).pop("rate", None)
        if rate.get("type") == "CosineDecay" and _planned_by_command(model, rate):
            rate["type"] = "PlannedDecay"
        others["learning_rate"] = made_from("the schedule", rate, _SCHEDULES)
    # Not `compile`: layers may have been added since, and the next `fit` checks the loss anyway.
    model.optimizer = made_from("the optimizer", record, _OPTIMIZERS, **others)
    if training["loss"] is not None:
        model.loss = made_from("the loss", training["loss"], _LOSSES)
    counts = {name: check_int(name, training[name], 0, _MAX_STEPS) for name in Counts._fields}
    model.history.history = history_in(training)
    if counts["optimizer_step"]:
        state = model.training_state()
        for key, slot in _slots(model, state):
            slot[...] = taken(arrays, key, slot.shape)
    model.state.set_counts(**counts)
    if _KEYS in arrays:
        keys = arrays.pop(_KEYS)
        if keys.dtype != np.uint64 or keys.ndim != 1 or (keys[1:] <= keys[:-1]).any():
            raise ValueError(f"{_KEYS} is not a rising list of uint64.")
        model.trained_keys = keys

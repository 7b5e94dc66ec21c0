"""A Python script that repeats a run: the same data, layers, settings and so the same weights."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from ..training import fit_log
from ..training.catalogue import Data
from ..training.config import FitSettings
from ..training.design import Design
from ..training.fit_log import FitCall
from ..training.run import TrainingRun

_HEAD = '''"""Repeats a run of the pyconv app."""

import pyconv
from pyconv import layers
'''
_CARRY = '''

def carry_weights(old, new):
    """Give `new` the weights of `old` that still fit, and their meaning."""
    new.pixels = old.pixels
    if new.output_shape[-1] == old.output_shape[-1]:
        new.class_names, new.task, new.imported = old.class_names, old.task, old.imported
    donors = {layer.name: layer for layer in old.layers}
    for layer in new.layers:
        if type(donors.get(layer.name)) is type(layer):
            weights = donors[layer.name].get_weights()
            if weights and [w.shape for w in weights] == [w.shape for w in layer.get_weights()]:
                layer.set_weights(weights)
'''
_TAIL = "print(model.evaluate(validation))"


def as_source(value: Any) -> str:
    """An expression for a plain value, or for a dataclass of `pyconv.data`."""
    if not is_dataclass(value):
        return repr(value)
    settings = ((field, getattr(value, field.name)) for field in fields(value) if field.init)
    given = (f"{field.name}={each!r}" for field, each in settings if each != field.default)
    return f"pyconv.data.{type(value).__name__}({', '.join(given)})"


def script_of(run: TrainingRun, step: int) -> str:
    """The script that ends at `step` or, if nothing was trained yet, after the planned epochs.

    Users' text reaches it only through `repr`.
    """
    fit_calls = fit_log.until(run.fit_calls, step)
    if len(fit_calls) == 1 and fit_calls[0].start == step:
        fit_calls = (replace(fit_calls[0], end=None),)
        if run.learning_rate != run.curve.rates[0][1]:
            fit_calls = (fit_calls[0].with_rate(step, run.learning_rate),)
    config = fit_calls[0].config
    parts = [[f"model = {config.network.code}", *_same_file(fit_calls[0])], _data(config.data)]
    design, rate = None, None
    for place, call in enumerate(fit_calls):
        lines = []
        if call.config.design is not design and (design := call.config.design):
            lines += design_lines(design, keep_weights=place > 0 or config.network.learned)
        if call.compiled:
            lines.append(f"model.compile(pyconv.optimizers.{call.compiled}(), model.loss)")
        rates = {at: each for at, each in call.rates if at == call.start or at < (call.end or 0)}
        if (first := rates.pop(call.start, None)) is not None and (lines or first != rate):
            lines.append(f"model.optimizer.learning_rate = {first!r}")
        rate = [first, *rates.values()][-1]
        following = (
            fit_calls[place + 1].config.settings
            if call is not fit_calls[-1]
            else call.config.settings
        )
        if call.end != call.start or following.limit != call.config.settings.limit:
            lines += _training(call, rates)
        parts.append(lines)
    body = "\n\n".join("\n".join(lines) for lines in (*parts, [_TAIL]) if lines)
    numpy = "import numpy as np\n\n" if " np.array(" in body else ""
    carries = "\ncarry_weights(old, model)" in body
    head = (
        _HEAD if "\n        layers." in body else _HEAD.replace("from pyconv import layers\n", "")
    )
    head = head.replace("import pyconv\n", f"{numpy}import pyconv\n")
    return f"{head}{_CARRY}\n\n{body}\n" if carries else f"{head}\n{body}\n"


def _same_file(call: FitCall) -> list[str]:
    if call.config.network.path is None or call.config.design is not None:
        return []
    return [
        f"if model.step != {call.start}:",
        '    raise SystemExit("That file has changed since this run began with it.")',
    ]


def _data(data: Data) -> list[str]:
    if data.split is None:
        parts = "data, data.validation" + ".apart_from(data)" * bool(data.validation.left_out)
    else:
        trained = "" if data.trained is None else ", trained=model.trained_keys"
        parts = f"data.split({data.split!r}{trained})"
    return [f"data = {data.code}", f"train, validation = {parts}"]


def design_lines(design: Design, *, keep_weights: bool) -> list[str]:
    """The lines that give `model` these layers, and freeze them."""
    lines = []
    if design.stack is not None:
        lines = [
            "old = model",
            "model = pyconv.Sequential(",
            "    [",
            "        pyconv.Input(old.input_shape[1:]),",
            *(f"        layers.{layer!r}," for layer in design.stack),
            "    ],",
            "    seed=old.seed,",
            ")",
            "model.compile(old.optimizer, old.loss)",
            *(["carry_weights(old, model)"] if keep_weights else []),
        ]
    if design.stack is None or design.frozen or any(not each.trainable for each in design.stack):
        lines += [
            "for layer in model.layers:",
            f"    layer.trainable = layer.name not in {sorted(design.frozen)!r}",
        ]
    return lines


def _training(call: FitCall, rates: dict[int, float]) -> list[str]:
    settings, data = call.config.settings, call.config.data
    options = settings.fit_arguments(data)
    texts = {key: as_source(value) for key, value in options.items()}
    texts["validation_data"] = "validation"
    if call.end is None or call.end == call.start:
        return [_invocation("model.fit", _images(settings, data), texts, call)]
    count = len(settings.training_set(data))
    batches = settings.steps_per_epoch or -(-count // settings.batch_size)
    epochs, rest = divmod(call.end - call.start, batches)
    texts["epochs"] = str(epochs + bool(rest))
    if not rest and not rates:
        return [_invocation("model.fit", _images(settings, data), texts, call)]
    lines = [
        f"for progress in {_invocation('model.fit_steps', _images(settings, data), texts, call)}:",
        "    if progress.ends_epoch:",
        '        print("epoch", progress.epoch, progress.logs)',
    ]
    for step, rate in rates.items():
        lines += [
            f"    if progress.step == {step}:",
            f"        model.optimizer.learning_rate = {rate!r}",
        ]
    return lines + ([f"    if progress.step == {call.end}:", "        break"] if rest else [])


def _images(settings: FitSettings, data: Data) -> str:
    if settings.limit is None or settings.limit >= len(data.train):
        return "train"
    return f"train.split({settings.limit} / len(train))[1]"


def _invocation(function: str, images: str, texts: dict[str, str], call: FitCall) -> str:
    if call.end == call.start:  # it trains nothing, but Normalization measures these images
        texts = texts | {"epochs": "0"}
    arguments = [images, *(f"{key}={text}" for key, text in texts.items())]
    if len(line := f"{function}({', '.join(arguments)})") <= 84:
        return line
    return "\n".join([f"{function}(", *(f"    {each}," for each in arguments), ")"])

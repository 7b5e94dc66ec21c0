"""Optimizers and learning-rate schedules, with Keras's arithmetic.

An optimizer holds only settings; its running state lives in the model. `learning_rate` is a
number or a schedule, and can be changed between any two steps.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

from .engine.state import UpdateRule
from .support.settings import optional
from .support.validation import check_bool, check_choice, check_float, check_int

Schedule = Callable[[int], float]  # from the number of updates so far to a learning rate


def _check(schedule: Any, checked: Callable[[str, Any, int], Any], least: int, *names: str) -> None:
    # NumPy's numbers become Python's, so that a schedule rounds alike before and after saving.
    vars(schedule).update({name: checked(name, getattr(schedule, name), least) for name in names})


@dataclass(frozen=True)
class CosineDecay:
    """Falls along half a cosine over `decay_steps`, to `alpha` times its peak.

    With `warmup_target`, it first climbs there in a straight line over `warmup_steps`.
    """

    initial_learning_rate: float
    decay_steps: int
    alpha: float = 0.0
    _: KW_ONLY
    warmup_target: float | None = None
    warmup_steps: int = 0

    def __post_init__(self) -> None:
        _check(self, check_float, 0, "initial_learning_rate", "alpha")
        _check(self, check_int, 1, "decay_steps")
        _check(self, check_int, 0, "warmup_steps")
        if self.warmup_steps or self.warmup_target is not None:
            _check(self, check_float, 0, "warmup_target")

    def __call__(self, step: int) -> float:
        """The rate after that many updates."""
        start = self.initial_learning_rate
        peak = start if self.warmup_target is None else self.warmup_target
        if step < self.warmup_steps:
            return start + (peak - start) * step / self.warmup_steps
        progress = min(1, (step - self.warmup_steps) / self.decay_steps)
        return peak * (self.alpha + (1 - self.alpha) * (1 + math.cos(math.pi * progress)) / 2)

    def is_spent(self, step: int) -> bool:
        """Whether it has fallen to 0 for good after that many updates."""
        return self.alpha == 0 and step >= self.warmup_steps + self.decay_steps

    def over(self, steps: int) -> Self:
        """The same curve, stretched or squeezed to end after `steps` updates."""
        warmup = steps * self.warmup_steps // (self.warmup_steps + self.decay_steps)
        return replace(self, warmup_steps=warmup, decay_steps=steps - warmup)


@dataclass(frozen=True)
class PlannedDecay(CosineDecay):
    """A curve that pyconv chose for one run. Training that outlasts it gets it laid out anew."""


@dataclass(frozen=True)
class StepDecay:
    """Multiplies the rate by `decay_rate` after every `decay_steps` updates."""

    initial_learning_rate: float
    decay_steps: int
    decay_rate: float = 0.1

    def __post_init__(self) -> None:
        _check(self, check_float, 0, "initial_learning_rate")
        _check(self, check_int, 1, "decay_steps")
        vars(self)["decay_rate"] = check_float("decay_rate", self.decay_rate, 0, 1)

    def __call__(self, step: int) -> float:
        """The rate after that many updates."""
        return self.initial_learning_rate * self.decay_rate ** (step // self.decay_steps)


@dataclass(frozen=True)
class UnsavedSchedule:
    """Stands in a loaded model for a user's own schedule, since a file holds no code."""

    name: str

    def __call__(self, step: int) -> float:
        """Refuses to give a rate."""
        raise ValueError(
            f"This model's learning rate came from the function {self.name!r}, which a file "
            "cannot hold. Set model.optimizer.learning_rate to it again, or to a number."
        )


def rate_of(rate: float | Schedule, step: int) -> float:
    """A fixed rate, or a schedule's after that many updates."""
    return check_float("The scheduled learning rate", rate(step), 0) if callable(rate) else rate


@dataclass
class Optimizer:
    """The base of all optimizers. Each step first shrinks a weight by `weight_decay` × the rate.

    If the norm of all the gradients together is above `global_clipnorm`, they are scaled to it.
    """

    learning_rate: float | Schedule = 0.001
    _: KW_ONLY
    weight_decay: float | None = None
    global_clipnorm: float | None = optional(None)

    name: ClassVar[str]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "learning_rate":
            value = value if callable(value) else check_float(name, value, 0)
        elif name == "weight_decay":
            value = None if value is None else check_float(name, value, 0)
        elif name == "global_clipnorm":
            value = None if value is None else check_float(name, value, positive=True)
        elif name == "epsilon":
            value = check_float(name, value, 1e-30)
        elif name == "nesterov":
            value = check_bool(name, value)
        elif name in self.__dataclass_fields__:
            value = check_float(name, value, 0, 1)
        else:
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}.")
        super().__setattr__(name, value)

    def rate_at(self, step: int) -> float:
        """The learning rate after that many updates."""
        return rate_of(self.learning_rate, step)

    def rule(self) -> UpdateRule:
        """The settings, as the kernels take them."""
        raise NotImplementedError


@dataclass
class SGD(Optimizer):
    """velocity = momentum · velocity + rate · gradient; weight -= velocity."""

    learning_rate: float | Schedule = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    name = "sgd"

    def rule(self) -> UpdateRule:
        settings = self.momentum, 0, 0, self.weight_decay or 0, self.global_clipnorm
        return UpdateRule("sgd", self.momentum > 0, False, *settings, self.nesterov)


@dataclass
class RMSprop(Optimizer):
    """Divides the gradient by the root of its running mean square, which decays by `rho`."""

    rho: float = 0.9
    momentum: float = 0.0
    epsilon: float = 1e-7

    name = "rmsprop"

    def rule(self) -> UpdateRule:
        settings = self.momentum, self.rho, self.epsilon, self.weight_decay or 0
        return UpdateRule("rmsprop", self.momentum > 0, True, *settings, self.global_clipnorm)


@dataclass
class Adam(Optimizer):
    """Divides the gradient's running mean by the root of its running mean square."""

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7

    name = "adam"

    def rule(self) -> UpdateRule:
        settings = self.beta_1, self.beta_2, self.epsilon, self.weight_decay or 0
        return UpdateRule("adam", True, True, *settings, self.global_clipnorm)


@dataclass
class AdamW(Adam):
    """Adam with weight decay, which it takes as its second argument."""

    weight_decay: float | None = 0.004

    name = "adamw"


BY_NAME: dict[str, type[Optimizer]] = {kind.name: kind for kind in (SGD, Adam, AdamW, RMSprop)}


def get(optimizer: Any) -> Optimizer:
    """An optimizer from its name, or the optimizer itself."""
    if isinstance(optimizer, Optimizer) and hasattr(optimizer, "name"):
        return optimizer
    if not isinstance(optimizer, str):
        raise TypeError(
            f"optimizer is {optimizer!r}; expected a name such as 'adam', or an object such as "
            "pyconv.optimizers.Adam(0.001)."
        )
    return BY_NAME[check_choice("optimizer", optimizer.lower(), BY_NAME)]()

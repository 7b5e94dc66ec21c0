"""Each optimizer as a class whose `update(weight, gradient)` gives one array's next value."""

from dataclasses import dataclass

import numpy as np


def clip_factor(gradients, global_clipnorm):
    """What every gradient is multiplied by."""
    norm = np.sqrt(sum((gradient**2).sum() for gradient in gradients))
    return min(1, (global_clipnorm or np.inf) / norm)


@dataclass
class SGD:
    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False
    velocity = 0.0

    def update(self, weight, gradient):
        descent = self.learning_rate * gradient
        self.velocity = self.momentum * self.velocity - descent
        if self.nesterov:
            return weight + self.momentum * self.velocity - descent
        return weight + self.velocity


@dataclass
class Adam:
    learning_rate: float = 0.001
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7
    weight_decay: float = 0.0
    step = mean = square = 0.0

    def update(self, weight, gradient):
        self.step += 1
        self.mean = self.beta_1 * self.mean + (1 - self.beta_1) * gradient
        self.square = self.beta_2 * self.square + (1 - self.beta_2) * gradient**2
        correction = np.sqrt(1 - self.beta_2**self.step) / (1 - self.beta_1**self.step)
        direction = correction * self.mean / (np.sqrt(self.square) + self.epsilon)
        return weight - self.learning_rate * (self.weight_decay * weight + direction)


@dataclass
class AdamW(Adam):
    weight_decay: float = 0.004


@dataclass
class RMSprop:
    learning_rate: float = 0.001
    rho: float = 0.9
    momentum: float = 0.0
    epsilon: float = 1e-7
    square = velocity = 0.0

    def update(self, weight, gradient):
        self.square = self.rho * self.square + (1 - self.rho) * gradient**2
        descent = self.learning_rate * gradient / np.sqrt(self.square + self.epsilon)
        self.velocity = self.momentum * self.velocity + descent
        return weight - self.velocity

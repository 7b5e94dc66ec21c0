"""The scores of a model's epochs."""

import math
from dataclasses import dataclass, field

Logs = dict[str, float]


@dataclass
class History:
    """Scores by Keras's keys, with a value for each epoch."""

    history: dict[str, list[float]] = field(default_factory=dict)

    def record(self, logs: Logs) -> None:
        """Appends an epoch. A score that some epochs lack is NaN in those."""
        missing = [math.nan] * len(self.epoch)
        self.history = {  # in one assignment, so that Ctrl-C cannot leave lists of two lengths
            key: [*self.history.get(key, missing), logs.get(key, math.nan)]
            for key in {**self.history, **logs}
        }

    @property
    def epoch(self) -> list[int]:
        """The epochs' numbers, from 0."""
        return list(range(len(self.history.get("loss", ()))))

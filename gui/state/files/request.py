"""What the user wants opened, and the questions that stand in its way."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pyconv.data import AmbiguousDataError
from pyconv.formats.answers import Answers

Source = str | Path  # the name of a data set, or a path


@dataclass(frozen=True)
class Request:
    """Data for a new network, a model's file, or that model on that data."""

    source: Source | None = None
    model: Path | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # fields of `data.ReadOptions`
    told: Answers = field(default_factory=Answers)  # of an imported model
    white: int | None = None  # in the 16-bit files that the model is given
    alone: bool = False  # the model, without looking for its data
    pretrained: bool = False
    size: tuple[int, int] | None = None
    resize: str | None = None


class DataQuestion(ValueError):  # noqa: N818
    """Data that can be read in several ways. Each choice is the request to try instead."""

    def __init__(self, request: Request, error: AmbiguousDataError) -> None:
        super().__init__(error.question)
        self.request = request
        self.choices = [
            (words, replace(request, reading=request.reading | options))
            for words, options in error.choices
        ]


class ModelQuestion(ValueError):  # noqa: N818
    """A model whose pixel scale is unknown. The message, if any, says why an answer was refused."""

    def __init__(self, request: Request, outputs: int, problem: str = "") -> None:
        super().__init__(problem)
        self.request, self.outputs = request, outputs

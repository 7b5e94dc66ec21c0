"""Models: the front of a network, through which users train, score, save and explain it."""

import copy
import inspect
import os
from collections.abc import Generator, Iterator, Sequence
from typing import Any, overload

from numpy.typing import ArrayLike, NDArray

from .. import losses, optimizers
from ..core.history import History
from ..core.layer import Tensor
from ..core.trainable import TrainableNetwork
from ..engine.storage import Floats
from ..inference import arrays, predict
from ..inference.input_checks import check_scale
from ..inference.matching import check_scorable, matched
from ..inference.predict import Classification, Picture
from ..metrics import COLUMN_TASKS, NAMES, Evaluation
from ..support.validation import check_choice, check_int
from ..training.evaluation import evaluate
from ..training.loop import Progress
from ..training.objective import check_metrics, resolve_loss
from ..training.options import FitOptions
from ..training.profiling import Timing, print_profile, profile
from ..training.sample_weights import weighted
from ..training.samples import as_dataset, scored_samples
from ..training.single_batch import BatchTrainer
from ..training.start import start_fit


def _one_tensor(name: str, value: Any) -> Tensor:
    if isinstance(value, list | tuple) and len(value) == 1:
        (value,) = value
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{name} is {value!r}; expected one tensor, from Input or from calling a layer."
        )
    return value


class Model(TrainableNetwork):
    """A graph of layers from one input to one output.

        x = pyconv.Input((32, 32, 3))
        y = layers.Add()([x, layers.Conv2D(3, 3, padding="same")(x)])
        model = pyconv.Model(x, y, seed=0)

    The same `seed` gives the same run, bit for bit, on any number of threads.
    """

    def __init__(self, inputs: Any, outputs: Any, *, seed: int | None = None) -> None:
        self._start(seed)
        self.connect(_one_tensor("inputs", inputs), _one_tensor("outputs", outputs))

    def _start(self, seed: int | None) -> None:
        TrainableNetwork.__init__(self, seed)
        self._batch_trainer = BatchTrainer()

    def compile(
        self,
        optimizer: str | optimizers.Optimizer = "adam",
        loss: str | losses.Loss | None = None,
        metrics: Sequence[str] | None = None,
    ) -> None:
        """Chooses the optimizer and the loss, and starts the optimizer afresh. It is optional.

        `metrics` may name "accuracy", "iou" and "dice"; those that apply are always reported.
        """
        chosen = optimizers.get(optimizer), None if loss is None else losses.get(loss)
        given = [metrics] if isinstance(metrics, str) else metrics or ()
        names = [check_choice("A metric", name, NAMES) for name in given]
        if self.built:
            check_metrics(self, names, chosen[1])
            if chosen[1] is not None:
                resolve_loss(self, chosen[1])
        self.restart(*chosen, names)

    def fit_steps(self, x: Any, y: Any = None, **options: Any) -> Generator[Progress, None, None]:
        """`fit` as a generator, without `verbose`: each record that is asked for trains one batch.

        The data is checked at once. To pause, do not ask for the next record.
        """
        return start_fit(self, x, y, options).steps()

    def fit(self, x: Any, y: Any = None, *, verbose: int | str = 1, **options: Any) -> History:
        """Trains for `epochs` more epochs on arrays or a `Dataset`, and returns their scores.

        Args:
            x: The samples, or a Dataset. A clean array is never copied.
            y: Class numbers, one-hot rows, masks or regression targets.
            verbose: 0 is silent, 1 shows a progress bar, 2 prints only a line for each epoch.
        """
        level = 1 if verbose in ("auto", True) else check_int("verbose", verbose or 0, 0, 2)
        records: Iterator[Progress] = self.fit_steps(x, y, **options)
        if level and getattr(options.get("comm"), "rank", 0) == 0:
            from ..training.display import displayed

            records = displayed(records, with_bar=level == 1)
        history = History()
        for record in records:
            if record.ends_epoch:
                history.record(record.logs)
        return history

    def train_on_batch(
        self, x: Any, y: Any, sample_weight: Any = None, *, class_weight: Any = None
    ) -> float:
        """One update from these samples. Returns their loss before it."""
        return self._batch_trainer.train(self, x, y, class_weight, sample_weight)

    def loss_and_gradients(
        self, x: Any, y: Any, sample_weight: Any = None, *, class_weight: Any = None
    ) -> tuple[float, list[Floats]]:
        """A training pass that changes nothing: the loss, and each trainable weight's gradient."""
        return self._batch_trainer.loss_and_gradients(self, x, y, class_weight, sample_weight)

    def predict(self, x: Any, *, batch_size: int | None = None, verbose: int = 0) -> Floats:
        """The outputs for a batch of samples, or a `Dataset`. `verbose` shows a progress bar."""
        return arrays.predict(self, x, batch_size, verbose)

    @overload
    def __call__(self, x: Tensor) -> Tensor: ...
    @overload
    def __call__(self, x: ArrayLike) -> Floats: ...
    def __call__(self, x: Any) -> Tensor | Floats:
        """Predicts for an array. On a tensor, it continues that graph with this model's layers."""
        return self.continued(x) if isinstance(x, Tensor) else arrays.predict(self, x)

    def evaluate(
        self,
        x: Any,
        y: Any = None,
        *,
        batch_size: int | None = None,
        verbose: int = 0,
        sample_weight: Any = None,
    ) -> Evaluation:
        """The loss and the scores that fit the task, on arrays or a `Dataset`.

        `sample_weight` is as for `fit`, and weighs only the loss.
        """
        check_scorable(self, x)
        data, model = weighted(as_dataset(self, matched(self, x), y), sample_weight), self
        if data.task in COLUMN_TASKS and data.task != self.task and self.built:
            model = copy.copy(self)  # which shares the weights
            model.task = data.task
        samples = scored_samples(model, data, self.class_names)
        check_scale(samples.images, self.input_range)
        return evaluate(model, samples, batch_size, verbose)

    def prepare(self, image: Picture) -> NDArray[Any]:
        """An image file, or the `(h, w, c)` array of one, as training would have given it.

        8-bit and 16-bit pixels are put on the model's scale. If that is unknown, set `pixels`.
        """
        return predict.prepare(self, image)

    def classify(self, image: Picture) -> Classification:
        """The likeliest class of an image file, or of the array of one."""
        predict.check_answers(self, masks=False)
        return predict.classify(self, self.prepare(image)[None])[0]

    def estimate(self, image: Picture) -> dict[str, float]:
        """Each number, or each tag's probability, for an image file or the array of one."""
        return predict.estimate(self, self.prepare(image))

    def segment(self, image: Picture) -> NDArray[Any]:
        """An image's mask, at the image's own size and in the values of the training masks."""
        predict.check_answers(self, masks=True)
        return predict.segment(self, self.prepare(image), predict.size_of(image))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.pyconv` file, from which `pyconv.load_model` goes on exactly where this is."""
        from ..formats import save

        save(self, path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes an ONNX file that takes and gives the same arrays as `predict`."""
        from ..formats import export_onnx

        export_onnx(self, path)

    def summary(self) -> None:
        """Prints each layer's output shape, parameters, receptive field and multiply-adds."""
        from ..explain.summary import print_summary

        print_summary(self)

    def profile(
        self,
        batch_size: int = 32,
        *,
        training: bool = True,
        input_shape: Sequence[int] | None = None,
        verbose: int = 1,
    ) -> list[Timing]:
        """Times a training step (or a prediction), and prints each fused step's share.

        It runs a copy on noise, so the model does not change.
        """
        timings = profile(self, batch_size, training, input_shape)
        if verbose:
            print_profile(timings, batch_size)
        return timings


def _show_options(method: Any) -> None:
    """Has `help` and an editor list the fields of `FitOptions` in place of `**options`."""
    signature = inspect.signature(method)
    *own, _ = signature.parameters.values()
    options = inspect.signature(FitOptions).parameters.values()
    method.__signature__ = signature.replace(parameters=[*own, *options])
    described = (inspect.getdoc(FitOptions) or "").partition("Attributes:")[2]
    method.__doc__ = (inspect.getdoc(method) or "") + described


_show_options(Model.fit)

"""Models: a network, with the means to train and score it."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import losses, optimizers
from ..core.graph import Tensor
from ..core.network import Network
from ..engine.runner import Batch
from ..engine.storage import Floats
from ..inference import predict
from ..inference.input_checks import check_depth, span_of, warn_of_scale
from ..metrics import NAMES, Evaluation
from ..support.validation import check_choice, check_int
from ..training.evaluation import evaluate
from ..training.loop import History, Progress, Run
from ..training.objective import BatchLabels, check_metrics, resolve_loss
from ..training.samples import as_dataset, scored_samples
from ..training.trainer import Trainer, adapt_normalizations

if TYPE_CHECKING:
    from ..data import Augment
    from ..training.profiling import Timing


def _one_tensor(name: str, value: Any) -> Tensor:
    if isinstance(value, list | tuple) and len(value) == 1:
        (value,) = value
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{name} is {value!r}; expected one tensor, from Input or from calling a layer."
        )
    return value


class Model(Network):
    """A graph of layers from one input to one output.

        x = pyconv.Input((32, 32, 3))
        y = layers.Add()([x, layers.Conv2D(3, 3, padding="same")(x)])
        model = pyconv.Model(x, y, seed=0)

    The same `seed` gives the same run, bit for bit, on any number of threads.

    Attributes:
        step: How many updates it has had.
        history: The scores of all its epochs.
        trained_keys: The sorted keys of the samples that `fit` has trained it on.
        notes: Any JSON values, which are saved with it.
    """

    def __init__(self, inputs: Any, outputs: Any, *, seed: int | None = None) -> None:
        self._start(seed)
        self._set_graph(_one_tensor("inputs", inputs), _one_tensor("outputs", outputs))

    def _start(self, seed: int | None) -> None:
        Network.__init__(self, seed)
        self.step, self.history, self.stop_training = 0, History(), False
        self.trained_keys: NDArray[np.uint64] = np.empty(0, np.uint64)
        self.notes: dict[str, Any] = {}
        self.compile()

    @property
    def epoch(self) -> int:
        """How many epochs it has finished."""
        return len(self.history.epoch)

    @property
    def optimizer(self) -> optimizers.Optimizer:
        """The rule that updates the weights. It can be set by name."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: str | optimizers.Optimizer) -> None:
        self._optimizer = optimizers.get(optimizer)

    @property
    def loss(self) -> losses.Loss | None:
        """What training lowers. It can be set by name, and None follows the last layer."""
        return self._loss

    @loss.setter
    def loss(self, loss: str | losses.Loss | None) -> None:
        self._loss = None if loss is None else losses.get(loss)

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
        if self._graph:
            check_metrics(self, names, chosen[1])
            if chosen[1] is not None:
                resolve_loss(self, chosen[1])
        with self.lock:
            (self._optimizer, self._loss), self.metrics = chosen, names
            self.trainer, self._labels = Trainer(), BatchLabels()

    def fit_steps(self, x: Any, y: Any = None, **settings: Any) -> Generator[Progress, None, None]:
        """`fit` as a generator, without `verbose`: each record that is asked for trains one batch.

        The data is checked at once. To pause, do not ask for the next record.
        """
        return Run(self, x, y, **settings).steps()

    def fit(
        self,
        x: Any,
        y: Any = None,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        steps_per_epoch: int | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        callbacks: Iterable[Any] | None = None,
        class_weight: Any = None,
        augment: Augment | None = None,
        shuffle: bool = True,
        verbose: int | str = 1,
        comm: Any = None,
    ) -> History:
        """Trains for `epochs` more epochs on arrays or a `Dataset`, and returns their scores.

        Args:
            x: The samples, or a Dataset. A clean array is never copied.
            y: Class numbers, one-hot rows, masks or regression targets.
            epochs: Passes over the data, from where the model stands.
            batch_size: Samples in each step.
            steps_per_epoch: Makes an epoch this many full batches, and not one pass. It suits
                crops from a few large images.
            validation_split: The share to hold out: stratified, and the same at every call.
            validation_data: `(x, y)` or a Dataset. By default, a Dataset's own validation part.
            callbacks: See `pyconv.callbacks`.
            class_weight: `{class number: weight}`, or "balanced".
            augment: Random changes to each training image; see `pyconv.data.Augment`.
            shuffle: Whether each epoch takes the samples in a new order.
            verbose: 0 is silent, 1 shows a progress bar, 2 prints only a line for each epoch.
            comm: An mpi4py communicator. Every rank makes this same call with all the data, and
                takes its share of each batch. Rank 0 alone prints and writes files.
        """
        level = 1 if verbose in ("auto", True) else check_int("verbose", verbose or 0, 0, 2)
        records: Iterator[Progress] = self.fit_steps(
            x,
            y,
            epochs=epochs,
            batch_size=batch_size,
            steps_per_epoch=steps_per_epoch,
            validation_split=validation_split,
            validation_data=validation_data,
            callbacks=callbacks,
            class_weight=class_weight,
            augment=augment,
            shuffle=shuffle,
            comm=comm,
        )
        if level and (comm is None or comm.rank == 0):
            from ..training.display import displayed

            records = displayed(records, with_bar=level == 1)
        history = History()
        for record in records:
            if record.ends_epoch:
                history.record(record.logs)
        return history

    def _step(self, x: Any, y: Any, class_weight: Any, *, update: bool) -> float:
        images = self.images_of(x)
        with self.lock:
            targets, criterion, terms = self._labels.check(
                self, self._loss, images, y, class_weight
            )
            if update and self.trainer.steps == 0:
                warn_of_scale(images, self.input_range, stacklevel=3)
                self.input_range = self.input_range or span_of(images, None, "x")
                adapt_normalizations(self, images, None)
            return self.trainer.step(
                self, Batch(images, targets), criterion, terms, update=update
            ).loss

    def train_on_batch(self, x: Any, y: Any, *, class_weight: Any = None) -> float:
        """One update from these samples. Returns their loss before it."""
        return self._step(x, y, class_weight, update=True)

    def loss_and_gradients(
        self, x: Any, y: Any, *, class_weight: Any = None
    ) -> tuple[float, list[Floats]]:
        """A training pass that changes nothing: the loss, and each trainable weight's gradient."""
        with self.lock:
            loss = self._step(x, y, class_weight, update=False)
            state = self.trainer.state_for(self)
            return loss, [state.measurement[w].reshape(w.value.shape).copy() for w in state.learned]

    def evaluate(
        self, x: Any, y: Any = None, *, batch_size: int | None = None, verbose: int = 0
    ) -> Evaluation:
        """The loss, the accuracy and the per-class scores on arrays or a `Dataset`."""
        check_depth(x, self.recipe)
        samples = scored_samples(self, as_dataset(self, x, y), self.class_names)
        warn_of_scale(samples.images, self.input_range, stacklevel=2)
        return evaluate(self, samples, batch_size, verbose)

    def prepare(self, image: predict.Picture) -> NDArray[Any]:
        """An image file, or the `(h, w, c)` array of one, as training would have given it.

        A model that trained on arrays from 0 to 1 gets 8-bit and 16-bit pixels on that scale.
        """
        return predict.prepare(self, image)

    def classify(self, image: predict.Picture) -> predict.Classification:
        """The likeliest class of an image file, or of the array of one."""
        predict.check_answers(self, masks=False)
        return predict.classify(self, self.prepare(image)[None])[0]

    def segment(self, image: predict.Picture) -> NDArray[Any]:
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
        from ..training.profiling import print_profile, profile

        timings = profile(self, batch_size, training, input_shape)
        if verbose:
            print_profile(timings, batch_size)
        return timings

"""`pyconv train`."""

from __future__ import annotations

import io
import sys
import warnings
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from .. import runtime
from ..data.options import AmbiguousDataError, flags_for
from ..inference import predict
from ..support.interrupts import INTERRUPTED
from ..support.validation import format_count, format_shape
from ..training.distributed import Team, team_of
from ..transfer import Said
from .checkpoints import Checkpoints, checkpoints_for
from .messages import EXPECTED_ERRORS, command, print_scores, report, say
from .options import Data, Overwrite, Size, White, opened
from .reading import reads_data

if TYPE_CHECKING:
    from pathlib import Path

    from ..models.model import Model
    from .planning import PreparedRun, TrainOptions


@reads_data
def train(
    source: Data,
    said: Said,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="convnet, lenet5, resnet18, resnet50, vgg16, mobilenet_v2, mobilenet_v3, "
            "efficientnet_b0 or convnext_tiny. For masks: unet, segnet, or the encoder of a "
            "U-Net. Or a .pyconv or .onnx file to train further.",
        ),
    ] = None,
    weights: Annotated[
        str | None,
        Option(
            metavar="imagenet",
            help="Train a new last layer on a pretrained network, or a whole U-Net on a "
            "pretrained encoder. The weights are downloaded once, or give their file.",
        ),
    ] = None,
    size: Size = None,
    epochs: Annotated[int | None, Option(help="How many in all, also with --resume.")] = None,
    batch_size: Annotated[int | None, Option(help="Images in a step, over all ranks.")] = None,
    lr: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    seed: Annotated[int | None, Option(help="The same seed repeats a run. By default 0.")] = None,
    augment: Annotated[
        bool | None, Option(help="Shift, zoom and turn the images a little.", show_default=False)
    ] = None,
    flip: Annotated[
        bool, Option("--flip", help="Mirror images too, if left and right mean the same.")
    ] = False,
    white: White = None,
    out: Annotated[
        str | None,
        Option(metavar="PATH", help="The model's file or folder. By default, a free name here."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Finish a run that was stopped.")] = False,
    overwrite: Overwrite = False,
    mpi: Annotated[bool, Option("--mpi", help="Share the work among mpiexec's ranks.")] = False,
) -> None:
    """Train a model on your images.

    Whatever is not given is chosen to fit the data.
    """
    from .planning import TrainOptions

    options = TrainOptions(
        model, weights, size, seed, epochs, batch_size, lr, augment, flip or None, white, said
    )
    comm = _world() if mpi else None
    if comm is None or comm.rank == 0:
        try:
            _train(source, options, out, resume, overwrite, comm)
        except AmbiguousDataError as error:
            if comm is not None:
                error.add_note(f"mpiexec -n {comm.size}")
            raise
        return
    warnings.simplefilter("ignore")
    try:
        with redirect_stdout(io.StringIO()):
            _train(source, options, out, resume, overwrite, comm)
    except EXPECTED_ERRORS:
        # An error that gets here has reached every rank, and rank 0 reports it.
        raise Exit(1) from None


def _world() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second means no MPI library
        raise ImportError(
            "--mpi needs mpi4py and an MPI library. Run `pip install mpi4py mpich`."
        ) from error
    sys.excepthook = lambda kind, error, trace: report(error)
    return MPI.COMM_WORLD


def _train(
    source: str, options: TrainOptions, out: str | None, resume: bool, overwrite: bool, comm: Any
) -> None:
    team, found = team_of(comm), None
    with ExitStack() as claims:
        with team.preparing():
            if team.rank == 0:  # the others may not see its disk
                files = claims.enter_context(checkpoints_for(source, out, resume, overwrite))
                latest = files.latest if resume else None
                found = files, (opened(latest), latest) if latest else None
        files, earlier = next(filter(None, team.gather(found)))
        _train_into(files, earlier, source, options, team, comm)


def _train_into(
    files: Checkpoints,
    earlier: tuple[Model, Path] | None,
    source: str,
    options: TrainOptions,
    team: Team,
    comm: Any,
) -> None:
    from .planning import new_run, resumed_run

    with team.preparing():
        run = resumed_run(source, options, *earlier) if earlier else new_run(source, options)
        run.adopt_plan()
    _announce(run, team.size)
    left = max(0, run.settings.epochs - run.model.epoch)
    try:
        arguments = run.settings.fit_arguments() | {"epochs": left}
        _fit(run, validation_data=run.validation, callbacks=[files], comm=comm, **arguments)
    except KeyboardInterrupt:
        if run.model.epoch:
            if team.rank == 0 and files.saved:
                opened(files.last).save(files.final)
            again = command("train", source, "--out", files.final, "--resume")
            say(f"\nStopped. To go on from the last finished epoch: {again}", error=True)
        raise Exit(INTERRUPTED) from None
    if team.rank == 0:
        _conclude(run, files, source)


def _fit(run: PreparedRun, **arguments: Any) -> None:
    from ..training.display import displayed

    done = run.model.epoch
    records = (
        record._replace(epoch=done + record.epoch, epochs=done + record.epochs)
        for record in run.model.fit_steps(run.training, **arguments)
    )
    for _ in displayed(records, with_bar=True):
        pass


def _announce(run: PreparedRun, ranks: int) -> None:
    from ..models.segmentation import ENCODERS
    from ..proposal import has_masks

    model, training, validation, settings, origin = run
    say(f"{training.reading}\n")
    say(
        f"Data: {format_count(len(training), 'image')} to train on and {len(validation):,} to "
        "validate, "
        f"{format_shape(training.image_shape)}, {run.outputs()}"
    )
    weights = f" with {origin['weights']} weights" if origin["weights"] else ""
    unet = "unet on " * (origin["model"] in ENCODERS and has_masks(training))
    say(f"Network: {unet}{origin['model']}{weights}, {model.count_params():,} parameters")
    steps = format_count(settings.batches(len(training)), "step")
    plan = [
        f"{format_count(settings.epochs, 'epoch')} of {steps}",
        f"batch size {settings.batch_size}",
        f"peak learning rate {settings.learning_rate:g}",
    ]
    if augment := settings.augment:
        crops = f"crops of {format_shape(augment.output_shape(training.image_shape)[:2])}"
        changes = {crops: augment.crop, "augmented": augment.shift, "flipped": augment.flip}
        plan += [words for words, used in changes.items() if used]
    say(f"Plan: {', '.join(plan)}")
    say(f"Engine: {runtime.info()}" + (f" on each of {ranks} ranks" if ranks > 1 else ""))
    if model.epoch >= settings.epochs:
        say(
            f"It has finished {format_count(model.epoch, 'epoch')}. "
            "To train on, give more --epochs."
        )
    elif model.epoch:
        say(f"Resuming after epoch {model.epoch}.")
    say()


def _conclude(run: PreparedRun, files: Checkpoints, source: str) -> None:
    from ..proposal import CLASSIFIERS, suits_pretraining
    from ..training.samples import copies_note

    model, validation = run.model, run.validation
    model.save(files.final)
    say(f"\nScores on the validation images, after {format_count(model.epoch, 'epoch')}:\n")
    print_scores(model.evaluate(validation), predict.class_names_of(model))
    if note := copies_note(validation):
        say(note)
    from_scratch = run.origin["model"] in CLASSIFIERS and not run.origin["weights"]
    if from_scratch and suits_pretraining(run.training):
        better = command("train", source, *flags_for(model.read_options), "--weights", "imagenet")
        say(f"With so few photos, pretrained weights usually do far better: {better}")
    say(f"\nSaved model: {files.final}")

"""What each rank runs for test_mpi.py: `mpiexec -n N python mpi_ranks.py SCENARIO FOLDER`."""

import pickle
import sys
from pathlib import Path

import numpy as np

import pyconv
from pyconv import callbacks, layers
from pyconv.data import Augment

X = np.random.default_rng(0).random((27, 8, 8, 2), np.float32)
Y = np.arange(27) % 3
MASKS = (X * 3).astype(np.int64)[..., 0]


def classifier(seed=0, *middle):
    convolution = layers.Conv2D(4, 3, activation="tanh")
    stack = [layers.Normalization(), convolution, *middle, layers.Flatten()]
    model = pyconv.Sequential(
        [pyconv.Input(X.shape[1:]), *stack, layers.Dense(3, "softmax")], seed=seed
    )
    model.compile(pyconv.optimizers.SGD(0.1, momentum=0.9))
    return model


def trained(model, comm, y=Y, verbose=0, **options):
    history = model.fit(X, y, epochs=2, validation_split=0.2, verbose=verbose, comm=comm, **options)
    return {"weights": model.get_weights(), "history": history.history, "step": model.step}


def comparable_runs(comm):
    """Runs that must end as one process would. Every rank starts from a seed of its own."""
    seed = 0 if comm is None else comm.rank
    segmenter = pyconv.Sequential(
        [pyconv.Input((None, None, 2)), layers.Conv2D(3, 3, padding="same")], seed=seed
    )
    segmenter.compile("sgd", pyconv.losses.SparseCategoricalCrossentropy(ignore_class=2))
    normalised = [layers.BatchNormalization(), layers.Dropout(0.3), layers.BatchNormalization()]
    on_vectors = [layers.Flatten(), layers.Dense(5), layers.BatchNormalization()]
    dice = pyconv.models.unet((None, None, 2), 3, width=2, depth=1, seed=seed)
    dice.compile("sgd", "dice")
    tagger, meter = (
        pyconv.models.with_new_head(classifier(seed), 2, task) for task in ("tags", "numbers")
    )
    numbers = X.reshape(len(X), -1)[:, :2]
    return {
        "tags": trained(tagger, comm, numbers > np.median(numbers), batch_size=5),
        "numbers": trained(meter, comm, numbers * [1, 1000], batch_size=5),
        "batch norm": trained(classifier(seed, *normalised), comm, batch_size=5),
        "one each": trained(classifier(seed, *on_vectors), comm, batch_size=3),
        "dice": trained(dice, comm, MASKS, batch_size=5),
        "even": trained(classifier(seed), comm, batch_size=6),
        "uneven": trained(classifier(seed), comm, batch_size=7, class_weight="balanced"),
        "empty": trained(classifier(seed), comm, batch_size=1),
        "augmented": trained(classifier(seed), comm, batch_size=5, augment=Augment(shift=0.2)),
        "masks": trained(segmenter, comm, MASKS, batch_size=5, augment=Augment(crop=4)),
    }


class Stopper(callbacks.Callback):
    def on_train_batch_end(self, batch, logs):
        self.model.stop_training = True


class Failure(callbacks.Callback):
    def on_train_batch_end(self, batch, logs):
        raise RuntimeError("a failure on one rank")


def error_of(call):
    try:
        call()
    except (ValueError, FloatingPointError) as error:
        return f"{type(error).__name__}: {error}"
    return ""


def together(comm, folder):
    last = comm.rank == comm.size - 1
    results = comparable_runs(comm)
    noisy = classifier(comm.rank, layers.BatchNormalization(), layers.Dropout(0.3))
    logger = callbacks.CSVLogger(folder / f"log-{comm.rank}.csv")
    results["noisy"] = trained(noisy, comm, batch_size=7, verbose=2, callbacks=[logger])
    results["stopped"] = trained(classifier(), comm, batch_size=2, callbacks=[Stopper()] * last)
    results["bad label"] = error_of(lambda: trained(classifier(), comm, Y + 5 * last))
    results["other data"] = error_of(lambda: trained(classifier(), comm, (Y + last) % 3))
    wild = classifier()
    wild.compile(pyconv.optimizers.SGD(1e38))
    results["diverged"] = error_of(lambda: trained(wild, comm, batch_size=2))
    results["threads"] = pyconv.info().threads
    (folder / f"{comm.rank}.pickle").write_bytes(pickle.dumps(results))


def fail_in_a_callback(comm, folder):
    trained(classifier(), comm, batch_size=2, callbacks=[Failure()] * (comm.rank == 1))


def fail_between_steps(comm, folder):
    for _ in classifier().fit_steps(X, Y, batch_size=2, comm=comm):
        if comm.rank == 1:
            raise RuntimeError("a failure on one rank")


if __name__ == "__main__":
    from mpi4py import MPI

    globals()[sys.argv[1]](MPI.COMM_WORLD, Path(sys.argv[2]))

"""Kills a checkpointing run at random moments. Run `python -m benchmarks.kills`.

Each run resumes from the files that the last one left. They must always open, and in the end hold
the weights of a run that was never stopped. The model is wide and an epoch is one step, so that
many kills land inside a save; each of those leaves its unfinished draft, which is how they are
counted.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np

import pyconv
from pyconv import layers
from pyconv.callbacks import Callback, ModelCheckpoint

KILLS = 50
LONGEST_RUN_SECONDS = 0.3


def new_model() -> pyconv.Model:
    """With Adam's state, its file takes 10 MB."""
    middle = layers.Flatten(), layers.Dense(1024, activation="relu"), layers.Dropout(0.2)
    return pyconv.Sequential([pyconv.Input((28, 28, 1)), *middle, layers.Dense(10)], seed=0)


def train(model: pyconv.Model, epochs: int, *callbacks: Callback) -> None:
    """Train on one fixed batch of noise."""
    x, y = np.random.default_rng(0).random((10, 28, 28, 1), np.float32), np.arange(10)
    model.fit(x, y, epochs=epochs, callbacks=callbacks, verbose=0)


def run_until_killed(last: Path, best: Path, started: Event) -> None:
    """Resume, and save the last and the best model after each epoch."""
    model = pyconv.load_model(last)
    started.set()
    train(model, 10**4, ModelCheckpoint(last), ModelCheckpoint(best, "loss", save_best_only=True))


def main() -> None:
    """Fail if a file does not open, or if the kills changed the result."""
    moments, context = random.Random(0), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        last, best = folder / "last.pyconv", folder / "best.pyconv"
        new_model().save(last)
        drafts = 0
        for _ in range(KILLS):
            started = context.Event()
            run = context.Process(target=run_until_killed, args=(last, best, started))
            run.start()
            started.wait(60)
            time.sleep(moments.uniform(0, LONGEST_RUN_SECONDS))
            if not run.is_alive():
                sys.exit("The run ended before it was killed.")
            run.kill()
            run.join()
            for path in list(folder.iterdir()):
                if path in (last, best):
                    pyconv.load_model(path)
                else:
                    drafts += 1
                    path.unlink()
        survivor = pyconv.load_model(last)
    train(unbroken := new_model(), survivor.epoch)
    same = all(map(np.array_equal, survivor.get_weights(), unbroken.get_weights()))
    print(
        f"{KILLS} kills, {drafts} of them while a file was being written: every model opened. "
        f"After {survivor.epoch} epochs the weights {'equal' if same else 'DIFFER from'} those of "
        "an unbroken run."
    )
    sys.exit(not same)


if __name__ == "__main__":
    main()

"""Kills a checkpointing run at random moments.

Each run resumes from the files that the last one left. They must always open, and in the end hold
the weights of a run that was never stopped. The model is wide and an epoch is one step, so that
many kills land inside a save; each of those leaves its unfinished draft, which is how they are
counted.
"""

import random
import subprocess
import sys
import time

import numpy as np
import pytest

import pyconv
from pyconv import layers
from pyconv.callbacks import ModelCheckpoint

pytestmark = pytest.mark.slow

KILLS = 50
LONGEST_RUN_SECONDS = 0.3


def new_model():
    """With Adam's state, its file takes 10 MB."""
    middle = layers.Flatten(), layers.Dense(1024, activation="relu"), layers.Dropout(0.2)
    return pyconv.Sequential([pyconv.Input((28, 28, 1)), *middle, layers.Dense(10)], seed=0)


def train(model, epochs, *callbacks):
    """Train on one fixed batch of noise."""
    x, y = np.random.default_rng(0).random((10, 28, 28, 1), np.float32), np.arange(10)
    model.fit(x, y, epochs=epochs, callbacks=callbacks, verbose=0)


def run_until_killed(last, best):
    """Resume, and save the last and the best model after each epoch."""
    model = pyconv.load_model(last)
    print("started", flush=True)
    train(model, 10**4, ModelCheckpoint(last), ModelCheckpoint(best, "loss", save_best_only=True))


def test_a_run_that_is_killed_resumes_to_the_same_weights(tmp_path):
    moments = random.Random(0)
    last, best = tmp_path / "last.pyconv", tmp_path / "best.pyconv"
    new_model().save(last)
    drafts = 0
    for _ in range(KILLS):
        with subprocess.Popen(
            [sys.executable, __file__, last, best], stdout=subprocess.PIPE
        ) as run:
            try:
                assert run.stdout.readline().strip() == b"started"
                time.sleep(moments.uniform(0, LONGEST_RUN_SECONDS))
                assert run.poll() is None, "The run ended before it was killed."
            finally:
                run.kill()
        for path in list(tmp_path.iterdir()):
            if path in (last, best):
                pyconv.load_model(path)
            else:
                drafts += 1
                path.unlink()
    survivor = pyconv.load_model(last)
    # How many strike a save depends on the machine's speed, so it is reported and not judged.
    print(f"{drafts} of {KILLS} kills struck a save, over {survivor.epoch} epochs.")
    train(unbroken := new_model(), survivor.epoch)
    for resumed, expected in zip(survivor.get_weights(), unbroken.get_weights(), strict=True):
        np.testing.assert_array_equal(resumed, expected)


if __name__ == "__main__":
    run_until_killed(*sys.argv[1:])

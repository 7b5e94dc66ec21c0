"""Training on real MPI ranks."""

import os
import pickle

import mpi_ranks
import numpy as np
import pytest
from launch import on_ranks


@pytest.fixture(scope="module", params=[2, 3])
def job(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    done = on_ranks(request.param, mpi_ranks.__file__, "together", folder)
    assert done.returncode == 0, done.stderr
    ranks = [pickle.loads((folder / f"{n}.pickle").read_bytes()) for n in range(request.param)]
    return ranks, done.stdout, folder


@pytest.fixture(scope="module")
def alone():
    return mpi_ranks.comparable_runs(None)


RUNS = ["even", "uneven", "empty", "augmented", "masks", "batch norm", "one each", "dice"]


@pytest.mark.parametrize("run", [*RUNS, "tags", "numbers"])
def test_ranks_end_where_one_process_does(job, alone, run):
    result, expected = job[0][0][run], alone[run]
    assert result["step"] == expected["step"]
    for actual, wanted in zip(result["weights"], expected["weights"], strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-4)
    for key, wanted in expected["history"].items():
        np.testing.assert_allclose(result["history"][key], wanted, rtol=1e-3)


@pytest.mark.parametrize("run", ["uneven", "empty", "noisy", "stopped"])
def test_replicas_stay_identical(job, run):
    first, *others = job[0]
    for other in others:
        np.testing.assert_equal(other[run], first[run])


def test_one_rank_can_stop_all(job):
    assert job[0][0]["stopped"]["step"] == 2


def test_the_first_rank_alone_prints_and_writes(job):
    _, output, folder = job
    assert [line[:9] for line in output.splitlines()] == ["Epoch 1/2", "Epoch 2/2"]
    assert [path.name for path in folder.glob("*.csv")] == ["log-0.csv"]


@pytest.mark.parametrize(
    ("run", "words"),
    [("bad label", "label 5"), ("other data", "differ in their data"), ("diverged", "Divergence")],
)
def test_every_rank_gets_the_error(job, run, words):
    assert all(words in rank[run] for rank in job[0])


def test_ranks_divide_the_processors(job):
    ranks = job[0]
    assert sum(rank["threads"] for rank in ranks) <= max(len(ranks), os.cpu_count())


@pytest.mark.parametrize("scenario", ["fail_in_a_callback", "fail_between_steps"])
def test_an_error_on_one_rank_ends_all(scenario, tmp_path):
    done = on_ranks(2, mpi_ranks.__file__, scenario, tmp_path)
    assert done.returncode != 0
    assert done.stderr.count("RuntimeError: a failure on one rank") == 1

"""Runs the tests of kernels and plans in the checking mode of checking.py."""

import checking
import pytest

from pyconv.engine.program import Program

CHECKED_TOPICS = {
    "checking",
    "data_augment",
    "every_layer",
    "fingerprint",
    "grouped_kernels",
    "kernel_edges",
    "kernels",
    "lone_kernels",
    "losses",
    "optimizers",
    "plans",
    "random_networks",
    "warp",
}


def pytest_addoption(parser):
    parser.addoption("--check-engine", action="store_true", help="checking mode for every test")


@pytest.fixture(autouse=True)
def checking_mode(request):
    wanted = request.path.stem.removeprefix("test_") in CHECKED_TOPICS
    with pytest.MonkeyPatch.context() as patch:
        if wanted or request.config.getoption("check_engine"):
            patch.setattr(Program, "run", checking.checked_run)
        yield

"""Kernels whose results a comparison of whole networks does not show, each run alone."""

import numpy as np
import pytest
from compare import INSTRUCTION_SETS, assert_close, running_on
from numpy.testing import assert_allclose, assert_array_equal
from reference import dropout

from pyconv.engine import forced
from pyconv.engine.builder import Builder
from pyconv.engine.options import current_options
from pyconv.engine.program import Program, Workspace
from pyconv.engine.shapes import Plane
from pyconv.engine.steps import Source
from pyconv.engine.storage import LINE, stored, zeros
from pyconv.engine.tasks import Buffer, Task

SIZES = [1, 3, 4, 15, 16, 17, 65]


@pytest.fixture(autouse=True, params=INSTRUCTION_SETS)
def each_instruction_set(request):
    with running_on(request.param, threads=2):
        yield


def run(kernel, blocks_of=1, **arguments):
    task = Task(kernel, arguments, 1e6, channels=blocks_of, channel_grain=LINE)
    Program([[task]], 1, current_options()).run(Workspace())


def padded(rows):
    """Each row is followed by NaN, which a kernel may read but must neither use nor overwrite."""
    return stored(np.pad(rows, [(0, 0), (0, LINE)], constant_values=np.nan))


@pytest.mark.parametrize("split", ["images", "rows"])
@pytest.mark.parametrize("rate", [0.1, 0.5, 1 - 2**-24])
@pytest.mark.parametrize("dims", [(1, 1, 1), (3, 5, 1), (1, 16, 16), (1, 1, 257), (7, 11, 13)])
def test_dropout(dims, rate, split):
    x, plane = np.random.default_rng(0).standard_normal((4, *dims), np.float32), Plane(*dims)
    with forced(split=split):
        builder = Builder(len(x), current_options(), {})
    y, values = Buffer(plane.size, kept=True), Source(plane).forward(builder)
    builder.pointwise("dropout", plane, x=values, y=y, salt=5, rate=rate)
    program = Program([builder.passes], len(x), builder.options, (plane.size, 0))
    controls = {"seed": 2**64 - 3, "step": 7, "first_sample": 11}
    program.run(workspace := Workspace(), x, **controls)
    expected = x.astype(float) * dropout.kept(x.shape, rate, salt=5, **controls) / (1 - rate)
    assert_allclose(program.read(workspace, y), expected.ravel(), rtol=1e-6)


@pytest.mark.parametrize("channels", SIZES)
@pytest.mark.parametrize("counts", [[5], [1, 9, 4], [3, 0, 2, 0]], ids=str)
def test_merge_moments(counts, channels):
    def moments(x):
        mean = x.sum(axis=0) / max(1, len(x))
        return np.array([np.full(channels, len(x)), mean, ((x - mean) ** 2).sum(axis=0)])

    x = np.random.default_rng(0).normal(50, 2, (sum(counts), channels))
    parts = padded([moments(part).ravel() for part in np.split(x, np.cumsum(counts)[:-1])])
    size, (total,) = 3 * channels, padded(np.zeros((1, 3 * channels)))
    run("merge_moments", parts=parts, sum=total, size=size, count=len(parts), stride=size + LINE)
    for ours, theirs in zip(total[:size].reshape(3, -1), moments(x), strict=True):
        assert_close(ours, theirs)
    assert np.isnan(total[size:]).all()


def reduced(start, rows, accumulate):
    """The sum, and the fault flag."""
    size, (total,), fault = len(start), padded([start]), zeros(1)
    parts = {"parts": padded(rows) if len(rows) else None, "count": len(rows)}
    arguments = {"sum": total, "size": size, "stride": size + LINE, "fault": fault}
    run("reduce_partials", size, accumulate=accumulate, **parts, **arguments)
    assert np.isnan(total[size:]).all()
    return total[:size], fault[0]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("count", "accumulate"), [(1, 0), (5, 0), (0, 1), (1, 1), (5, 1)])
def test_reduce_partials(count, accumulate, size):
    values = np.random.default_rng(0).normal(size=(1 + count, size))
    total, fault = reduced(
        values[0] if accumulate else np.full(size, np.nan), values[1:], accumulate
    )
    assert_close(total, values[1 - accumulate :].sum(axis=0), floor=1)
    assert fault == 0


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e20])
@pytest.mark.parametrize("place", [0, 16, 34])
@pytest.mark.parametrize(("count", "row"), [(0, 0), (2, 0), (2, 2)])
def test_reduce_partials_flags_a_sum_whose_square_is_not_finite(count, row, place, value):
    values = np.ones((1 + count, 35))
    values[row, place] = value
    assert reduced(values[0], values[1:], accumulate=True)[1] == 1


@pytest.mark.parametrize("fault", [0, 1, 3])
def test_count_step(fault):
    start = np.array([0, 2**32 - 1, 2**53, 9])
    counters = start.copy()
    run("count_step", fault=stored([fault]), counters=counters, size=3)
    assert_array_equal(counters, start + np.array([1, 1, 1, 0]) * (fault == 0))

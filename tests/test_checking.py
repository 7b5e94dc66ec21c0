"""The checking mode catches each kind of planted fault."""

import numpy as np
import pytest
from compare import Case, behind_a_conv
from networks import graph, residual

from pyconv import layers
from pyconv.engine import forced, memory, schedule
from pyconv.engine.options import current_options
from pyconv.engine.program import Program, Workspace
from pyconv.engine.shapes import Plane
from pyconv.engine.storage import zeros
from pyconv.engine.tasks import Buffer, Task

PLANE = Plane(4, 4, 1)


def source(y, plane=PLANE):
    arguments = {"coefficients": None, "y": y, "plane": plane, "source": 0}
    return Task("read_source", arguments, 1, plane.height, pointwise=True)


def relu(x, y, pointwise=True):
    arguments = {"x": x, "y": y, "plane": PLANE, "parameter": 6}
    return Task("relu_forward", arguments, 1, PLANE.height, pointwise=pointwise)


def reduce(parts, total, fault=None):
    sizes = {"size": 4, "count": 1, "stride": 0, "accumulate": False}
    return Task("reduce_partials", {"parts": parts, "sum": total, "fault": fault, **sizes}, 1)


def run(*segments, split="images"):
    program = Program(segments, 2, current_options()._replace(split=split), (PLANE.size, 0))
    workspace = Workspace()
    program.run(workspace, np.ones((2, 4, 4), np.float32))
    return program, workspace


@pytest.mark.parametrize("local", [False, True])
def test_a_write_one_float_past_a_buffer(local):
    short = Buffer(PLANE.size - 1, kept=not local)
    with pytest.raises(AssertionError, match="guard after y of read_source"):
        run([source(short)])


def test_what_no_kernel_wrote_is_nan():
    y = Buffer(PLANE.size + 1, kept=True)
    program, workspace = run([source(y)])
    assert np.isnan(program.read(workspace, y)).reshape(2, -1).sum(axis=1).tolist() == [1, 1]


def test_a_buffer_that_is_read_first():
    with pytest.raises(AssertionError, match="Nothing has written x of relu_forward"):
        run([relu(Buffer(PLANE.size), Buffer(PLANE.size))])


def test_a_write_after_a_read():
    shared = zeros(4)
    with pytest.raises(AssertionError, match=r"reads parts while .* writes sum"):
        run([reduce(shared, zeros(4)), reduce(zeros(4), shared)])


def test_two_writes_to_views_of_one_array():
    shared = zeros(8)
    run([reduce(zeros(4), shared[:4]), reduce(zeros(4), shared[4:])])
    with pytest.raises(AssertionError, match=r"writes sum while .* writes sum"):
        run([reduce(zeros(4), shared[:4]), reduce(zeros(4), shared[3:7])])


def test_many_may_set_a_flag_but_none_may_read_it_meanwhile():
    fault, counters = zeros(1), np.zeros(1, np.int64)
    setters = [reduce(zeros(4), zeros(4), fault) for _ in range(2)]
    reader = Task("count_step", {"fault": fault, "counters": counters, "size": 1}, 1)
    run(setters, [reader])
    assert counters == 1  # although the checking mode runs everything twice
    with pytest.raises(AssertionError, match=r"sets fault while count_step"):
        run([*setters, reader])


def test_slices_that_all_write_one_array():
    with pytest.raises(AssertionError, match="every slice of read_source"):
        run([source(zeros(PLANE.size))])


def test_a_band_that_overwrites_what_its_neighbour_reads():
    x, y = Buffer(PLANE.size), Buffer(PLANE.size)
    run([source(x)], [relu(x, y), relu(y, x)], split="rows")
    with pytest.raises(AssertionError, match=r"reads x while relu_forward .* writes y"):
        run([source(x)], [relu(x, y, pointwise=False), relu(y, x)], split="rows")


def test_a_scheduler_that_leaves_out_barriers(monkeypatch):
    monkeypatch.setattr(schedule.Stage, "admits", lambda stage, task, cut: stage.cut == cut)
    case = Case(lambda: behind_a_conv((6, 6, 3), layers.Conv2D(2, 3, padding="same")))
    with forced(split="rows"), pytest.raises(AssertionError, match="races"):
        case.check()


@pytest.mark.parametrize(("local", "message"), [(False, "races"), (True, "share memory")])
def test_memory_that_is_reused_too_soon(monkeypatch, local, message):
    pack = memory._pack

    def pack_too_tightly(blocks):
        for block in blocks:
            if block.local == local:
                block.last = block.first - 1
        return pack(blocks)

    monkeypatch.setattr(memory, "_pack", pack_too_tightly)
    case = Case(lambda: graph((6, 6, 2), residual))
    with forced(split="images"), pytest.raises(AssertionError, match=message):
        case.check()

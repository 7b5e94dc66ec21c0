"""Commands that run at the same time, are killed, or are interrupted as they start."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from launch import console_script, interrupted_at, on_ranks

import pyconv
from pyconv import cli
from pyconv.cli.claims import claimed

TRAIN = "train set.npz --epochs 2"
# The command, which stops before a function of `module` until it reads a line.
HELD = """
import sys
from pyconv.__main__ import main
from pyconv.cli import {module} as module

def hold(*arguments, go_on=module.{function}):
    print("held", flush=True)
    sys.stdin.readline()
    module.{function} = go_on
    return go_on(*arguments)

module.{function} = hold
sys.exit(main())
"""
BEFORE_ANY_FILE = {"module": "planning", "function": "new_run"}
AFTER_THE_LAST_EPOCH = {"module": "train", "function": "_conclude"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 1), np.uint8)
    np.savez("set.npz", x=images, y=np.arange(40) % 2)


@pytest.fixture
def run(capsys):
    def run(line, code=0):
        assert cli.main(line.split()) == code, capsys.readouterr()
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return run


@pytest.fixture
def hold():
    processes = []

    def hold(line, place):
        command = [sys.executable, "-c", HELD.format(**place), *line.split()]
        pipe = subprocess.PIPE
        processes.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        assert "held\n" in processes[-1].stdout
        return processes[-1]

    yield hold
    for process in processes:
        with process:
            process.kill()


def finish(process):
    process.communicate("\n")
    assert process.returncode == 0


def files():
    return {path.name for path in Path().iterdir()} - {"set.npz"}


def seeds():
    return {name: pyconv.load_model(name).seed for name in files()}


@pytest.mark.parametrize("place", [BEFORE_ANY_FILE, AFTER_THE_LAST_EPOCH])
def test_a_second_run_on_the_same_files_is_refused(run, hold, place):
    first = hold(f"{TRAIN} --seed 1 --out set.pyconv", place)
    Path("link.pyconv").symlink_to("set.pyconv")
    for options in (
        "--out set.pyconv",
        "--out set --overwrite",
        "--out set.last.pyconv --resume",
        "--out set.last --overwrite",  # its model file is the other's last
        "--out link.pyconv --overwrite",
        "--overwrite",
        "--resume",
    ):
        (message,) = run(f"{TRAIN} {options}", 1).splitlines()
        assert message.startswith("Error: Another pyconv command is writing ")
    Path("link.pyconv").unlink()
    finish(first)
    assert seeds() == {"set.pyconv": 1, "set.last.pyconv": 1}


def test_runs_without_a_name_take_different_ones(run, hold):
    first = hold(f"{TRAIN} --seed 1", BEFORE_ANY_FILE)
    assert run(f"{TRAIN} --seed 2").endswith("Saved model: set-2.pyconv\n")
    finish(first)
    assert seeds() == {
        "set.pyconv": 1,
        "set.last.pyconv": 1,
        "set-2.pyconv": 2,
        "set-2.last.pyconv": 2,
    }


@pytest.mark.parametrize(
    ("place", "options"), [(BEFORE_ANY_FILE, ""), (AFTER_THE_LAST_EPOCH, "--resume")]
)
def test_a_killed_run_blocks_nothing(run, hold, place, options):
    killed = hold(TRAIN, place)
    killed.kill()
    killed.wait()
    run(f"{TRAIN} {options}")
    assert files() == {"set.pyconv", "set.last.pyconv"}


def test_ranks_share_one_claim():
    arguments = ("-m", "pyconv", *TRAIN.split(), "--mpi", "--out", "m")
    with claimed(Path("m.pyconv")):
        done = on_ranks(2, *arguments)
    assert done.returncode != 0
    assert done.stderr.count("Error: Another pyconv command") == 1
    assert on_ranks(2, *arguments).returncode == 0
    assert files() == {"m.pyconv", "m.last.pyconv"}


@pytest.mark.parametrize(
    ("line", "name"), [("predict set.pyconv set.npz", "p.csv"), ("export set.pyconv", "m.onnx")]
)
def test_other_commands_claim_their_file(run, line, name):
    run(TRAIN)
    with claimed(Path(name)):
        assert "Another pyconv command" in run(f"{line} --out {name} --overwrite", 1)
    run(f"{line} --out {name}")
    assert files() == {"set.pyconv", "set.last.pyconv", name}


def test_the_longest_name_can_be_claimed(run):
    name = "n" * 243
    run(f"{TRAIN} --out {name}")
    assert files() == {f"{name}.pyconv", f"{name}.last.pyconv"}


def test_a_file_system_without_locks_gets_a_warning(monkeypatch, capsys):
    def refuse(self):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(FileLock, "acquire", refuse)
    assert cli.main(TRAIN.split()) == 0
    assert capsys.readouterr().err.count("has no locks") == 1
    assert files() == {"set.pyconv", "set.last.pyconv"}


@pytest.mark.parametrize("script", [False, True])
@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("pyconv.support.interrupts", "raised"),
        ("pyconv._core", "converted"),
        ("pyconv.__main__", "raised"),
        ("numpy", "converted"),
        ("typer", "dropped"),
        ("pyconv.cli.planning", "raised"),
        ("pyconv.cli.planning", "dropped"),
        ("filelock", "converted"),
        ("pyconv.training.display", "converted"),  # with the files claimed
    ],
)
def test_ctrl_c_during_an_import_is_quiet(tmp_path, tmp_path_factory, script, module, how):
    program = (
        [console_script("pyconv", tmp_path_factory.mktemp("bin"))] if script else ["-m", "pyconv"]
    )
    done = interrupted_at(module, [*program, *TRAIN.split()], tmp_path, how)
    assert (done.returncode, done.stderr.strip()) == (130, "")
    assert not files()


def test_an_ignored_ctrl_c_stays_ignored(tmp_path):
    done = interrupted_at("numpy", ["-m", "pyconv", "info"], tmp_path, "dropped", signal.SIG_IGN)
    assert (done.returncode, done.stderr) == (0, "")


def test_importing_the_library_loads_the_extension_and_leaves_ctrl_c_alone():
    Path("tool").mkdir()
    Path("tool/__main__.py").touch()
    Path("tool/__init__.py").write_text(
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import pyconv\n"
        "assert signal.getsignal(signal.SIGINT) is signal.default_int_handler\n"
        "assert 'pyconv._core' in sys.modules and 'numpy' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-m", "tool", "pyconv"], check=True)

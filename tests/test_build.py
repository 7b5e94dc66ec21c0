"""What the compiled extension holds, and what loading it does to the process."""

import os
import platform
import re
import subprocess
import sys

import pytest

from pyconv import _core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files, and asks libgomp")


def import_pyconv(**variables):
    """Give the spin count that libgomp took, and the one left in the environment."""
    usual = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    code = "import os, pyconv; print(os.environ.get('GOMP_SPINCOUNT'))"
    done = subprocess.run(
        [sys.executable, "-c", code],
        env={**usual, **variables, "OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    return int(re.search(r"GOMP_SPINCOUNT = '(\d+)'", done.stderr)[1]), done.stdout.strip()


def test_idle_threads_spin_briefly_and_other_libraries_keep_their_own_setting():
    spins, left = import_pyconv()
    assert 0 < spins <= 30_000  # a tenth of libgomp's default
    assert left == "None"


def test_the_users_own_choice_of_waiting_stands():
    assert import_pyconv(GOMP_SPINCOUNT="7") == (7, "7")
    assert import_pyconv(OMP_WAIT_POLICY="passive") == (0, "None")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has optional vectors")
def test_wide_instructions_stay_in_their_own_namespaces():
    """The linker keeps one copy of a shared template. An AVX copy would crash older processors."""
    command = ["objdump", "--disassemble", "--demangle", "--no-show-raw-insn", _core.__file__]
    _, *parts = re.split(r"(?m)^\w+ <(.+)>:$", subprocess.check_output(command, text=True))
    functions = list(zip(parts[::2], parts[1::2], strict=True))
    for instruction, namespace in [(r":\tv\w+ ", "pyconv::avx"), ("%zmm", "pyconv::avx512")]:
        users = [name for name, code in functions if re.search(instruction, code)]
        assert users
        # An initializer would run on every processor, whatever its name.
        assert [name for name in users if namespace not in name or "_GLOBAL_" in name] == []

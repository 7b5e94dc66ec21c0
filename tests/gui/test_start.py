import pytest
from launch import console_script, interrupted_at


@pytest.mark.parametrize("module", ["pyconv._core", "numpy", "PyQt6.QtWidgets", "pyqtgraph"])
def test_ctrl_c_before_the_window_opens_is_quiet(tmp_path, module):
    script = console_script("pyconv-gui", tmp_path)
    done = interrupted_at(module, [script], tmp_path, "converted")
    assert (done.returncode, done.stderr) == (130, "")

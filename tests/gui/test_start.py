import pytest
from launch import console_script, interrupted_at


@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("pyconv", "raised"),
        ("pyconv._core", "converted"),
        ("numpy", "converted"),
        ("PyQt6.QtWidgets", "converted"),
        ("pyqtgraph", "dropped"),
    ],
)
def test_ctrl_c_before_the_window_opens_is_quiet(tmp_path, module, how):
    script = console_script("pyconv-gui", tmp_path)
    done = interrupted_at(module, [script], tmp_path, how)
    assert (done.returncode, done.stderr) == (130, "")

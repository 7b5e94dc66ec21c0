"""What the app needs from the machine. Checked first, since Qt aborts where it could explain."""

import importlib.util
import os
import sys

from .system_libraries import missing_packages


def has_display() -> bool:
    """Whether there is somewhere to open a window."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform in ("win32", "darwin") or any(os.environ.get(name) for name in names)


def missing() -> str | None:
    """What to install before the app can open, if anything."""
    if modules := [name for name in ("PyQt6", "pyqtgraph") if not importlib.util.find_spec(name)]:
        return (
            f"The app needs {' and '.join(modules)}. Install with\n\n"
            f"    {sys.executable} -m pip install {' '.join(modules)}\n"
        )
    if packages := missing_packages():
        return (
            "Qt needs some system libraries. On Debian or Ubuntu, install them with\n\n"
            f"    sudo apt-get install {' '.join(packages)}\n"
        )
    return None

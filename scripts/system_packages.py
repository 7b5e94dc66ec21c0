"""Install what the build and Qt need from a Linux system, or print the command that does.

`make` runs this before there is an environment, so it uses the standard library alone.
With --ci, it adds what .ci/run needs.
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from gui.system_libraries import missing_packages

_FOR_CI = [
    *("git", "xauth", "xdotool", "xvfb"),  # scripts/installs.py
    *("clang", "libomp-dev", "g++", "g++-aarch64-linux-gnu", "qemu-user"),  # scripts/variants.py
]


def is_installed(package: str) -> bool:
    """Whether Debian's package manager has installed it."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, check=False).stdout == b"installed"


def missing_build_packages() -> list[str]:
    """Name the Debian packages that building the extension in a virtual environment lacks."""
    python = f"python{sysconfig.get_python_version()}"
    present = {
        "g++": "CXX" in os.environ or shutil.which("g++"),
        f"{python}-dev": Path(sysconfig.get_path("include"), "Python.h").exists(),
        f"{python}-venv": importlib.util.find_spec("ensurepip"),
    }
    return [package for package, found in present.items() if not found]


def install(packages: list[str]) -> bool:
    """Install through apt if that needs no password, and say whether it worked."""
    sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not all(map(shutil.which, ["apt-get", *sudo[:1]])):
        return False
    print(f"Installing {' '.join(packages)}", flush=True)
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    # One unreachable source fails the update, though the others may have all that is needed.
    subprocess.run([*apt, "update"], check=False)
    command = [*apt, "install", "--yes", "--no-install-recommends", *packages]
    return subprocess.run(command, check=False).returncode == 0


def main() -> int:
    """Return 1 if the build cannot go on. Training needs none of Qt's libraries."""
    if sys.platform != "linux":
        return 0
    for_build = missing_build_packages()
    if "--ci" in sys.argv:
        for_build += [package for package in _FOR_CI if not is_installed(package)]
    packages = for_build + missing_packages()
    if not packages or install(packages):
        return 0
    print(
        "Some system packages are missing. On Debian or Ubuntu, install them with\n\n"
        f"    sudo apt-get install {shlex.join(packages)}\n",
        file=sys.stderr,
    )
    return int(bool(for_build))


if __name__ == "__main__":
    sys.exit(main())

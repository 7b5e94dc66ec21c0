"""Debian's Python for 64-bit Arm, unpacked into a folder for qemu-user to run.

apt works on lists of its own here, so the system gains no architecture and no package.
"""

import subprocess
import sys
from pathlib import Path

_DEBIAN = ["python3", "libpython3-dev", "libgomp1", "libstdc++6"]
_WHEELS = ["numpy", "rich", "hypothesis", "pytest", "pytest-timeout"]
_PLATFORMS = ["manylinux_2_28_aarch64", "manylinux2014_aarch64"]


def unpack(root: Path) -> str:
    """Fill `root` once, with what the kernel tests import. Return the Python's version."""
    done, contents = root / "contents", " ".join([*_DEBIAN, *_WHEELS])
    if not done.exists() or done.read_text() != contents:
        for package in _download(root / "apt"):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
        if not (root / "lib").exists():  # From Debian 13 on, packages use /usr alone.
            (root / "lib").symlink_to("usr/lib")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-compile"]
        pip += ["--only-binary=:all:", f"--python-version={_version(root)}"]
        pip += [f"--platform={platform}" for platform in _PLATFORMS]
        pip.append(f"--target={root}/usr/lib/python3/dist-packages")
        subprocess.run([*pip, *_WHEELS], check=True)
        done.write_text(contents)
    return _version(root)


def _version(root: Path) -> str:
    return (root / "usr/bin/python3").resolve().name.removeprefix("python")


def _download(folder: Path) -> list[Path]:
    for part in ("lists", "archives"):
        (folder / part / "partial").mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State": folder,
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    # One unreachable source fails the update, though the others may have all that is needed.
    subprocess.run([*apt, "update"], check=False)
    install = ["install", "--yes", "--download-only", "--no-install-recommends", *_DEBIAN]
    subprocess.run([*apt, *install], check=True)
    return sorted((folder / "archives").glob("*.deb"))

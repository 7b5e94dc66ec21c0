"""Install pyconv as a user would, in a new environment outside the checkout, and use it.

Needs a display with no other pyconv on it, and xdotool: run it under xvfb-run.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Only a hang takes this long, however busy the machine is.
PATIENCE_SECONDS = 600

# The wheel must run on the OpenMP runtime that it carries, since few systems have one.
_OWN_RUNTIME = """
import pyconv
runtimes = {line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}
assert runtimes and all("/pyconv_cnn.libs/" in path for path in runtimes), runtimes
"""
_TRAINED_WITHOUT_QT = """
import importlib.util, sys
import pyconv
assert pyconv.__file__.startswith(sys.prefix), pyconv.__file__
assert not importlib.util.find_spec("PyQt6")
_, accuracy = pyconv.load_model("digits.pyconv").evaluate(pyconv.data.load("digits"), verbose=0)
print(f"{accuracy:.1%} of the digits are right: Python {sys.version.split()[0]}, {pyconv.info()}")
assert accuracy > 0.9
"""


class Environment:
    """A new virtual environment, whose own programs are the only ones on its PATH."""

    def __init__(self, folder: Path, python: str) -> None:
        self.folder, self.bin = folder, folder / "env" / "bin"
        subprocess.run([python, "-m", "venv", self.bin.parent], check=True)
        unset = ("CC", "CXX", "PYTHONPATH", "WAYLAND_DISPLAY")
        self.variables = {name: value for name, value in os.environ.items() if name not in unset}
        self.variables |= {"PATH": str(self.bin), "QT_QPA_PLATFORM": "xcb"}
        self.variables |= {"PYCONV_CACHE": str(folder), "XDG_CONFIG_HOME": str(folder)}

    def run(self, program: str, *arguments: str, **variables: str) -> None:
        """Run one of its programs, which must succeed."""
        command = [str(self.bin / program), *arguments]
        subprocess.run(command, cwd=self.folder, env=self.variables | variables, check=True)

    def install(self, *arguments: str, **variables: str) -> None:
        """Run `pip install`."""
        self.run("pip", "install", "--quiet", "--no-compile", *arguments, **variables)

    def open_app(self) -> None:
        """Wait for a window whose title names a network on data, and close it with Ctrl-C."""
        search = ["xdotool", "search", "--onlyvisible", "--name", " on .*pyconv$", "getwindowname"]
        deadline = time.monotonic() + PATIENCE_SECONDS
        with tempfile.TemporaryFile("w+") as log:
            command = [self.bin / "pyconv-gui"]
            app = subprocess.Popen(command, cwd=self.folder, env=self.variables, stderr=log)
            try:
                while not (opened := subprocess.run(search, check=False).returncode == 0):
                    if app.poll() is not None or time.monotonic() > deadline:
                        break
                    time.sleep(0.5)
                app.send_signal(signal.SIGINT)
                code = app.wait(PATIENCE_SECONDS)
            finally:
                app.kill()
            log.seek(0)
            errors = log.read()
        if not opened or code or "Traceback" in errors:
            sys.exit(f"{errors}The app {'opened' if opened else 'did not open'}; exit code {code}.")


def main() -> None:
    """Train from the command line without Qt, then add the app and open it."""
    parser = argparse.ArgumentParser(prog="python -m scripts.installs", description=__doc__)
    parser.add_argument("source", choices=["wheel", "git"], help="dist/*.whl, or the last commit")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--torch", action="store_true", help="also train beside PyTorch")
    options = parser.parse_args()
    print(f"== {options.source} on {options.python}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        environment = Environment(Path(folder), options.python)
        if options.source == "wheel":
            (wheel,) = (ROOT / "dist").glob("*.whl")
            environment.install(str(wheel))
            environment.run("python", "-c", _OWN_RUNTIME)
        else:
            environment.install(f"git+{ROOT.as_uri()}", PATH=os.environ["PATH"])
        environment.run("pyconv", "train", "digits", "--epochs=3", "--out=digits.pyconv")
        environment.run("python", "-c", _TRAINED_WITHOUT_QT)
        environment.install("pyconv-cnn[gui]")  # The installed copy satisfies the name.
        environment.open_app()
        if options.torch:
            environment.install(f"--constraint={ROOT}/benchmarks/requirements.txt", "torch")
            suite = ["beside-torch", "--seconds=0", f"--python={environment.bin / 'python'}"]
            command = [sys.executable, "-m", "benchmarks", *suite, f"--json={folder}/results.json"]
            subprocess.run(command, cwd=ROOT, env=environment.variables, check=True)


if __name__ == "__main__":
    main()

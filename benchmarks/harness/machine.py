"""What Linux reports of the machine and of this process."""

import os
import platform
import time
from pathlib import Path


def peak_megabytes() -> float:
    """Return the most memory that this process has held."""
    # getrusage would include the memory of the process that started this one.
    return _megabytes("VmHWM")


def resident_megabytes() -> float:
    """Return the memory that this process holds now."""
    return _megabytes("VmRSS")


def others_cpu_seconds() -> float:
    """Read a clock that runs while other processes compute on this one's cores."""
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    # The first three columns are user, nice and system time.
    ticks = sum(sum(map(int, columns[:3])) for name, *columns in lines if name in cores)
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()


def describe_machine() -> str:
    """Name the processor, the cores that the race may use, and Python."""
    processor = _proc_field("cpuinfo", "model name") or platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"


def _megabytes(name: str) -> float:
    return int(_proc_field("self/status", name).split()[0]) * 1024 / 1e6


def _proc_field(file: str, name: str) -> str:
    """Return a `name: value` entry of a file in /proc, or "" if it has none."""
    entries = (line.partition(":") for line in Path("/proc", file).read_text().splitlines())
    return next((value.strip() for key, _, value in entries if key.strip() == name), "")

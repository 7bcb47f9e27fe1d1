"""The time and the peak memory of a process."""

import math
import os
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    # Leaves out mapped files, such as libraries and key indexes, which the kernel can evict.
    peak_anonymous_megabytes: float


class MemoryWatch:
    """The peak memory of a process, which must not be reaped within the `with` block."""

    def __init__(self, pid: int) -> None:
        self._status = Path(f"/proc/{pid}/status")
        self._kilobytes = {"VmHWM": 0, "RssAnon": 0}
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    @property
    def megabytes(self) -> float:
        return self._kilobytes["VmHWM"] / 1024

    @property
    def anonymous_megabytes(self) -> float:
        return self._kilobytes["RssAnon"] / 1024

    def _watch(self) -> None:
        # Polled, since the peak that wait4 reports starts from this process's own size at the fork.
        while not self._finished.wait(_POLL_SECONDS):
            for line in self._status.read_text().splitlines():
                name, _, value = line.partition(":")
                if name in self._kilobytes:
                    self._kilobytes[name] = max(self._kilobytes[name], int(value.split()[0]))


def measure(command: Sequence[str | Path]) -> Measurement:
    """Runs `command` with its output discarded, and raises if it fails."""
    started = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
        MemoryWatch(process.pid) as memory,
    ):
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - started
        cpu = cpu_seconds(process.pid)
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}")
    return Measurement(seconds, cpu, memory.megabytes, memory.anonymous_megabytes)


def cpu_seconds(pid: int) -> float:
    """The user and system time of all the threads of a process so far."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]

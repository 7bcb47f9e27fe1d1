"""The time and the peak memory of a process and its descendants."""

import itertools
import math
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from process_tree import POLLS_PER_SEARCH, cpu_seconds, megabytes, tree

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    # Leaves out mapped files, such as libraries and key indexes, which the kernel can evict.
    peak_anonymous_megabytes: float


class MemoryWatch:
    """The peak memory of a process and its descendants. Do not reap it within the `with` block."""

    def __init__(self, pid: int, poll_seconds: float = _POLL_SECONDS) -> None:
        self.megabytes = 0.0
        self.anonymous_megabytes = 0.0
        self._pid = pid
        self._poll_seconds = poll_seconds
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()
        self._sample(tree(self._pid))

    def _watch(self) -> None:
        # Polled, since the peak that wait4 reports starts from this process's own size at the fork.
        for polls in itertools.count():
            if self._finished.wait(self._poll_seconds):
                return
            if polls % POLLS_PER_SEARCH == 0:
                processes = tree(self._pid)
            self._sample(processes)

    def _sample(self, processes: list[int]) -> None:
        sizes = [megabytes(pid, "status", "VmHWM", "RssAnon", "RssFile") for pid in processes]
        highest, anonymous, mapped = zip(*sizes, strict=True)
        # The processes map the same libraries, which count once.
        self.megabytes = max(self.megabytes, *highest, sum(anonymous) + max(mapped))
        self.anonymous_megabytes = max(self.anonymous_megabytes, sum(anonymous))


def measure(
    command: Sequence[str | Path],
    poll_seconds: float = _POLL_SECONDS,
    output: IO[str] | int = subprocess.DEVNULL,
) -> Measurement:
    """Runs `command`, and raises if it fails."""
    started = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=output) as process,
        MemoryWatch(process.pid, poll_seconds) as memory,
    ):
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - started
        cpu = cpu_seconds(process.pid)
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}")
    return Measurement(seconds, cpu, memory.megabytes, memory.anonymous_megabytes)


def median_of(runs: Sequence[Measurement]) -> Measurement:
    """The median times, and the highest peaks."""
    return Measurement(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        max(run.peak_megabytes for run in runs),
        max(run.peak_anonymous_megabytes for run in runs),
    )


def percentile(values: Sequence[float], percent: int) -> float:
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]

"""Times a program and its descendants, and ends them at a limit of time or memory."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from process_tree import POLLS_PER_SEARCH, cpu_seconds, megabytes, tree
from report import note

_POLL_SECONDS = 0.02
_LOG_CHARACTERS = 3000


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    environment: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Limits:
    seconds: int
    megabytes: int


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    # Why the time does not count, such as "over 600 s".
    failure: str = ""
    cpu_seconds: float = 0


def run_within(limits: Limits, command: Command, folder: Path) -> Run:
    """Runs in `folder`. The end of the output is shown if the program fails."""
    log = folder / "output.log"
    with log.open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command.arguments,
            cwd=folder,
            env=command.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    with process, ThreadPoolExecutor(1) as waiter:
        try:
            run = _watch(process.pid, started, waiter.submit(_end_time, process.pid), limits)
        finally:
            # Before it is reaped, while the group's id cannot be another's.
            os.killpg(process.pid, signal.SIGKILL)
    if run.failure or process.returncode == 0:
        return run
    note(log.read_text(errors="replace")[-_LOG_CHARACTERS:])
    return Run(run.seconds, run.peak_megabytes, f"failed with status {process.returncode}")


def _end_time(pid: int) -> float:
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    return time.perf_counter()


def _watch(pid: int, started: float, ended: Future[float], limits: Limits) -> Run:
    peak, polls, processes = 0.0, 0, [pid]
    while not wait([ended], _POLL_SECONDS).done:
        if polls % POLLS_PER_SEARCH == 0:
            processes = tree(pid)
        polls += 1
        sizes = [megabytes(each, "status", "VmRSS", "VmHWM") for each in processes]
        peak = max(peak, sum(now for now, _ in sizes), *(highest for _, highest in sizes))
        seconds = time.perf_counter() - started
        if peak > limits.megabytes:
            return Run(seconds, peak, f"over {limits.megabytes:,} MB")
        if seconds > limits.seconds:
            return Run(seconds, peak, f"over {limits.seconds:,} s")
    return Run(ended.result() - started, peak, cpu_seconds=cpu_seconds(pid))

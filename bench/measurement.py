"""The time and the peak memory of one command."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    # Leaves out mapped files, such as libraries and key indexes, which the kernel can evict.
    peak_anonymous_megabytes: float


def measure(command: Sequence[str | Path]) -> Measurement:
    """Runs `command` with its output discarded, and raises if it fails."""
    # Polled, since the peak that wait4 reports starts from this process's own size at the fork.
    peak_kilobytes = {"VmHWM": 0, "RssAnon": 0}
    finished = threading.Event()

    def watch(pid: int) -> None:
        while not finished.wait(_POLL_SECONDS):
            for line in Path(f"/proc/{pid}/status").read_text().splitlines():
                name, _, value = line.partition(":")
                if name in peak_kilobytes:
                    peak_kilobytes[name] = max(peak_kilobytes[name], int(value.split()[0]))

    before = os.times()
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        watcher = threading.Thread(target=watch, args=[process.pid])
        watcher.start()
        try:
            # Not reaped yet, so that the watcher never reads a process that is gone.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            seconds = time.perf_counter() - started
        finally:
            finished.set()
            watcher.join()
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}")
    after = os.times()
    return Measurement(
        seconds,
        after.children_user + after.children_system - before.children_user - before.children_system,
        peak_kilobytes["VmHWM"] / 1024,
        peak_kilobytes["RssAnon"] / 1024,
    )

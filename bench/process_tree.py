"""The CPU time and the memory of a process together with all its descendants."""

import os
import time
from contextlib import suppress
from pathlib import Path

# Finding the descendants takes a read for each thread, on the cores that are being measured.
POLLS_PER_SEARCH = 10


def tree(pid: int) -> list[int]:
    """The process first, and then its descendants."""
    children: list[str] = []
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                children += (thread / "children").read_text().split()
    return [pid, *(each for child in children for each in tree(int(child)))]


def cpu_seconds(pid: int) -> float:
    """The user and system time so far, including descendants that have ended and been reaped."""
    seconds = 0.0
    for each in tree(pid):
        with suppress(OSError):
            # The id that clock_getcpuclockid returns. /proc counts only in steps of 10 ms.
            seconds += time.clock_gettime(~each << 3 | 2)
            reaped = Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[13:15]
            seconds += sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
    return seconds


def megabytes(pid: int, file: str, *names: str) -> list[float]:
    """Sizes of one process from a file of /proc. They are zero if the process has ended."""
    sizes = dict.fromkeys(names, 0.0)
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/{file}").read_text().splitlines():
            name, _, value = line.partition(":")
            if name in sizes:
                sizes[name] = int(value.split()[0]) / 1024
    return list(sizes.values())


def anonymous_megabytes(pid: int) -> float:
    """The tree's resident memory without mapped files, which its processes would each count.

    PSS would be more exact, but reading it walks every page, which takes most of a core.
    """
    return sum(megabytes(each, "status", "RssAnon")[0] for each in tree(pid))

"""How a process spreads its work over its threads, from samples of /proc."""

import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Self

_POLL_SECONDS = 0.01


class ThreadWatch:
    """Samples within a `with` block. The process may use `cores` cores."""

    def __init__(self, pid: int, cores: int) -> None:
        self._tasks = Path(f"/proc/{pid}/task")
        self._cores = cores
        self._ticks: dict[str, int] = {}
        # The number of samples, by how many cores the runnable threads could fill.
        self._samples: Counter[int] = Counter()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    @property
    def busiest_seconds(self) -> float:
        """The CPU time of the thread that has used the most."""
        return max(self._ticks.values(), default=0) / os.sysconf("SC_CLK_TCK")

    @property
    def serial_share(self) -> float:
        """The share of the work that was done while no other thread was ready to run."""
        return self._samples[1] / max(1, sum(n * count for n, count in self._samples.items()))

    def _watch(self) -> None:
        while not self._finished.wait(_POLL_SECONDS):
            runnable = 0
            with suppress(FileNotFoundError, ProcessLookupError):
                for task in self._tasks.iterdir():
                    with suppress(FileNotFoundError, ProcessLookupError):
                        fields = (task / "stat").read_bytes().rpartition(b")")[2].split()
                        runnable += fields[0] == b"R"
                        self._ticks[task.name] = int(fields[11]) + int(fields[12])
            self._samples[min(runnable, self._cores)] += 1

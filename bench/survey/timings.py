"""The times of named operations at several sizes, as a table with the slowest first."""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from measurement import measure
from report import Line, milliseconds, note, print_table
from tarn_project import Project
from workbench import tarn

# Tells whether a result is right.
type Check = Callable[[Any], object]


class Timings:
    def __init__(self) -> None:
        self._runs: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, operation: str, size: str, seconds: float, cpu_seconds: float) -> None:
        note(f"{operation}, {size}: {milliseconds(seconds)}")
        self._runs[operation][size].append((seconds, cpu_seconds))

    def run(self, operation: str, size: str, project: Project, *arguments: str) -> Any:
        """Times a command. Returns its output, which is parsed if it was asked to be JSON."""
        with tempfile.TemporaryFile("w+") as file:
            measured = measure(tarn(project, *arguments), output=file)
            file.seek(0)
            output = file.read()
        self.add(operation, size, measured.seconds, measured.cpu_seconds)
        return json.loads(output) if "--format=json" in arguments else output

    def print(self, heading: str, caption: str) -> None:
        lines: list[tuple[float, Line]] = []
        columns = {size: "" for sizes in self._runs.values() for size in sizes}
        for operation, sizes in self._runs.items():
            line: Line = {heading: operation, **columns}
            longest = 0.0
            for size, runs in sizes.items():
                seconds, cpu = map(statistics.median, zip(*runs, strict=True))
                line[size] = f"{milliseconds(seconds)} ({milliseconds(cpu)})"
                longest = max(longest, seconds)
            lines.append((longest, line))
        print_table(
            f"{caption} Medians of {len(runs)}, the slowest first. Tarn's CPU is in brackets.",
            [line for _, line in sorted(lines, key=lambda each: -each[0])],
        )


def require(operation: str, result: Any, check: Check) -> None:
    if not check(result):
        sys.exit(f"error: {operation} gives\n  {str(result)[:2000]}")


def all_checks_pass(checks: Any) -> bool:
    """For the results of `tarn debug`."""
    return bool(checks) and all(check["result"] != "failed" for check in checks)

"""Tarn's speed-up from one core to two, and the share of its work that is serial."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import files
from postgres_server import PostgresServer
from process_tree import cpu_seconds, tree
from report import Line, note, print_table
from tarn_project import Project
from thread_watch import ThreadWatch
from workbench import TABLE, Workbench, check, tarn

CORES = (1, 2)


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    busiest_share: float
    serial_share: float


# By the name of the work, and then by the number of cores.
type Runs = dict[str, dict[int, list[Run]]]


def main(bench: Workbench) -> None:
    if len(os.sched_getaffinity(0)) < max(CORES):
        sys.exit(f"error: the job `cores` needs {max(CORES)} cores")
    runs: Runs = defaultdict(lambda: defaultdict(list))
    for _ in range(bench.options.runs):
        _replicate(bench, runs)
    _load(bench, "CSV", files.SHAPES["csv"], runs)
    _load(bench, "JSON Lines", files.SHAPES["jsonl"], runs)
    lines = [_line(work, each) for work, each in runs.items()]
    print_table(f"One core and two. Medians of {bench.options.runs}.", lines)


def _replicate(bench: Workbench, runs: Runs) -> None:
    """Two lakes go through the same steps, each with its own number of cores."""
    source = bench.source
    with ExitStack() as stack:
        projects = {cores: stack.enter_context(bench.project(source)) for cores in CORES}

        def step(work: str, command: str) -> None:
            for cores, project in projects.items():
                source.run("CHECKPOINT")
                with _confined(source.server, cores):
                    runs[work][cores].append(_run(work, cores, project, command))

        source.run("VACUUM orders")
        step("First copy", "sync")
        source.run(f"CALL churn({bench.options.transactions})", "CHECKPOINT")
        step("Catch-up", "sync")
        if not all(project.tables()[TABLE]["delete_files"] for project in projects.values()):
            sys.exit("error: the catch-up left nothing to compact\n  Lower --transactions.")
        step("Compaction", "maintain")
        for project in projects.values():
            if project.tables()[TABLE]["delete_files"]:
                sys.exit("error: the compaction left delete files")
            check(project)


def _load(bench: Workbench, work: str, shape: files.FileShape, runs: Runs) -> None:
    with bench.project() as project:
        path = files.write_file(project, shape, bench.options.file_megabytes)
        for number in range(bench.options.runs):
            for cores in CORES:
                table = f"raw.orders_{number}_{cores}"
                runs[work][cores].append(_run(work, cores, project, "load", str(path), table))
        files.copy_with_duckdb(project, path)
        files.check_loads(project, shape)


def _first_cores(count: int) -> list[int]:
    return sorted(os.sched_getaffinity(0))[:count]


@contextmanager
def _confined(server: PostgresServer, cores: int) -> Iterator[None]:
    """Otherwise the server would use the second core, and one core would really be two."""
    postmaster = int((server.data / "postmaster.pid").read_text().split()[0])

    def allow(allowed: list[int]) -> None:
        for pid in tree(postmaster):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(pid, allowed)

    allow(_first_cores(cores))
    try:
        yield
    finally:
        allow(list(os.sched_getaffinity(0)))


def _run(work: str, cores: int, project: Project, *arguments: str) -> Run:
    allowed = ",".join(map(str, _first_cores(cores)))
    command = ["taskset", "--cpu-list", allowed, *tarn(project, *arguments)]
    os.sync()
    started = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as process,
        ThreadWatch(process.pid, cores) as threads,
    ):
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds, cpu = time.perf_counter() - started, cpu_seconds(process.pid)
    if process.returncode != 0:
        sys.exit(f"error: {work}: tarn exited with {process.returncode}")
    note(f"{work} on cores {allowed}: {seconds:.2f} s")
    return Run(seconds, cpu, threads.busiest_seconds / cpu, threads.serial_share)


def _line(work: str, runs: dict[int, list[Run]]) -> Line:
    one, two = (Run(*map(statistics.median, zip(*runs[n], strict=True))) for n in CORES)
    speed_up = one.seconds / two.seconds
    return {
        "Work": work,
        "One core": f"{one.seconds:.2f} s",
        "Two cores": f"{two.seconds:.2f} s",
        "Speed-up": f"{speed_up:.2f}",
        "CPU on one": f"{one.cpu_seconds:.2f} s",
        "CPU on two": f"{two.cpu_seconds:.2f} s",
        # From Amdahl's law: speed-up = 1 / (serial + (1 - serial) / 2).
        "Serial, by Amdahl's law": f"{min(1, max(0, 2 / speed_up - 1)):.0%}",
        "Serial, by samples": f"{two.serial_share:.0%}",
        "Busiest thread": f"{two.busiest_share:.0%}",
    }

"""The first copy against `psql`'s binary COPY, and a catch-up against `pg_recvlogical`.

Both baselines discard what they read.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from measurement import Measurement, measure
from report import against, note, print_table
from results import PG_RECVLOGICAL, PSQL, TIME_TARGETS
from source_database import Source
from tarn_project import Project
from waiting import wait_until
from workbench import Options, Workbench, check, psql, tarn

LARGE_TRANSACTION_ROWS = 5_000_000
MEMORY_FACTOR = 10


@dataclass
class Job:
    name: str
    baseline_name: str = ""
    target: float | None = None
    tarn: list[Measurement] = field(default_factory=list)
    baseline: list[Measurement] = field(default_factory=list)

    def run(self, project: Project, baseline: list[str | Path] | None = None) -> None:
        project.source.run("CHECKPOINT")
        if baseline:
            self.baseline.append(measure(baseline))
            note(f"{self.name}: {self.baseline_name} {self.baseline[-1].seconds:.2f} s")
        run = measure(tarn(project, "sync"))
        self.tarn.append(run)
        note(f"{self.name}: tarn {run.seconds:.2f} s, {run.peak_anonymous_megabytes:.0f} MB")

    def summary(self) -> dict[str, str]:
        seconds = statistics.median(run.seconds for run in self.tarn)
        baseline = self.baseline and statistics.median(run.seconds for run in self.baseline)
        return {
            "Job": self.name,
            "Tarn": f"{seconds:.2f} s",
            "Tarn's CPU": f"{statistics.median(run.cpu_seconds for run in self.tarn):.2f} s",
            "Baseline": f"{baseline:.2f} s ({self.baseline_name})" if baseline else "",
            "Ratio": against(seconds / baseline, self.target) if baseline else "",
            "Peak RSS": f"{max(run.peak_megabytes for run in self.tarn):.0f} MB",
            "Peak anonymous": f"{max(run.peak_anonymous_megabytes for run in self.tarn):.0f} MB",
        }


def main(bench: Workbench) -> None:
    options, source = bench.options, bench.source
    first_copy = Job("first copy", "psql COPY", TIME_TARGETS[PSQL])
    copy = psql(source, "-c", "COPY orders TO STDOUT (FORMAT binary)")
    for _ in range(options.runs - 1):
        with bench.project(source) as project:
            first_copy.run(project, copy)
    with bench.project(source) as project:
        first_copy.run(project, None if options.memory_only else copy)
        jobs = [first_copy, catch_up(project, options), large_transaction(project, options)]
        print_table(
            f"Throughput at {options.rows:,} rows. Times are medians of {options.runs};"
            " the large transaction runs once.",
            [job.summary() for job in jobs],
        )
        check(project)


def memory(bench: Workbench) -> None:
    """The same jobs on a larger table, once and with no baselines."""
    rows = bench.options.rows * MEMORY_FACTOR
    with ExitStack() as resources:
        main(Workbench(replace(bench.options, rows=rows, runs=1, memory_only=True), resources))


def catch_up(project: Project, options: Options) -> Job:
    """Only the first run builds the key index of the copied files."""
    job = Job(f"churn({options.transactions})", PG_RECVLOGICAL, TIME_TARGETS[PG_RECVLOGICAL])
    source = project.source
    [publication] = source.publications()
    for _ in range(options.runs):
        with churn_for_baseline(source, options.transactions, publication) as receive:
            job.run(project, None if options.memory_only else receive)
    return job


@contextmanager
def churn_for_baseline(
    source: Source, transactions: int, publication: str
) -> Iterator[list[str | Path]]:
    """Makes the changes, and gives the command with which `pg_recvlogical` reads just those."""
    source.run("SELECT pg_create_logical_replication_slot('baseline', 'pgoutput')")
    source.run(f"CALL churn({transactions})", "CHECKPOINT")
    end = source.value("SELECT pg_current_wal_flush_lsn()")
    receive: list[str | Path] = [source.server.programs / "pg_recvlogical", "-d", source.url]
    receive += ["--slot=baseline", "--start", "--no-loop", f"--endpos={end}"]
    receive += ["--file=/dev/null", "--fsync-interval=0", "-o", "proto_version=1"]
    receive += ["-o", "binary=true", "-o", f"publication_names={publication}"]
    yield receive
    is_read = "SELECT active FROM pg_replication_slots WHERE slot_name = 'baseline'"
    wait_until(lambda: not source.value(is_read), "the baseline's slot to be released")
    source.run("SELECT pg_drop_replication_slot('baseline')")


def large_transaction(project: Project, options: Options) -> Job:
    job = Job("one large transaction")
    is_larger = options.rows > LARGE_TRANSACTION_ROWS
    limit = f" WHERE id <= {LARGE_TRANSACTION_ROWS}" if is_larger else ""
    project.source.run(f"UPDATE orders SET quantity = quantity + 1{limit}")
    job.run(project)
    return job

"""Times Tarn beside PostgreSQL's own tools on the same work, and reports its peak memory.

The first copy runs against `psql`'s binary COPY, and the catch-up on a million changes against
`pg_recvlogical`. Both baselines discard what they read. Tarn has its default settings.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from manifests import DATA, POSITION_DELETES, CurrentSnapshot
from measurement import Measurement, measure
from postgres_server import PostgresServer
from source_database import Source

# No checkpoint or vacuum may start by itself in the middle of a timing.
SERVER_SETTINGS = {"max_wal_size": "16GB", "checkpoint_timeout": "1d", "autovacuum": "off"}
LARGE_TRANSACTION_ROWS = 5_000_000

# Means the same to PostgreSQL and to DuckDB.
AGGREGATE = """
    SELECT status, count(*), sum(id), sum(amount), sum(quantity), count(discount),
           sum(length(email)), sum(length(note)), max(ordered_on)
    FROM {} GROUP BY status ORDER BY status
"""
LAKE_ROWS = """(
    SELECT * FROM read_parquet($data, filename = true, file_row_number = true) AS data
    ANTI JOIN read_parquet($deletes) AS deletes
        ON data.filename = deletes.file_path AND data.file_row_number = deletes.pos
    WHERE NOT _fivetran_deleted
)"""


@dataclass
class Job:
    name: str
    baseline_name: str = ""
    tarn: list[Measurement] = field(default_factory=list)
    baseline: list[Measurement] = field(default_factory=list)


class Bench:
    def __init__(self, binary: Path, folder: Path, source: Source, with_baselines: bool) -> None:
        self.folder = folder
        self.source = source
        self.with_baselines = with_baselines
        self.programs = source.server.programs
        self.tarn: list[str | Path] = [binary, "--project", folder]
        self.psql: list[str | Path] = [self.programs / "psql", "-Xq", source.url]

    def load(self, rows: int) -> None:
        note(f"loading {rows:,} rows")
        script = Path(__file__).with_name("orders.sql")
        command = [*self.psql, "-v", "ON_ERROR_STOP=1", "-v", f"rows={rows}", "-f", script]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    def first_copy(self, runs: int) -> Job:
        job = Job("first copy", "psql COPY")
        for _ in range(runs):
            self._new_project()
            self._run(job, [*self.psql, "-c", "COPY orders TO STDOUT (FORMAT binary)"])
        return job

    def catch_up(self, runs: int, transactions: int) -> Job:
        """Only the first run builds the key index of the copied files."""
        job = Job(f"churn({transactions})", "pg_recvlogical")
        [publication] = self.source.publications()
        for _ in range(runs):
            self.source.run("SELECT pg_create_logical_replication_slot('baseline', 'pgoutput')")
            self.source.run(f"CALL churn({transactions})", "CHECKPOINT")
            end = self.source.value("SELECT pg_current_wal_flush_lsn()")
            receive: list[str | Path] = [self.programs / "pg_recvlogical", "-d", self.source.url]
            receive += ["--slot=baseline", "--start", "--no-loop", f"--endpos={end}"]
            receive += ["--file=/dev/null", "--fsync-interval=0", "-o", "proto_version=1"]
            receive += ["-o", "binary=true", "-o", f"publication_names={publication}"]
            self._run(job, receive)
            self.source.run("SELECT pg_drop_replication_slot('baseline')")
        return job

    def large_transaction(self, rows: int) -> Job:
        job = Job("one large transaction")
        limit = f" WHERE id <= {LARGE_TRANSACTION_ROWS}" if rows > LARGE_TRANSACTION_ROWS else ""
        self.source.run(f"UPDATE orders SET quantity = quantity + 1{limit}")
        self._run(job, baseline=None)
        return job

    def check(self) -> None:
        note("checking the lake against the source")
        subprocess.run([*self.tarn, "verify"], stdout=sys.stderr, check=True)
        [table] = json.loads(subprocess.check_output([*self.tarn, "tables", "--format", "json"]))
        current = CurrentSnapshot(table["metadata_location"])
        data, deletes = (
            [f["file_path"] for f in current.files(k)] for k in (DATA, POSITION_DELETES)
        )
        spill = str(self.folder / "duckdb")
        config = {"autoinstall_known_extensions": "false", "temp_directory": spill}
        with duckdb.connect(config={**config}) as engine:
            files = {"data": data, "deletes": deletes}
            in_lake = engine.execute(AGGREGATE.format(LAKE_ROWS), files).fetchall()
        in_source = self.source.query(AGGREGATE.format("orders"))
        if in_lake != in_source:
            sys.exit(f"error: the lake has\n  {in_lake}\nand the source\n  {in_source}")

    def _new_project(self) -> None:
        self.source.drop_slots()
        for publication in self.source.publications():
            self.source.run(f"DROP PUBLICATION {publication}")
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        connection = f"  shop:\n    type: postgres\n    url: {self.source.url}\n"
        (self.folder / "tarn.yaml").write_text(f"connections:\n{connection}")

    def _run(self, job: Job, baseline: list[str | Path] | None) -> None:
        self.source.run("CHECKPOINT")
        if baseline and self.with_baselines:
            job.baseline.append(measure(baseline))
            note(f"{job.name}: {job.baseline_name} {job.baseline[-1].seconds:.2f} s")
        run = measure([*self.tarn, "sync"])
        job.tarn.append(run)
        note(f"{job.name}: tarn {run.seconds:.2f} s, {run.peak_anonymous_megabytes:.0f} MB")


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def report(jobs: list[Job]) -> None:
    lines = [["Job", "Tarn", "Tarn's CPU", "Baseline", "Ratio", "Peak RSS", "Peak anonymous"]]
    for job in jobs:
        seconds = statistics.median(run.seconds for run in job.tarn)
        cpu_seconds = statistics.median(run.cpu_seconds for run in job.tarn)
        comparison = ["", ""]
        if job.baseline:
            baseline = statistics.median(run.seconds for run in job.baseline)
            comparison = [f"{baseline:.2f} s ({job.baseline_name})", f"{seconds / baseline:.2f}"]
        memory = [
            f"{max(run.peak_megabytes for run in job.tarn):.0f} MB",
            f"{max(run.peak_anonymous_megabytes for run in job.tarn):.0f} MB",
        ]
        lines.append([job.name, f"{seconds:.2f} s", f"{cpu_seconds:.2f} s", *comparison, *memory])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the tarn program")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--transactions", type=int, default=10_000, help="of 100 changes each")
    parser.add_argument("--memory-only", action="store_true", help="one run and no baselines")
    options = parser.parse_args()
    if min(options.rows, options.runs, options.transactions) < 1:
        parser.error("--rows, --runs and --transactions must be at least 1")
    runs = 1 if options.memory_only else options.runs
    binary = options.binary.resolve()

    # Beside the binary, since the system's temporary folder may be memory, where fsync is free.
    with (
        PostgresServer(SERVER_SETTINGS) as server,
        Source(server) as source,
        tempfile.TemporaryDirectory(prefix="bench-", dir=binary.parent) as scratch,
    ):
        bench = Bench(binary, Path(scratch) / "project", source, not options.memory_only)
        bench.load(options.rows)
        jobs = [
            bench.first_copy(runs),
            bench.catch_up(runs, options.transactions),
            bench.large_transaction(options.rows),
        ]
        version = source.value("SHOW server_version")
        print(f"\n{options.rows:,} rows, {os.process_cpu_count()} cores, PostgreSQL {version}.")
        print(f"Times are medians of {runs}, but the large transaction runs once.\n")
        report(jobs)
        bench.check()
        print("\nThe lake equals the source.")


if __name__ == "__main__":
    main()

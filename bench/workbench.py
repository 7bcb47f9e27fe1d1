"""What the jobs share: the `orders` table, a project that copies it, and the final check."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from manifests import DATA, POSITION_DELETES, CurrentSnapshot
from postgres_server import PostgresServer
from report import note
from results import Result
from source_database import Source
from tarn_project import Project

TABLE = "shop_public.orders"

SERVER_SETTINGS = {
    # No checkpoint or vacuum may start by itself in the middle of a timing.
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1d",
    "autovacuum": "off",
    # `churn` does not wait for its WAL, which the server sends only once it is flushed.
    "wal_writer_delay": "10ms",
}

# Means the same to PostgreSQL and to DuckDB.
AGGREGATE = """
    SELECT status, count(*), sum(id), sum(amount), sum(quantity), count(discount),
           sum(length(email)), sum(length(note)), max(ordered_on)
    FROM {} GROUP BY status ORDER BY status
"""


@dataclass(frozen=True)
class Options:
    binary: Path
    rows: int
    runs: int
    transactions: int
    seconds: int
    growth_percent: int
    commits: int
    connections: int
    files: int
    scale: float
    file_megabytes: int
    memory_only: bool
    peers: list[str]
    storage: list[str]
    tables: int
    limit_seconds: int
    limit_megabytes: int
    save: Path | None
    query_percent: int
    keep: Path | None
    total_memory: str | None
    shape: list[str]
    file_shape: list[str]
    part: list[str]
    count_percent: int

    def counted(self, count: int) -> int:
        """A number of tables, partitions or small files, reduced by `--count-percent`."""
        return max(1, count * self.count_percent // 100)

    def scaled(self, size: int) -> int:
        """A size that a query job's target states, reduced by `--query-percent`."""
        return max(1, size * self.query_percent // 100)


class Workbench:
    def __init__(self, options: Options, resources: ExitStack) -> None:
        self.options = options
        self.results: list[Result] = []
        self._resources = resources

    @cached_property
    def source(self) -> Source:
        """A database with `orders` at the full size, which the jobs change in turn."""
        server = self._resources.enter_context(PostgresServer(SERVER_SETTINGS))
        source = self._resources.enter_context(Source(server))
        load_orders(source, self.options.rows)
        return source

    @contextmanager
    def project(self, source: Source | None = None, **options: Any) -> Iterator[Project]:
        """An empty lake, with Tarn's defaults apart from the connection's `options`."""
        # Beside the binary, since the system's temporary folder may be memory, where fsync is free.
        scratch = Path(tempfile.mkdtemp(prefix="bench-", dir=self.options.binary.parent))
        try:
            with Project(scratch / "project", source) as project:
                project.binary = self.options.binary
                project.configure(**options)
                yield project
        finally:
            shutil.rmtree(scratch)
        if not source:
            return
        source.drop_slots()
        for publication in source.publications():
            source.run(f"DROP PUBLICATION {publication}")


def tarn(project: Project, *arguments: str) -> list[str | Path]:
    return [project.binary, "--project", project.folder, *arguments]


def psql(source: Source, *arguments: str | Path) -> list[str | Path]:
    return [source.server.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", source.url, *arguments]


def run(command: list[str | Path]) -> None:
    """With no time limit, unlike `Project.run`."""
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def load_orders(source: Source, rows: int) -> None:
    if rows:
        note(f"loading {rows:,} rows")
    run(psql(source, "-v", f"rows={rows}", "-f", Path(__file__).with_name("orders.sql")))


def open_duckdb(project: Project) -> duckdb.DuckDBPyConnection:
    spill = str(project.folder / "duckdb")
    return duckdb.connect(config={"autoinstall_known_extensions": "false", "temp_directory": spill})


def lake_rows(project: Project) -> str:
    """A DuckDB query for the table's rows, soft-deleted ones too, straight from its files."""
    current = CurrentSnapshot(project.tables()[TABLE]["metadata_location"])
    data, deletes = ([f["file_path"] for f in current.files(k)] for k in (DATA, POSITION_DELETES))
    rows = f"""
        SELECT * EXCLUDE (filename, file_row_number)
        FROM read_parquet({data}, filename = true, file_row_number = true) AS data
    """
    without_deleted = f"""
        ANTI JOIN read_parquet({deletes}) AS deletes
            ON data.filename = deletes.file_path AND data.file_row_number = deletes.pos
    """
    return rows + without_deleted if deletes else rows


def check(project: Project) -> None:
    """Exits unless both `tarn verify` and DuckDB find the lake equal to the source."""
    note("checking the lake against the source")
    subprocess.run(tarn(project, "verify"), stdout=sys.stderr, check=True)
    present = "" if project.options.get("mode") == "live" else "WHERE NOT _fivetran_deleted"
    with open_duckdb(project) as engine:
        in_lake = engine.execute(AGGREGATE.format(f"({lake_rows(project)}) {present}")).fetchall()
    in_source = project.source.query(AGGREGATE.format("orders"))
    if in_lake != in_source:
        sys.exit(f"error: the lake has\n  {in_lake}\nand the source\n  {in_source}")

"""The lake of a query job, on a disk or on a slow MinIO, and the engines that read it."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

import sql_client
from answers import Engine, Rows
from duckdb_extensions import extension_file, reach_store
from report import note
from rest_client import Credential
from slow_store import DELAY_SECONDS, SlowStore
from source_database import Source
from tarn_project import Project, Server
from workbench import Workbench, open_duckdb, run, tarn

BUCKET = "bench"
STORAGE_NAMES = {"local": "Disk", "minio": f"MinIO + {DELAY_SECONDS * 1000:.0f} ms"}


class Lake:
    def __init__(self, project: Project, store: SlowStore | None) -> None:
        self.project = project
        self.store = store
        self.storage = STORAGE_NAMES["minio" if store else "local"]
        # A folder for the files that are not Tarn's, on the same storage.
        self.outside = f"s3://{BUCKET}/outside" if store else str(project.folder / "outside")
        # What the job's `build` returned, after a round trip through JSON.
        self.facts: Any = None
        self.credential = Credential("", "", "")

    def sql(self, statement: str) -> Rows:
        """Runs a `tarn sql` process. The cells are text."""
        command = tarn(self.project, "sql", "--format", "csv")
        output = subprocess.check_output(command, input=statement, text=True)
        return list(csv.reader(output.splitlines()))[1:]

    def maintain(self) -> None:
        with self._state() as state:
            state.execute("DELETE FROM holds WHERE holder LIKE 'bench-%'")
        run(tarn(self.project, "maintain"))

    def suspend_maintenance(self) -> None:
        """Until `maintain`, keeps a server from compacting the files that a job is to measure.

        Tarn has no option for this, but it skips a table that an engine has reserved for a commit.
        A reservation counts only in its last minute, so this makes a series of them.
        """
        now_ms = int(time.time() * 1000)
        with self._state() as state:
            state.executemany(
                "INSERT INTO holds SELECT id, :holder, :until, :until FROM tables",
                [{"holder": f"bench-{n}", "until": now_ms + n * 30_000} for n in range(1, 240)],
            )

    @contextmanager
    def _state(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.project.folder / ".tarn/state.db")) as state, state:
            yield state

    def clear_cache(self) -> None:
        shutil.rmtree(self.project.folder / ".tarn/cache", ignore_errors=True)

    @contextmanager
    def syncing(self, source: Source, **options: Any) -> Iterator[None]:
        """Makes the first copy. The connection is removed at the end, since the source ends."""
        self.project.source = source
        self.project.configure(type="postgres", url=source.url, **options)
        run(tarn(self.project, "sync"))
        yield
        self.project.remove_connection()

    @contextmanager
    def server(self, cold: bool = False) -> Iterator[Server]:
        if cold:
            self.clear_cache()
        server = self.project.serve()
        yield server
        server.stop()

    @contextmanager
    def session(self, server: Server) -> Iterator[Engine]:
        with closing(sql_client.log_in(server, self.credential)) as connection:
            yield partial(sql_client.run, connection)

    @contextmanager
    def port(self, cold: bool = False) -> Iterator[Engine]:
        """The first session of a new server."""
        with self.server(cold) as server, self.session(server) as session:
            yield session

    @contextmanager
    def peer(self, *extensions: str, limit_seconds: float | None = None) -> Iterator[Engine]:
        """A new DuckDB, with as many threads as Tarn has and with all its caches turned on.

        A statement that runs for longer than the limit raises `duckdb.InterruptException`.
        """
        with open_duckdb(self.project) as engine:
            engine.execute(f"""
                SET threads = {os.process_cpu_count()};
                SET enable_progress_bar = false;
                SET TimeZone = 'UTC';
                SET parquet_metadata_cache = true;
                SET enable_http_metadata_cache = true;
                SET validate_external_file_cache = 'NO_VALIDATION'
            """)
            if self.store:
                engine.load_extension(extension_file("httpfs"))
                engine.execute(reach_store(self.store, self.store.relay_address))
            for name in extensions:
                engine.load_extension(extension_file(name))
            yield partial(_execute, engine, limit_seconds)

    @contextmanager
    def iceberg_peer(self, limit_seconds: float | None = None) -> Iterator[Engine]:
        """The same with the Iceberg extension, which reads the tables that `scans` names."""
        with self.peer("avro", "iceberg", limit_seconds=limit_seconds) as engine:
            yield engine

    def scans(self) -> dict[str, str]:
        """What stands for each table's current version in a query of `iceberg_peer`."""
        tables = self.project.tables()
        return {name: f"iceberg_scan('{t['metadata_location']}')" for name, t in tables.items()}


@contextmanager
def prepared(
    bench: Workbench, name: str, storage: str, build: Callable[[Lake], Any]
) -> Iterator[Lake]:
    """A lake that `build` has filled, now or in an earlier run with the same `--keep` folder.

    `name` must include every size that `build` depends on. Requests are not delayed in `build`.
    """
    keep = bench.options.keep
    with ExitStack() as cleanup:
        if keep:
            # Iceberg's paths are absolute, so each run restores the lake to the same place.
            work, saved = keep / f"{name}-{storage}", keep / f"{name}-{storage}.saved"
            shutil.rmtree(work, ignore_errors=True)
        else:
            work = Path(tempfile.mkdtemp(prefix="bench-", dir=bench.options.binary.parent))
        cleanup.callback(shutil.rmtree, work, ignore_errors=True)
        if keep and saved.exists():
            _copy(saved, work)
        else:
            note(f"preparing {name}, {storage}")
            with _opened(bench, work, storage) as lake:
                (lake.project.folder / "outside").mkdir()
                if lake.store:
                    lake.store.make_bucket(BUCKET)
                lake.credential = sql_client.new_credential(lake.project, "writer")
                (work / "facts.json").write_text(json.dumps(build(lake), default=str))
            if keep:
                _copy(work, saved)
        with _opened(bench, work, storage) as lake:
            lake.facts = json.loads((work / "facts.json").read_text())
            lake.credential = sql_client.new_credential(lake.project, "writer")
            if lake.store:
                lake.store.delay_seconds = DELAY_SECONDS
            note(f"measuring {name}, {storage}")
            os.sync()
            yield lake


@contextmanager
def _opened(bench: Workbench, folder: Path, storage: str) -> Iterator[Lake]:
    with ExitStack() as stack:
        store = stack.enter_context(SlowStore(folder / "store")) if storage == "minio" else None
        project = stack.enter_context(Project(folder / "project"))
        project.binary = bench.options.binary
        project.configure()
        if store:
            options = store.options() | {"endpoint": f"http://{store.relay_address}"}
            project.configure_lake(storage=f"s3://{BUCKET}/lake", s3=options)
            project.io_properties = store.io_properties()
        yield Lake(project, store)


def _copy(source: Path, target: Path) -> None:
    def link_or_copy(old: str, new: str) -> None:
        """Nothing changes a data file in place. MinIO stores an object as a folder of its name."""
        (os.link if ".parquet" in old else shutil.copy2)(old, new)

    draft = target.with_name(f"{target.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(source, draft, copy_function=link_or_copy)
    draft.rename(target)


def _execute(
    engine: duckdb.DuckDBPyConnection, limit_seconds: float | None, statement: str
) -> Rows:
    if limit_seconds is None:
        return engine.execute(statement).fetchall()
    timer = threading.Timer(limit_seconds, engine.interrupt)
    timer.start()
    try:
        return engine.execute(statement).fetchall()
    finally:
        timer.cancel()

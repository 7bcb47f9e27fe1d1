"""How Tarn and each peer are set up and started, and where their tables are found afterwards."""

import json
import os
import secrets
import socket
import sqlite3
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckdb_extensions import extension_file, reach_store
from limited_run import Command
from object_stores import REGION, Minio
from postgres_server import CHECKOUT
from results import DUCKDB
from slow_store import SlowStore
from source_database import Source
from workbench import Workbench, tarn

PROGRAMS = Path(__file__).resolve().with_name("peers")


@dataclass(frozen=True)
class Workload:
    source: Source
    tables: list[str]
    rows: int
    transactions: int
    # The title of one of the job `shapes`.
    shape: str = ""
    tarn_options: dict[str, Any] = field(default_factory=dict)
    partition_by: str = ""


class Contender(ABC):
    """Copies the workload's tables into a lake of its own: in `store`, or else on the disk."""

    name: str
    reads_log = False
    catches_up = True

    def __init__(
        self, bench: Workbench, workload: Workload, store: Minio | None, resources: ExitStack
    ) -> None:
        self.options = bench.options
        self.workload = workload
        self.source = workload.source
        self.tables = workload.tables
        self.store = store
        # A peer has no use for the project but as a folder that is cleared away with its slots.
        self.project = resources.enter_context(bench.project(self.source, **workload.tarn_options))
        self.folder = self.project.folder
        self.bucket = store.hold_lake(self.project) if store else None
        if self.bucket:
            resources.callback(self.bucket.filesystem.delete_dir_contents, self.bucket.name)
        if isinstance(store, SlowStore):
            store.relay_lake(self.project)
        self._resources = resources
        self._counted_files: set[str] = set()

    def newly_stored_bytes(self) -> int:
        """The size of the lake's files that are new since the last call."""
        if self.bucket:
            sizes = self.bucket.sizes()
        else:
            sizes = {str(f): f.stat().st_size for f in self.project.lake.rglob("*") if f.is_file()}
        known, self._counted_files = self._counted_files, set(sizes)
        return sum(size for name, size in sizes.items() if name not in known)

    @abstractmethod
    def command(self, is_first: bool) -> Command:
        """Makes the first copy, or brings it up to date."""

    @abstractmethod
    def metadata_locations(self) -> dict[str, str]:
        """By the name of the table in the source."""


class Tarn(Contender):
    name = "Tarn"
    reads_log = True

    def command(self, is_first: bool) -> Command:
        return Command(tarn(self.project, "sync"))

    def metadata_locations(self) -> dict[str, str]:
        return {
            name.partition(".")[2]: table["metadata_location"]
            for name, table in self.project.tables().items()
            if name.startswith("shop_public.")
        }


class Peer(Contender):
    @classmethod
    def installation(cls) -> Path:
        folder = CHECKOUT / f"build/env-peer-{cls.name.lower()}"
        if not (folder / ".ready").exists():
            sys.exit(f"error: {folder} lacks {cls.name}\n  `make bench-peers` installs it.")
        return folder

    @property
    def warehouse(self) -> str:
        return f"{self.bucket.url}/lake" if self.bucket else self.project.lake.as_uri()

    @property
    def catalog(self) -> Path:
        return self.folder / "catalog.db"

    def metadata_locations(self) -> dict[str, str]:
        with closing(sqlite3.connect(self.catalog)) as catalog:
            return dict(catalog.execute("SELECT table_name, metadata_location FROM iceberg_tables"))

    def write_job(self, **settings: Any) -> Path:
        path = self.folder / "job.json"
        path.write_text(json.dumps(settings))
        return path

    def environment(self, **variables: str) -> dict[str, str]:
        """Has none of the user's settings or keys, and a proxy that refuses every connection."""
        refusing = self._resources.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        return variables | {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REGION": REGION,
        }

    def python(self, script: str, job: Path, **variables: str) -> Command:
        # A wheel would load the system's, which may be too old for conda's SQLite.
        variables["LD_PRELOAD"] = f"{sys.base_prefix}/lib/libstdc++.so.6"
        arguments = [self.installation() / "bin/python", PROGRAMS / script, job]
        return Command(arguments, self.environment(**variables))


class DuckDb(Peer):
    """Writes plain Parquet files and no Iceberg table, so it makes only the first copy."""

    name = DUCKDB
    catches_up = False

    def command(self, is_first: bool) -> Command:
        extensions, statements = ["postgres_scanner"], ""
        if store := self.store:
            extensions.append("httpfs")
            address = store.relay_address if isinstance(store, SlowStore) else store.address
            statements = reach_store(store, address)
        else:
            self.project.lake.mkdir()
        job = self.write_job(
            url=self.source.url,
            tables=self.tables,
            folder=self._lake,
            partition_by=self.workload.partition_by,
            extensions=[extension_file(name) for name in extensions],
            reach_store=statements,
        )
        return Command([sys.executable, PROGRAMS / "copy_with_duckdb.py", job], self.environment())

    def files(self, table: str) -> str:
        """A pattern for the table's Parquet files."""
        return f"{self._lake}/{table}{'' if len(self.tables) > 1 else '/**/*'}.parquet"

    @property
    def _lake(self) -> str:
        return self.warehouse if self.bucket else str(self.project.lake)


class PyIceberg(Peer):
    name = "PyIceberg"

    def command(self, is_first: bool) -> Command:
        catalog = {"type": "sql", "uri": f"sqlite:///{self.catalog}", "warehouse": self.warehouse}
        job = self.write_job(
            url=self.source.url,
            tables=self.tables,
            is_first=is_first,
            catalog=catalog | self.project.io_properties,
        )
        return self.python("copy_with_pyiceberg.py", job)


class Dlt(Peer):
    name = "dlt"

    def command(self, is_first: bool) -> Command:
        credentials = self.store and {
            "aws_access_key_id": self.store.access_key_id,
            "aws_secret_access_key": self.store.secret_access_key,
            "endpoint_url": self.store.endpoint,
            "region_name": REGION,
        }
        job = self.write_job(
            url=self.source.url,
            tables=self.tables,
            is_first=is_first,
            warehouse=self.warehouse,
            credentials=credentials,
        )
        return self.python(
            "copy_with_dlt.py",
            job,
            RUNTIME__DLTHUB_TELEMETRY="false",
            DLT_DATA_DIR=str(self.folder / "dlt"),
        )

    def metadata_locations(self) -> dict[str, str]:
        """By default dlt keeps no catalog, and takes a table's last metadata file by name."""
        if self.bucket:
            files = [f"{self.bucket.url}/{key}" for key in self.bucket.sizes()]
        else:
            files = [str(path) for path in self.project.lake.rglob("*")]
        return {f.split("/")[-3]: f for f in sorted(files) if f.endswith(".metadata.json")}


class Sling(Peer):
    name = "Sling"

    def command(self, is_first: bool) -> Command:
        lake = {
            "type": "iceberg",
            "catalog_type": "sql",
            "sql_catalog_conn": "CATALOG",
            "sql_catalog_init": "true",
            "sql_warehouse": self.warehouse,
        }
        if self.store:
            lake |= {f"s3_{name}": value for name, value in self.store.options().items()}
        job = self.write_job(
            source="SHOP",
            target="LAKE",
            defaults={
                "mode": "full-refresh",
                "object": "shop.{stream_table}",
                # It fails to write a UUID to Iceberg.
                "columns": {"token": "string"},
                # It fails to commit a table's second batch, which by default starts at 500,000.
                "target_options": {"file_max_rows": 10**9},
            },
            streams={f"public.{table}": {} for table in self.tables},
        )
        # Its check for updates has no switch, and is stopped by the environment's proxy.
        environment = self.environment(
            SLING_DISABLE_TELEMETRY="true",
            SLING_SHOW_PROGRESS="false",
            SHOP=f"{self.source.url}?sslmode=disable",
            CATALOG=f"sqlite://{self.catalog}",
            LAKE=json.dumps(lake),
        )
        [program] = self.installation().glob("lib/python3.*/site-packages/sling_*/bin/sling-*")
        return Command([program, "run", "--replication", job], environment)


class Debezium(Peer):
    name = "Debezium"
    reads_log = True

    def command(self, is_first: bool) -> Command:
        if is_first:
            self._slot = f"debezium_{secrets.token_hex(4)}"
        catalog = {"uri": f"jdbc:sqlite:{self.catalog}", "warehouse": self.warehouse}
        # SQLite takes one writer at a time.
        catalog["clients"] = "1"
        if self.store:
            catalog |= self.store.io_properties() | {
                "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
                "s3.path-style-access": "true",
            }
        job = self.write_job(engine=self._engine(), catalog=catalog)
        home = self.installation()
        java: list[str | Path] = [home / "bin/java", "-cp", f"{home}/classes:{home}/jars/*"]
        # The collector with the most throughput, and a heap that leaves room for the rest.
        java += ["-XX:+UseParallelGC", f"-Xmx{self.options.limit_megabytes * 3 // 4}m"]
        java += [f"-Djava.io.tmpdir={self.folder}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        return Command([*java, "CopyWithDebezium", job], self.environment())

    def _engine(self) -> dict[str, str]:
        return {
            "name": "peer",
            "topic.prefix": "shop",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": str(self.source.server.port),
            "database.user": "postgres",
            "database.password": self.source.server.password,
            "database.dbname": self.source.name,
            "plugin.name": "pgoutput",
            "slot.name": self._slot,
            "publication.name": self._slot,
            "offset.storage.file.filename": str(self.folder / "offsets"),
            # Only the last event is ever marked as processed, and its offset must be kept.
            "offset.flush.interval.ms": "0",
            "snapshot.max.threads": str(os.process_cpu_count()),
            # There is nothing to transform or serialize.
            "record.processing.threads": "1",
            "max.batch.size": "8192",
            "max.queue.size": "32768",
            "poll.interval.ms": "10",
            "tombstones.on.delete": "false",
            "extended.headers.enabled": "false",
        }


PEERS: dict[str, type[Peer]] = {
    "duckdb": DuckDb,
    "pyiceberg": PyIceberg,
    "dlt": Dlt,
    "sling": Sling,
    "debezium": Debezium,
}

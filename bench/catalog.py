"""Loads and commits through the REST catalog, by 64 clients that never pause."""

import itertools
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    read_manifest_list,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.table import Table
from pyiceberg.typedef import Record

from catalog_watch import CatalogWatch
from endurance import next_ingestion
from http_load import encode_request, run_load
from measurement import percentile
from postgres_server import FAST_SETTINGS, PostgresServer
from process_tree import cpu_seconds
from report import against, note, print_table
from rest_client import CATALOG, RestClient, create_credential, open_catalog, table_path
from source_database import Source
from tarn_project import Project, Server
from workbench import TABLE, Workbench, check, load_orders, run, tarn

CLIENTS = 64
LOAD_TARGET_MS = 10
MOST_ROWS = 100_000
MOST_SECONDS = 10
SYNCED_COMMITS = 100
APPENDS_PER_TABLE = 20
NAMESPACE = "work"

type Line = dict[str, str]
type Scripts = Sequence[Iterator[bytes]]


class Figures(NamedTuple):
    reply_bytes: float
    per_second: float
    p50: float
    p99: float
    server_cores: float
    client_cores: float

    def line(self, name: str, target_ms: float | None = None) -> Line:
        return {
            "Request": name,
            "Reply": f"{self.reply_bytes / 1000:.1f} kB",
            "A second": f"{self.per_second:,.0f}",
            "p50": f"{self.p50 * 1000:.1f} ms",
            "p99": against(self.p99 * 1000, target_ms, " ms"),
            "Tarn's cores": f"{self.server_cores:.2f}",
            "Clients' cores": f"{self.client_cores:.2f}",
        }


class Clients:
    def __init__(self, server: Server, client: RestClient, seconds: int) -> None:
        self.client = client
        self._server = server
        self._seconds = seconds
        self._headers = {"Authorization": f"Bearer {client.token}"}

    def loads(self, path: str, headers: dict[str, str] | None = None) -> list[Iterator[bytes]]:
        request = encode_request("GET", CATALOG + path, self._headers | (headers or {}))
        return [itertools.repeat(request)] * CLIENTS

    def commit(self, table: Table, requirements: list[Any], updates: list[Any]) -> bytes:
        body = {"requirements": requirements, "updates": updates}
        return encode_request("POST", CATALOG + table_path(*table.name()), self._headers, body)

    def run(self, name: str, scripts: Scripts, status: int = 200) -> Figures:
        note(f"catalog: {name}")
        pid = self._server.process.pid
        server_before, own_before = cpu_seconds(pid), time.process_time()
        load = run_load(self._server.port, scripts, self._seconds, status)
        return Figures(
            load.reply_bytes,
            len(load.latencies) / load.seconds,
            percentile(load.latencies, 50),
            percentile(load.latencies, 99),
            (cpu_seconds(pid) - server_before) / load.seconds,
            (time.process_time() - own_before) / load.seconds,
        )

    def measure(self, name: str, scripts: Scripts) -> Line:
        return self.run(name, scripts).line(name)


def main(bench: Workbench) -> None:
    seconds = min(bench.options.seconds, MOST_SECONDS)
    with PostgresServer(FAST_SETTINGS) as postgres, Source(postgres) as source:
        load_orders(source, min(bench.options.rows, MOST_ROWS))
        with bench.project(source, commit_every="1ms") as project:
            run(tarn(project, "sync"))
            writer = create_credential(project, "bench", "writer")
            server = project.serve()
            make_snapshots(project, server)
            catalog = open_catalog(server, writer)
            catalog.create_namespace(NAMESPACE)
            schema = pa.schema({"id": pa.int64(), "name": pa.string()})
            tables = [
                catalog.create_table((NAMESPACE, f"t{i}"), schema) for i in range(2 * CLIENTS + 1)
            ]
            shared, changed, appended = tables[0], tables[1::2], tables[2::2]

            clients = Clients(server, RestClient(server.port).log_in(writer), seconds)
            lines = measure_loads(clients, shared, bench.options.runs)
            lines += measure_commits(clients, shared, changed, appended)
            print_table(
                f"The catalog under {CLIENTS} clients, for up to {seconds} s each."
                f" The loads are medians of {bench.options.runs}.",
                lines,
            )

            for table in appended:
                if table.refresh().scan().count() != len(table.snapshots()):
                    sys.exit(f"error: {table.name()} lacks rows that were appended")
            server.stop()
            check(project)


def make_snapshots(project: Project, server: Server) -> None:
    with closing(CatalogWatch(project)) as watch:
        for _ in range(SYNCED_COMMITS):
            project.source.run("CALL churn(1)")
            next_ingestion(server, watch)


def measure_loads(clients: Clients, fresh: Table, runs: int) -> list[Line]:
    synced = table_path(*TABLE.split("."))
    reply = clients.client.get(synced)
    snapshots = len(reply.expect()["metadata"]["snapshots"])
    unchanged = {"If-None-Match": reply.headers["ETag"]}
    loads = {
        "Load a new table": (clients.loads(table_path(*fresh.name())), 200),
        f"Load a synced table of {snapshots} snapshots": (clients.loads(synced), 200),
        "The same, `snapshots=refs`": (clients.loads(f"{synced}?snapshots=refs"), 200),
        "The same, by its ETag": (clients.loads(synced, unchanged), 304),
    }
    rounds = [[clients.run(name, *load) for name, load in loads.items()] for _ in range(runs)]
    return [
        Figures(*map(statistics.median, zip(*each, strict=True))).line(name, LOAD_TARGET_MS)
        for name, each in zip(loads, zip(*rounds, strict=True), strict=True)
    ]


def measure_commits(
    clients: Clients, shared: Table, changed: list[Table], appended: list[Table]
) -> list[Line]:
    numbers = itertools.count()

    def set_property(table: Table) -> Iterator[bytes]:
        same_table = {"type": "assert-table-uuid", "uuid": str(table.metadata.table_uuid)}
        for number in numbers:
            update = {"action": "set-properties", "updates": {"number": str(number)}}
            yield clients.commit(table, [same_table], [update])

    appends = [iter(list(prepare_appends(clients, table))) for table in appended]
    return [
        clients.measure("Append a file, a table each", appends),
        clients.measure("Set a property, a table each", [set_property(t) for t in changed]),
        clients.measure("Set a property, one table", [set_property(shared) for _ in changed]),
    ]


def prepare_appends(clients: Clients, table: Table) -> Iterator[bytes]:
    """Writes the files of a chain of appends, so that only the commits remain to be measured."""
    manifests, parent = [], None
    for number in range(1, APPENDS_PER_TABLE + 1):
        manifests.append(write_one_row(table, number))
        location = f"{table.location()}/metadata/list-{number}.avro"
        with write_manifest_list(
            2, table.io.new_output(location), number, parent, number, "deflate"
        ) as writer:
            writer.add_manifests(manifests)
        # Read back, since the writer has given the new one its sequence number.
        manifests = list(read_manifest_list(table.io.new_input(location)))
        snapshot = {
            "snapshot-id": number,
            "sequence-number": number,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": location,
            "summary": {"operation": "append"},
            "schema-id": 0,
        } | ({"parent-snapshot-id": parent} if parent else {})
        branch = {"ref-name": "main", "type": "branch", "snapshot-id": number}
        yield clients.commit(
            table,
            [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent}],
            [
                {"action": "add-snapshot", "snapshot": snapshot},
                {"action": "set-snapshot-ref"} | branch,
            ],
        )
        parent = number


def write_one_row(table: Table, snapshot_id: int) -> ManifestFile:
    path = f"{table.location()}/data/{snapshot_id}.parquet"
    rows = pa.Table.from_pylist([{"id": snapshot_id}], table.schema().as_arrow())
    with table.io.new_output(path).create() as stream:
        pq.write_table(rows, stream)
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path,
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=len(table.io.new_input(path)),
    )
    output = table.io.new_output(f"{table.location()}/metadata/manifest-{snapshot_id}.avro")
    with write_manifest(2, table.spec(), table.schema(), output, snapshot_id, "deflate") as writer:
        writer.add(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=file))
    return writer.to_manifest_file()

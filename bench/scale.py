"""What a connection, a table and a data file cost, from which docs/scaling.md works out more."""

import statistics
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from measurement import measure
from postgres_server import FAST_SETTINGS, PostgresServer
from process_tree import cpu_seconds
from report import note, print_table
from source_database import Source
from tarn_project import Project, Server
from workbench import SERVER_SETTINGS, TABLE, Workbench, check, load_orders, run, tarn

NODES = 2
TABLES_EACH = 10
ROWS_A_FILE = 100
REPEATS = 5

type Row = dict[str, object]


def connections(bench: Workbench) -> None:
    """Two nodes, a state database with durable commits, and a source on a server of its own."""
    counts = [max(1, bench.options.connections // 10), bench.options.connections]
    lines = []
    for count in counts:
        room = str(4 * count + 20)
        limits = dict.fromkeys(["max_replication_slots", "max_wal_senders"], room)
        with ExitStack() as stack:
            settings = FAST_SETTINGS | limits | {"max_connections": str(8 * count + 50)}
            source = stack.enter_context(Source(stack.enter_context(PostgresServer(settings))))
            state = stack.enter_context(Source(stack.enter_context(PostgresServer())))
            nodes = [stack.enter_context(bench.project()) for _ in range(NODES)]
            lines += _measure_nodes(Fleet(source, state, nodes, count), bench.options.seconds)
    caption = f"Connections of {TABLES_EACH} tables each, on {NODES} nodes, which are summed."
    print_table(caption, lines)


class Fleet:
    """Each connection has a schema of the source."""

    def __init__(self, source: Source, state: Source, nodes: list[Project], count: int) -> None:
        self.source, self.state, self.nodes = source, state, nodes
        self.names = [f"c{n}" for n in range(count)]
        note(f"connections: copying {count * TABLES_EACH:,} tables")
        for name in self.names:
            source.run(f"CREATE SCHEMA {name}")
            for n in range(TABLES_EACH):
                source.run(
                    f"CREATE TABLE {name}.t{n} (id int PRIMARY KEY, n int);"
                    f"INSERT INTO {name}.t{n} SELECT generate_series(1, 100), 0"
                )
        self.configure("10s")
        for name in self.names:
            run(tarn(nodes[0], "sync", name))

    def configure(self, commit_every: str) -> None:
        options = {"type": "postgres", "url": self.source.url, "commit_every": commit_every}
        for node in self.nodes:
            node.more_connections = {n: options | {"include": [f"{n}.*"]} for n in self.names}
            node.configure_lake(storage=str(self.nodes[0].lake), state=self.state.url)

    def serve(self) -> list[Server]:
        servers = [node.serve() for node in self.nodes]
        fair = sorted(len(self.names[n::NODES]) for n in range(NODES))

        def is_settled() -> bool:
            time.sleep(1)
            shares = sorted(len(node["pipelines"]) for node in self.nodes[0].json("nodes"))
            streaming = self.source.value("SELECT count(*) FROM pg_replication_slots WHERE active")
            return shares == fair and bool(streaming == len(self.names))

        servers[0].wait_until(is_settled, "the connections to be divided")
        return servers

    def change_one_table_of_each(self) -> None:
        self.source.run(
            ";".join(f"UPDATE {name}.t0 SET n = n + 1 WHERE id = 1" for name in self.names)
        )

    def commits(self) -> int:
        """Of the changing tables, by the numbers of their metadata files."""
        current = self.state.query("SELECT metadata_location FROM tarn.tables WHERE name = 't0'")
        return sum(int(Path(location).name.partition("-")[0]) for (location,) in current)


def _measure_nodes(fleet: Fleet, seconds: int) -> list[Row]:
    lines = []
    for commit_every, loads in [("10s", [False, True]), ("100ms", [True])]:
        fleet.configure(commit_every)
        servers = fleet.serve()
        for is_loaded in loads:
            load = f"a commit every {commit_every}" if is_loaded else "idle"
            note(f"connections: {len(fleet.names)}, {load}")
            line: Row = {"Connections": len(fleet.names), "Load": load}
            lines.append(line | _observe(fleet, servers, is_loaded, seconds))
        for server in servers:
            server.stop()
    run(tarn(fleet.nodes[0], "sync", fleet.names[-1]))
    run(tarn(fleet.nodes[0], "verify", fleet.names[-1]))
    return lines


def _observe(fleet: Fleet, servers: list[Server], is_loaded: bool, seconds: int) -> Row:
    pids = [server.process.pid for server in servers]

    def counters() -> list[float]:
        state = sum(_cpu_of_backends(fleet.state.server))
        return [time.perf_counter(), fleet.commits(), sum(map(cpu_seconds, pids)), state]

    before = counters()
    while time.perf_counter() - before[0] < seconds:
        if is_loaded:
            fleet.change_one_table_of_each()
        time.sleep(0.1)
    elapsed, commits, cpu, state_cpu = (b - a for a, b in zip(before, counters(), strict=True))
    return {
        "Commits a second": f"{commits / elapsed:.1f}",
        "Tarn's cores": f"{cpu / elapsed:.2f}",
        "The state's cores": f"{state_cpu / elapsed:.2f}",
        "Memory": f"{sum(_status(pid, 'RssAnon') for pid in pids) / 1024:.0f} MB",
        "Threads": sum(_status(pid, "Threads") for pid in pids),
        "File handles": sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids),
        "Locks": fleet.state.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"),
    }


def _cpu_of_backends(server: PostgresServer) -> list[float]:
    postmaster = int((server.data / "postmaster.pid").read_text().split()[0])
    times = []
    for child in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):
            times.append(cpu_seconds(int(child)))
    return times


def _status(pid: int, name: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{name}:")[1].split()[0])


def many_files(bench: Workbench) -> None:
    """Tiny files stand for full ones, since what is measured goes by their number."""
    lines = []
    with PostgresServer(SERVER_SETTINGS) as server:
        for files in [max(1, bench.options.files // 10), bench.options.files]:
            layout = {"public.orders": {"partition_by": [f"truncate({ROWS_A_FILE}, id)"]}}
            with Source(server) as source, bench.project(source, tables=layout) as project:
                load_orders(source, files * ROWS_A_FILE - 1)
                note(f"files: copying into {files:,}")
                run(tarn(project, "sync"))
                lines.append(_measure_files(project))
                check(project)
    print_table(f"One row changed in, and read from, many files. Medians of {REPEATS}.", lines)


def _measure_files(project: Project) -> Row:
    files = project.tables()[TABLE]["data_files"]
    manifests = sum(path.stat().st_size for path in project.lake.rglob("*.avro"))
    syncs, queries = [], []
    for _ in range(REPEATS):
        project.source.run("UPDATE orders SET amount = amount + 1 WHERE id = 1")
        syncs.append(measure(tarn(project, "sync")))
        queries.append(measure(tarn(project, "sql", f"FROM {TABLE} WHERE id = 1")))
    line: Row = {"Data files": f"{files:,}", "Manifests": f"{manifests / 1024:,.0f} kB"}
    for name, runs in {"sync": syncs, "query": queries}.items():
        line[f"A {name}"] = f"{statistics.median(each.seconds for each in runs) * 1000:,.0f} ms"
        line[f"Memory of a {name}"] = f"{max(e.peak_anonymous_megabytes for e in runs):.0f} MB"
    return line

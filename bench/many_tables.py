"""What a connection's many tables cost: in a commit to each, and while nothing changes."""

import itertools
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import NamedTuple

from pyiceberg.table import StaticTable

from answers import expect
from measurement import measure
from postgres_server import PostgresServer
from process_tree import anonymous_megabytes, cpu_seconds
from report import Line, against, milliseconds, note, print_table
from shaped_orders import ONLY_PUBLIC, Layout, shaped_source
from slow_store import DELAY_SECONDS, SlowStore
from tarn_project import Project, Server
from workbench import SERVER_SETTINGS, Workbench, run, tarn

CHANGED_TABLES, COMMIT_TARGET = 100, 3
IDLE_TABLES, IDLE_TARGET_CORES = 3000, 0.02
ROWS_EACH = 100
COMMIT_EVERY = "100ms"
QUIET_SECONDS = 0.5
# Above every quantity that the tables start with.
_QUANTITIES = itertools.count(100)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    requests: int


def commits(bench: Workbench) -> None:
    """The two connections each have a database, a lake and a store of their own."""
    counts = [1, max(2, bench.options.counted(CHANGED_TABLES))]
    with PostgresServer(SERVER_SETTINGS) as postgres, ExitStack() as stack:
        lakes = []
        for count in counts:
            source = stack.enter_context(shaped_source(postgres, Layout(count), ROWS_EACH))
            store = stack.enter_context(SlowStore())
            project = stack.enter_context(bench.project(source, **ONLY_PUBLIC))
            store.hold_lake(project)
            store.relay_lake(project)
            run(tarn(project, "sync"))
            lakes.append(ChangingLake(project, store, Layout(count).names))
        lines = _compare("`tarn sync`", lakes, ChangingLake.sync, bench.options.runs)
        for lake in lakes:
            lake.start_server()
        lines += _compare("`tarn serve`", lakes, ChangingLake.await_commit, bench.options.runs)
        for lake in lakes:
            lake.server.stop()
            _verify(lake.project)
    print_table(
        f"One changed row in each table, on MinIO + {DELAY_SECONDS * 1000:.0f} ms."
        f" Medians of {bench.options.runs}.",
        lines,
    )


class ChangingLake:
    server: Server

    def __init__(self, project: Project, store: SlowStore, tables: list[str]) -> None:
        self.project, self.store, self.tables = project, store, tables

    def sync(self) -> Cost:
        quantity = _change_each(self.project, self.tables)
        with self.store.delaying():
            measured = measure(tarn(self.project, "sync"))
        cost = Cost(measured.seconds, measured.cpu_seconds, len(self.store.requested_paths))
        _require_quantity(self.project, _locations(self.project), quantity)
        return cost

    def start_server(self) -> None:
        self.project.configure(commit_every=COMMIT_EVERY)
        self.server = self.project.serve()
        _await_streaming(self.project, self.server)

    def await_commit(self) -> Cost:
        """From the source's commit until the catalog has a new version of every table."""
        self.server.wait_until(self._is_quiet, "the server to leave the tables alone")
        before, pid = _locations(self.project), self.server.process.pid
        with self.store.delaying():
            cpu = cpu_seconds(pid)
            quantity = _change_each(self.project, self.tables)
            started = time.perf_counter()
            after = _await_new_versions(self.project, self.server, before)
            seconds = time.perf_counter() - started
            cost = Cost(seconds, cpu_seconds(pid) - cpu, len(self.store.requested_paths))
        _require_quantity(self.project, after, quantity)
        return cost

    def _is_quiet(self) -> bool:
        """Even an idle connection may write its position to the journal."""
        before = len(self.store.requested_paths)
        time.sleep(QUIET_SECONDS)
        return all("/tarn-journal/" in path for path in self.store.requested_paths[before:])


def _compare(
    under: str, lakes: list[ChangingLake], trial: Callable[[ChangingLake], Cost], runs: int
) -> list[Line]:
    note(f"commits: {under}")
    # The first round builds the key indexes, and does not count.
    rounds = [[trial(lake) for lake in lakes] for _ in range(1 + runs)][1:]
    costs = [
        Cost(*map(statistics.median_low, zip(*each, strict=True)))
        for each in zip(*rounds, strict=True)
    ]
    ratios = ["", against(costs[1].seconds / costs[0].seconds, COMMIT_TARGET)]
    return [
        {
            "Under": under,
            "Tables": len(lake.tables),
            "Time": milliseconds(cost.seconds),
            "Ratio": ratio,
            "CPU": milliseconds(cost.cpu_seconds),
            "Requests": f"{cost.requests:,}",
        }
        for lake, cost, ratio in zip(lakes, costs, ratios, strict=True)
    ]


def idle(bench: Workbench) -> None:
    """The runs are consecutive periods of one server, which together last for `--seconds`."""
    options, layout = bench.options, Layout(bench.options.counted(IDLE_TABLES))
    period = options.seconds / options.runs
    with (
        PostgresServer(SERVER_SETTINGS) as postgres,
        shaped_source(postgres, layout, 1) as source,
        bench.project(source, **ONLY_PUBLIC) as project,
    ):
        note("idle: the first copy")
        run(tarn(project, "sync"))
        server = project.serve()
        _await_streaming(project, server)
        # The first change shows that the server has started, and the second that it still works.
        _await_one_change(project, server)
        postmaster = int((postgres.data / "postmaster.pid").read_text().split()[0])
        periods = [_cores([server.process.pid, postmaster], period) for _ in range(options.runs)]
        megabytes = anonymous_megabytes(server.process.pid)
        _await_one_change(project, server)
        server.stop()
    ours, theirs = map(statistics.median, zip(*periods, strict=True))
    missed = ", missed" if ours > IDLE_TARGET_CORES else ""
    line = {
        "Tables": f"{layout.tables:,}",
        "Tarn's cores": f"{ours:.3f} (target {IDLE_TARGET_CORES}{missed})",
        "PostgreSQL's cores": f"{theirs:.3f}",
        "Anonymous memory": f"{megabytes:,.0f} MB",
    }
    print_table(f"An idle connection. Medians of {options.runs} periods of {period:g} s.", [line])


def _cores(pids: list[int], seconds: float) -> list[float]:
    before = list(map(cpu_seconds, pids))
    time.sleep(seconds)
    return [(cpu_seconds(pid) - old) / seconds for pid, old in zip(pids, before, strict=True)]


def _await_one_change(project: Project, server: Server) -> None:
    before = {"orders_1": _locations(project)["orders_1"]}
    quantity = _change_each(project, list(before))
    _require_quantity(project, _await_new_versions(project, server, before), quantity)


def _await_streaming(project: Project, server: Server) -> None:
    active = "SELECT bool_or(active) FROM pg_replication_slots WHERE database = current_database()"
    server.wait_until(lambda: project.source.value(active), "the connection to stream")


def _change_each(project: Project, tables: list[str]) -> int:
    """Gives the first row of each table a new quantity in one transaction, and returns that."""
    quantity = next(_QUANTITIES)
    project.source.run(
        ";".join(f"UPDATE {t} SET quantity = {quantity} WHERE id = 1" for t in tables)
    )
    return quantity


def _locations(project: Project) -> dict[str, str]:
    """The tables' current metadata files, as the catalog has them."""
    state = f"{(project.folder / '.tarn/state.db').as_uri()}?mode=ro"
    with closing(sqlite3.connect(state, uri=True)) as database:
        return dict(database.execute("SELECT name, metadata_location FROM tables"))


def _await_new_versions(project: Project, server: Server, old: dict[str, str]) -> dict[str, str]:
    def new_versions() -> dict[str, str]:
        new = {name: location for name, location in _locations(project).items() if name in old}
        return {} if new.items() & old.items() else new

    return server.wait_until(new_versions, "a commit to each changed table")


def _require_quantity(project: Project, locations: dict[str, str], quantity: int) -> None:
    """Reads the first and the last table."""
    for name in {min(locations), max(locations)}:
        table = StaticTable.from_metadata(locations[name], project.io_properties)
        rows = table.scan("id = 1", ("quantity",)).to_arrow().to_pylist()
        expect(f"the quantity in {name}", [[row["quantity"]] for row in rows], [[quantity]])


def _verify(project: Project) -> None:
    subprocess.run(tarn(project, "verify"), stdout=sys.stderr, check=True)

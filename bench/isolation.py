"""Ingestion's lag without queries, and while many sessions run heavy ones and one is too large."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import psycopg2

import sql_client
from answers import Rows, checked_seconds
from catalog_watch import CatalogWatch
from freshness import Observer, follow_churn, lag_columns, warm_up
from measurement import percentile
from process_tree import anonymous_megabytes, cpu_seconds
from report import Line, milliseconds, note, print_table
from tarn_project import Project, Server
from workbench import TABLE, Options, Workbench, check, run, tarn

SESSIONS = 50
LIST_LENGTH = 100_000_000
MEMORY_LIMIT = "256MB"
SMALL_ROWS = 1000
POLL_SECONDS = 0.1


@dataclass
class Workload:
    """One statement, which each of `sessions` sessions of one user runs again and again."""

    name: str
    statement: str
    answer: Rows
    sessions: int = 1
    pause_seconds: float = 0
    seconds: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    # How long each statement had run, if the end of the job cancelled it.
    unfinished: list[float] = field(default_factory=list)

    def repeat(self, connection: Any, stop: threading.Event) -> None:
        engine = partial(sql_client.run, connection)
        while not stop.is_set() and not connection.closed:
            started = time.perf_counter()
            try:
                self.seconds.append(checked_seconds(engine, self.statement, self.answer))
            except psycopg2.Error as error:
                waited = time.perf_counter() - started
                if stop.is_set() and isinstance(error, psycopg2.errors.QueryCanceled):
                    self.unfinished.append(waited)
                    return
                self.errors.append(f"{error.pgcode}: {str(error).splitlines()[0]}")
                stop.wait(max(0, POLL_SECONDS - waited))
            stop.wait(self.pause_seconds)


def main(bench: Workbench) -> None:
    options = bench.options
    with bench.project(bench.source, commit_every="1s") as project:
        project.configure_sql(memory_limit=MEMORY_LIMIT, total_memory=options.total_memory)
        run(tarn(project, "sync"))
        run(tarn(project, "sql", f"CREATE TABLE small AS FROM range({SMALL_ROWS}) AS t(n)"))
        small, heavy, too_large = _workloads(project, options)
        alone = Workload(f"{small.name}, alone", small.statement, small.answer, 1, POLL_SECONDS)
        bench.source.run("CHECKPOINT")
        server = project.serve()
        with closing(CatalogWatch(project)) as watch:
            warm_up(project, server, watch)
            phase = partial(_phase, project, server, watch, options)
            note(f"isolation: no queries for {options.seconds} s")
            quiet, quiet_p99 = phase([], [])
            with _running(project, server, [alone]):
                time.sleep(min(3, options.seconds))
            note(f"isolation: {heavy.sessions} sessions for {options.seconds} s")
            busy, busy_p99 = phase([heavy, too_large], [small])
        server.stop()
        lines = [
            {"Queries": "None"} | quiet | {"Ratio of p99": ""},
            {"Queries": "All below"} | busy | {"Ratio of p99": f"{busy_p99 / quiet_p99:.2f}"},
        ]
        print_table(f"Ingestion's lag over {options.seconds} s. The target is no change.", lines)
        outcomes = [_outcome(each) for each in (alone, small, heavy, too_large)]
        print_table(f"The statements, with `memory_limit: {MEMORY_LIMIT}`.", outcomes)
        check(project)


def _workloads(project: Project, options: Options) -> tuple[Workload, Workload, Workload]:
    # A soft delete keeps its row, so these answers hold while the table changes.
    rows, top = project.source.query("SELECT count(*), max(id) FROM orders")[0]
    heavy = f"""
        SELECT count(*), sum(n) FROM (
            SELECT token, count(*) AS n, max(email) AS email, sum(amount) AS amount
            FROM {TABLE} WHERE id <= {top} GROUP BY token
        ) WHERE email LIKE 'user%' AND amount >= 0
    """
    sessions, length = options.scaled(SESSIONS), options.scaled(LIST_LENGTH)
    too_large = f"SELECT len(range({length}))"
    small, total = "SELECT sum(n) FROM small", sum(range(SMALL_ROWS))
    return (
        Workload("A second user's small query", small, [[total]], 1, POLL_SECONDS),
        Workload(
            f"{sessions} sessions that group by a unique key", heavy, [[rows, rows]], sessions
        ),
        Workload(f"`{too_large}`", too_large, [[length]], pause_seconds=5),
    )


def _phase(
    project: Project,
    server: Server,
    watch: CatalogWatch,
    options: Options,
    first_user: Sequence[Workload],
    second_user: Sequence[Workload],
) -> tuple[Line, float]:
    """Also returns the lag's p99. The queries run until the last change is visible."""
    pid = server.process.pid
    watch.new_commits()
    observer = Observer(watch)
    with (
        _memory_samples(server, options.limit_megabytes) as memory,
        # The second user's last query is not cancelled, so that a long wait is measured too.
        _running(project, server, second_user, cancel=False),
        _running(project, server, first_user),
    ):
        cpu_before, started = cpu_seconds(pid), time.perf_counter()
        transactions = follow_churn(project, server, observer, options.seconds)
        cores = (cpu_seconds(pid) - cpu_before) / (time.perf_counter() - started)
    delays = [observer.delay(transaction) for transaction in transactions]
    line = lag_columns(observer, transactions, started) | {
        "Tarn's cores": f"{cores:.2f}",
        "Peak memory": f"{max(memory):,.0f} MB",
    }
    return line, percentile(delays, 99)


@contextmanager
def _running(
    project: Project, server: Server, workloads: Sequence[Workload], cancel: bool = True
) -> Iterator[None]:
    """Runs the workloads as one new user. A wrong answer ends the benchmark."""
    credential, stop = sql_client.new_credential(project, "reader"), threading.Event()
    with ExitStack() as stack:
        sessions = [
            (workload, stack.enter_context(closing(sql_client.log_in(server, credential))))
            for workload in workloads
            for _ in range(workload.sessions)
        ]
        pool = stack.enter_context(ThreadPoolExecutor(max(1, len(sessions))))
        loops = {pool.submit(load.repeat, session, stop): session for load, session in sessions}
        try:
            yield
        finally:
            stop.set()
            while unfinished := wait(loops, POLL_SECONDS).not_done:
                for loop in unfinished if cancel else []:
                    with suppress(psycopg2.Error):
                        loops[loop].cancel()
        for loop in loops:
            loop.result()


@contextmanager
def _memory_samples(server: Server, limit_megabytes: int) -> Iterator[list[float]]:
    """Kills the server at the limit, before it takes all of the machine's memory."""
    samples, stop = [anonymous_megabytes(server.process.pid)], threading.Event()

    def sample() -> None:
        while not stop.wait(POLL_SECONDS):
            samples.append(anonymous_megabytes(server.process.pid))
            if samples[-1] > limit_megabytes:
                note(f"error: Tarn is over {limit_megabytes:,} MB, so the benchmark kills it")
                server.process.kill()
                return

    with ThreadPoolExecutor(1) as pool:
        sampling = pool.submit(sample)
        try:
            yield samples
        finally:
            stop.set()
        sampling.result()


def _outcome(workload: Workload) -> Line:
    seconds = workload.seconds
    times = {
        name: milliseconds(percentile(seconds, percent)) if seconds else ""
        for name, percent in {"p50": 50, "p99": 99}.items()
    }
    commonest = Counter(workload.errors).most_common(1)
    counts: Line = {
        "Statement": workload.name,
        "Right": len(seconds),
        "Failed": len(workload.errors),
        "Cancelled at the end": len(workload.unfinished),
        "Longest of those": f"{max(workload.unfinished):.1f} s" if workload.unfinished else "",
    }
    return counts | times | {"Commonest error": commonest[0][0][:120] if commonest else ""}

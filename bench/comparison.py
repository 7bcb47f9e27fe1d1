"""Tarn, the baselines and the peers in turn: a first copy, and catching up on `churn`."""

import math
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

from contenders import PEERS, Contender, Tarn, Workload
from lake_check import Totals, equals_source, source_totals
from limited_run import Command, Limits, run_within
from object_stores import Minio
from postgres_server import PostgresServer
from report import note
from results import (
    CATCH_UP,
    FIRST_COPY,
    PG_RECVLOGICAL,
    PSQL,
    SMALL_SYNC,
    Result,
    Setting,
    print_results,
    save,
)
from shaped_orders import ONLY_PUBLIC, Layout, shaped_source
from slow_store import SlowStore
from source_database import Source
from steady_load import CHANGES_PER_TRANSACTION
from throughput import churn_for_baseline
from workbench import SERVER_SETTINGS, Workbench, load_orders, psql, tarn

WRONG = "differs from the source"
SAMPLED_TABLES = 20


def one_table(bench: Workbench) -> None:
    options = bench.options
    # A table of its own, since other jobs leave theirs changed.
    with PostgresServer(SERVER_SETTINGS) as server, Source(server) as source:
        load_orders(source, options.rows)
        workload = Workload(source, ["orders"], options.rows, options.transactions)
        Comparison(bench, workload, options.peers).run()


def small_tables(bench: Workbench) -> None:
    options, layout = bench.options, Layout(tables=bench.options.tables)
    rows = max(1, options.rows // layout.tables)
    with PostgresServer(SERVER_SETTINGS) as server, shaped_source(server, layout, rows) as source:
        workload = Workload(
            source, layout.names, options.rows, options.transactions, tarn_options=ONLY_PUBLIC
        )
        Comparison(bench, workload, options.peers).run()


class Comparison:
    """A peer that fails, passes a limit or gets a table wrong is reported, and not run again.

    For a workload with a shape, MinIO is slow, and small syncs follow the catch-ups.
    """

    def __init__(self, bench: Workbench, workload: Workload, peers: list[str]) -> None:
        self._bench = bench
        self._options = bench.options
        self._workload = workload
        self._source = workload.source
        self._tables = workload.tables
        self._kinds: list[type[Contender]] = [Tarn, *(PEERS[name] for name in peers)]
        self._limits = Limits(bench.options.limit_seconds, bench.options.limit_megabytes)
        self._results: dict[tuple[str, str, str], Result] = {}
        self._sample = self._tables[:: math.ceil(len(self._tables) / SAMPLED_TABLES)]
        # The sums are slow for thousands of tables, which `tarn verify` covers.
        self._checked = self._sample if workload.shape else self._tables

    def run(self) -> None:
        with ExitStack() as servers, ExitStack() as lakes:
            kind = SlowStore if self._workload.shape else Minio
            stores = [
                servers.enter_context(kind()) if storage == "minio" else None
                for storage in self._options.storage
            ]
            contenders = [each for each in self._first_copies(stores, lakes) if each.catches_up]
            for contender in contenders:
                if self._result(FIRST_COPY, contender).failure:
                    self._result(CATCH_UP, contender).failure = "no first copy"
            self._source.run("CREATE PUBLICATION baseline FOR ALL TABLES")
            for _ in range(self._options.runs):
                self._catch_up(contenders)
            if self._workload.shape:
                self._small_syncs(contenders)
            self._check(CATCH_UP, contenders, source_totals(self._source, self._checked))
            print_results(self._results.values())

    def _first_copies(self, stores: list[Minio | None], lakes: ExitStack) -> list[Contender]:
        """Returns the contenders of the last run, whose lakes stay in `lakes`."""
        totals = source_totals(self._source, self._checked)
        sample = {table: totals[table] for table in self._sample}
        for runs_left in reversed(range(self._options.runs)):
            lakes.close()
            contenders = [
                kind(self._bench, self._workload, store, lakes)
                for store in stores
                for kind in self._kinds
            ]
            self._copy(contenders)
            self._check(FIRST_COPY, contenders, sample if runs_left else totals)
        return contenders

    def _copy(self, contenders: Sequence[Contender]) -> None:
        copies = [f"--command=COPY {table} TO STDOUT (FORMAT binary)" for table in self._tables]
        self._read_source()
        copy = psql(self._source, "--output=/dev/null", *copies)
        self._time_baseline(FIRST_COPY, PSQL, copy, contenders[0].folder)
        for contender in contenders:
            self._time(FIRST_COPY, contender)

    def _catch_up(self, contenders: Sequence[Contender]) -> None:
        with churn_for_baseline(self._source, self._workload.transactions, "baseline") as receive:
            self._time_baseline(CATCH_UP, PG_RECVLOGICAL, receive, contenders[0].folder)
        # Readers of the log go first, since the first scan after the changes adds to the log.
        for contender in sorted(contenders, key=lambda each: not each.reads_log):
            self._time(CATCH_UP, contender)

    def _small_syncs(self, contenders: Sequence[Contender]) -> None:
        for _ in range(self._options.runs):
            self._source.run("CALL churn(1)")
            for contender in contenders:
                self._time(SMALL_SYNC, contender)
        for contender in contenders:
            subprocess.run(tarn(contender.project, "verify"), stdout=sys.stderr, check=True)

    def _time_baseline(self, job: str, name: str, command: list[str | Path], folder: Path) -> None:
        """Writes nothing, so one run stands for every storage."""
        results = [self._entry(job, name, storage) for storage in self._options.storage]
        for result in results:
            result.method, result.is_baseline = "to /dev/null", True
        self._measure(Command(command), folder, results)

    def _time(self, job: str, contender: Contender) -> None:
        result = self._result(job, contender)
        if result.failure:
            return
        if job == FIRST_COPY or not contender.reads_log:
            self._read_source()
        slow = contender.store if isinstance(contender.store, SlowStore) else None
        with slow.delaying() if slow else nullcontext():
            self._measure(contender.command(job == FIRST_COPY), contender.folder, [result])
        if result.failure and isinstance(contender, Tarn):
            sys.exit(f"error: Tarn: {result.failure}")
        if slow:
            result.requests.append(len(slow.requested_paths))
        result.stored_bytes.append(contender.newly_stored_bytes())
        self._save()

    def _measure(self, command: Command, folder: Path, results: list[Result]) -> None:
        # So that nobody waits for the writes of whoever came before.
        self._source.run("CHECKPOINT")
        os.sync()
        measured = run_within(self._limits, command, folder)
        for result in results:
            result.peak_megabytes = max(result.peak_megabytes, measured.peak_megabytes)
            result.failure = result.failure or measured.failure
            if not measured.failure:
                result.seconds.append(measured.seconds)
                result.cpu_seconds.append(measured.cpu_seconds)
            outcome = measured.failure or f"{measured.seconds:.2f} s"
            note(f"{result.job}, {result.setting.storage}: {result.program} {outcome}")
        self._save()

    def _read_source(self) -> None:
        """Back into the page cache, from which a peer's memory may have pushed it."""
        self._source.run(*(f"SELECT count(note) FROM {table}" for table in self._tables))

    def _check(self, job: str, contenders: Sequence[Contender], expected: Totals) -> None:
        note("checking the lakes against the source")
        for contender in contenders:
            result = self._result(job, contender)
            if not result.failure and not equals_source(contender, expected):
                result.failure = WRONG
                self._save()
                if isinstance(contender, Tarn):
                    sys.exit(f"error: Tarn's lake {WRONG}")

    def _result(self, job: str, contender: Contender) -> Result:
        result = self._entry(job, contender.name, "minio" if contender.store else "local")
        if job == CATCH_UP and not contender.reads_log:
            result.method = "full reload"
        return result

    def _entry(self, job: str, program: str, storage: str) -> Result:
        if (job, program, storage) not in self._results:
            workload = self._workload
            changes = workload.transactions * CHANGES_PER_TRANSACTION
            setting = Setting(workload.rows, len(self._tables), changes, storage, workload.shape)
            self._results[job, program, storage] = result = Result(setting, job, program)
            self._bench.results.append(result)
        return self._results[job, program, storage]

    def _save(self) -> None:
        if self._options.save:
            save(self._options.save, self._bench.results)

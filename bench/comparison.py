"""Tarn, the baselines and the peers in turn: a first copy, and catching up on `churn`."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from contenders import PEERS, Contender, Tarn
from lake_check import equals_source, source_totals
from limited_run import Command, Limits, run_within
from object_stores import Minio
from postgres_server import PostgresServer
from report import note
from results import CATCH_UP, FIRST_COPY, Result, Setting, print_results, save
from source_database import Source
from steady_load import CHANGES_PER_TRANSACTION
from throughput import churn_for_baseline
from workbench import SERVER_SETTINGS, Workbench, load_orders, psql, run

WRONG = "differs from the source"


def one_table(bench: Workbench) -> None:
    # A table of its own, since other jobs leave theirs changed.
    with PostgresServer(SERVER_SETTINGS) as server, Source(server) as source:
        load_orders(source, bench.options.rows)
        Comparison(bench, source, ["orders"]).run()


def small_tables(bench: Workbench) -> None:
    count = bench.options.tables
    rows = max(1, bench.options.rows // count)
    with PostgresServer(SERVER_SETTINGS) as server, Source(server) as source:
        load_orders(source, rows)
        note(f"and as many into each of {count - 1:,} more tables")
        script = Path(__file__).with_name("small_tables.sql")
        run(psql(source, "-v", f"tables={count}", "-v", f"rows={rows}", "-f", script))
        Comparison(bench, source, [f"orders_{n}" for n in range(1, count + 1)]).run()


class Comparison:
    """A peer that fails, passes a limit or gets a table wrong is reported, and not run again."""

    def __init__(self, bench: Workbench, source: Source, tables: list[str]) -> None:
        self._bench = bench
        self._options = bench.options
        self._source = source
        self._tables = tables
        self._limits = Limits(bench.options.limit_seconds, bench.options.limit_megabytes)
        self._results: dict[tuple[str, str, str], Result] = {}

    def run(self) -> None:
        options = self._options
        with ExitStack() as servers, ExitStack() as lakes:
            stores = [
                servers.enter_context(Minio()) if storage == "minio" else None
                for storage in options.storage
            ]
            kinds: list[type[Contender]] = [Tarn, *(PEERS[name] for name in options.peers)]
            for number in range(options.runs):
                lakes.close()
                contenders = [
                    kind(self._bench, self._source, self._tables, store, lakes)
                    for store in stores
                    for kind in kinds
                ]
                self._copy(contenders)
                if number == options.runs - 1:
                    self._check(FIRST_COPY, contenders)
            for contender in contenders:
                if self._result(FIRST_COPY, contender).failure:
                    self._result(CATCH_UP, contender).failure = "no first copy"
            self._source.run("CREATE PUBLICATION baseline FOR ALL TABLES")
            for _ in range(options.runs):
                self._catch_up(contenders)
            self._check(CATCH_UP, contenders)
        print_results(self._results.values())

    def _copy(self, contenders: Sequence[Contender]) -> None:
        copies = [f"--command=COPY {table} TO STDOUT (FORMAT binary)" for table in self._tables]
        self._read_source()
        copy = psql(self._source, "--output=/dev/null", *copies)
        self._time_baseline(FIRST_COPY, "psql", copy, contenders[0].folder)
        for contender in contenders:
            self._time(FIRST_COPY, contender)

    def _catch_up(self, contenders: Sequence[Contender]) -> None:
        with churn_for_baseline(self._source, self._options.transactions, "baseline") as receive:
            self._time_baseline(CATCH_UP, "pg_recvlogical", receive, contenders[0].folder)
        # Readers of the log go first, since the first scan after the changes adds to the log.
        for contender in sorted(contenders, key=lambda each: not each.reads_log):
            self._time(CATCH_UP, contender)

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
        self._measure(contender.command(job == FIRST_COPY), contender.folder, [result])
        if result.failure and isinstance(contender, Tarn):
            sys.exit(f"error: Tarn: {result.failure}")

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
            outcome = measured.failure or f"{measured.seconds:.2f} s"
            note(f"{result.job}, {result.setting.storage}: {result.program} {outcome}")
        self._save()

    def _read_source(self) -> None:
        """Back into the page cache, from which a peer's memory may have pushed it."""
        self._source.run(*(f"SELECT count(note) FROM {table}" for table in self._tables))

    def _check(self, job: str, contenders: Sequence[Contender]) -> None:
        note("checking the lakes against the source")
        expected = source_totals(self._source, self._tables)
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
            changes = self._options.transactions * CHANGES_PER_TRANSACTION
            setting = Setting(self._options.rows, len(self._tables), changes, storage)
            self._results[job, program, storage] = result = Result(setting, job, program)
            self._bench.results.append(result)
        return self._results[job, program, storage]

    def _save(self) -> None:
        if self._options.save:
            save(self._options.save, self._bench.results)

"""The time from a commit in the source to its visibility in the catalog, and what that writes."""

import bisect
import os
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field

from catalog_watch import CatalogWatch, Commit
from manifests import DATA, live_files, read_avro
from measurement import MemoryWatch, percentile
from process_tree import cpu_seconds
from report import note, print_table
from steady_load import CHANGES_PER_TRANSACTION, Transaction, churn_for, churn_once
from tarn_project import Project, Server
from workbench import Workbench, check, run, tarn

POLL_SECONDS = 0.01
ID_FIELD = 1

type Row = dict[str, object]


@dataclass
class Observer:
    """Notes when each id became visible, and which metadata files came meanwhile."""

    watch: CatalogWatch
    commits: list[Commit] = field(default_factory=list)
    highest_ids: list[int] = field(default_factory=list)
    metadata_sizes: dict[str, int] = field(default_factory=dict)

    def look(self) -> None:
        commits = self.watch.new_commits()
        for commit in commits:
            self.commits.append(commit)
            added = [] if commit.is_compaction else upper_ids(commit)
            self.highest_ids.append(max([0, *self.highest_ids[-1:], *added]))
        if commits:
            for entry in os.scandir(self.watch.location.parent):
                with suppress(FileNotFoundError):
                    self.metadata_sizes[entry.name] = entry.stat().st_size

    def has(self, transaction: Transaction) -> bool:
        self.look()
        return max(self.highest_ids[-1:], default=0) >= transaction.highest_id

    def delay(self, transaction: Transaction) -> float:
        commit = self.commits[bisect.bisect_left(self.highest_ids, transaction.highest_id)]
        return commit.seen_at - transaction.committed_at


def upper_ids(commit: Commit) -> list[int]:
    """The upper bounds of `id` in the manifests that the commit wrote."""
    return [
        struct.unpack("<q", bound["value"])[0]
        for item in read_avro(commit.snapshot["manifest-list"]).records
        if item["added_snapshot_id"] == commit.snapshot["snapshot-id"] and item["content"] == DATA
        for file in live_files(item, read_avro(item["manifest_path"]))
        for bound in file["upper_bounds"]
        if bound["key"] == ID_FIELD
    ]


def main(bench: Workbench) -> None:
    results = []
    for mode in ["live", "soft_delete"]:
        with bench.project(bench.source, mode=mode, commit_every="1s") as project:
            run(tarn(project, "sync"))
            bench.source.run("CHECKPOINT")
            note(f"freshness: {mode} for {bench.options.seconds} s")
            results.append(serve_under_load(project, bench.options.seconds))
            check(project)
    freshness, written = zip(*results, strict=True)
    print_table(f"Freshness over {bench.options.seconds} s, with `commit_every: 1s`.", freshness)
    print_table("What that wrote. Amplification is all bytes over those of ingestion.", written)


def warm_up(project: Project, server: Server, watch: CatalogWatch) -> Observer:
    """The first change builds the key index, which is not part of the steady state."""
    observer, first = Observer(watch), churn_once(project.source)
    server.wait_until(lambda: observer.has(first), "the first commit")
    return observer


def follow_churn(
    project: Project, server: Server, observer: Observer, seconds: int
) -> list[Transaction]:
    """Runs the steady load, and returns once `observer` has seen all of it."""
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(churn_for, project.source, seconds)
        while not load.done():
            observer.look()
            time.sleep(POLL_SECONDS)
    transactions = load.result()
    server.wait_until(lambda: observer.has(transactions[-1]), "the last commit")
    return transactions


def lag_columns(observer: Observer, transactions: list[Transaction], started: float) -> Row:
    changes = len(transactions) * CHANGES_PER_TRANSACTION
    delays = [observer.delay(transaction) for transaction in transactions]
    return {
        "Changes a second": f"{changes / (transactions[-1].committed_at - started):,.0f}",
        "p50": f"{percentile(delays, 50):.2f} s",
        "p99": f"{percentile(delays, 99):.2f} s",
        "Worst": f"{max(delays):.2f} s",
    }


def serve_under_load(project: Project, seconds: int) -> tuple[Row, Row]:
    server = project.serve()
    pid = server.process.pid
    with closing(CatalogWatch(project)) as watch, MemoryWatch(pid) as memory:
        before = warm_up(project, server, watch)
        observer = Observer(watch)
        cpu_before, started = cpu_seconds(pid), time.perf_counter()
        transactions = follow_churn(project, server, observer, seconds)
        cores = (cpu_seconds(pid) - cpu_before) / (time.perf_counter() - started)
    server.stop()

    changes = len(transactions) * CHANGES_PER_TRANSACTION
    mode: Row = {"Mode": project.options["mode"]}
    freshness = lag_columns(observer, transactions, started) | {
        "Tarn's cores": f"{cores:.2f}",
        "Peak RSS": f"{memory.megabytes:.0f} MB",
        "Peak anonymous": f"{memory.anonymous_megabytes:.0f} MB",
    }
    sizes = observer.metadata_sizes
    metadata_bytes = sum(sizes[name] for name in sizes.keys() - before.metadata_sizes.keys())
    return mode | freshness, mode | amplification(observer.commits, metadata_bytes, changes)


def amplification(commits: list[Commit], metadata_bytes: int, changes: int) -> Row:
    def size(some: list[Commit]) -> int:
        return sum(commit.count("added-files-size") for commit in some)

    def per_change(name: str) -> str:
        return f"{sum(commit.count(name) for commit in commits) / changes:.2f}"

    ingestion = [commit for commit in commits if not commit.is_compaction]
    compaction = [commit for commit in commits if commit.is_compaction]
    return {
        "Ingestion": f"{size(ingestion) / 1e6:.1f} MB in {len(ingestion)} commits",
        "Compaction": f"{size(compaction) / 1e6:.1f} MB in {len(compaction)} commits",
        "Metadata": f"{metadata_bytes / 1e6:.1f} MB",
        "Amplification": f"{(size(commits) + metadata_bytes) / size(ingestion):.2f}",
        "Rows a change": per_change("added-records"),
        "Deletes a change": per_change("added-position-deletes"),
    }

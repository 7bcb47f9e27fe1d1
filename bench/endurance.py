"""Whether files, metadata and the time for a commit level off over many commits.

Each transaction waits for the last one to be visible, so that it gets a commit of its own.
"""

import time
from contextlib import closing

from catalog_watch import CatalogWatch, Commit
from measurement import MemoryWatch, percentile
from postgres_server import FAST_SETTINGS, PostgresServer
from process_tree import cpu_seconds
from report import note, print_table
from source_database import Source
from tarn_project import Project, Server
from waiting import TIMEOUT_SECONDS
from workbench import Workbench, check, load_orders, run, tarn

MOST_ROWS = 100_000
STRETCHES = 10
POLL_SECONDS = 0.001
# Stands for the default of 10 minutes, as commits come far more often than once a second.
KEEP_RECENT = "5s"


def main(bench: Workbench) -> None:
    commits = max(1, bench.options.commits // STRETCHES)
    with PostgresServer(FAST_SETTINGS) as postgres, Source(postgres) as source:
        load_orders(source, min(bench.options.rows, MOST_ROWS))
        with bench.project(source, commit_every="1ms") as project:
            project.configure_lake(keep_recent=KEEP_RECENT)
            run(tarn(project, "sync"))
            server = project.serve()
            lines = []
            with closing(CatalogWatch(project)) as watch:
                for done in range(commits, commits * STRETCHES + 1, commits):
                    lines.append(
                        {"Commits": f"{done:,}"} | stretch(project, server, watch, commits)
                    )
                    note(f"endurance: {done:,} commits, {lines[-1]['p50']} each")
            server.stop()
            print_table(
                f"Endurance: 100 changes a commit, with `keep_recent: {KEEP_RECENT}`. Times are"
                " from the source's commit to visibility. Files in the snapshot and the size of the"
                " metadata file are the stretch's highest; the other counts are at its end.",
                lines,
            )
            check(project)


def stretch(project: Project, server: Server, watch: CatalogWatch, commits: int) -> dict[str, str]:
    pid = server.process.pid
    cpu_before = cpu_seconds(pid)
    delays, files, metadata_bytes = [], [], []
    with MemoryWatch(pid) as memory:
        for _ in range(commits):
            project.source.run("CALL churn(1)")
            committed_at = time.perf_counter()
            commit = next_ingestion(server, watch)
            delays.append(commit.seen_at - committed_at)
            files.append(commit.count("total-data-files") + commit.count("total-delete-files"))
            metadata_bytes.append(watch.metadata_bytes)
    on_disk = sum(len(names) for _, _, names in watch.location.parents[1].walk())
    return {
        "p50": f"{percentile(delays, 50) * 1000:.1f} ms",
        "p99": f"{percentile(delays, 99) * 1000:.1f} ms",
        "CPU a commit": f"{(cpu_seconds(pid) - cpu_before) / commits * 1000:.1f} ms",
        "Files in snapshot": f"{max(files)}",
        "Files on disk": f"{on_disk:,}",
        "Snapshots": f"{len(watch.metadata['snapshots'])}",
        "Metadata file": f"{max(metadata_bytes) / 1000:.0f} kB",
        "Peak anonymous": f"{memory.anonymous_megabytes:.0f} MB",
    }


def next_ingestion(server: Server, watch: CatalogWatch) -> Commit:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline and server.process.poll() is None:
        for commit in watch.new_commits():
            if not commit.is_compaction:
                return commit
        time.sleep(POLL_SECONDS)
    raise RuntimeError(f"tarn serve made no commit:\n{server.log.read_text()}")

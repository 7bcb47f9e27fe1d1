"""Tables and connections do not wait for each other."""

import re
import threading

import pytest

from local_service import LocalService
from object_stores import Minio
from relay import Relay


@pytest.fixture
def relay_lake(project):
    """Puts the lake on a store behind a relay, which gives each request to `before_send`."""

    def start(before_send=None):
        minio.hold_lake(project)
        relay = Relay(minio.port, before_send).__enter__()
        relays.append(relay)
        project.configure_lake(s3=minio.options() | {"endpoint": f"http://127.0.0.1:{relay.port}"})
        return relay

    relays = []
    with Minio() as minio:
        yield start
        for relay in relays:
            relay.__exit__()


def snapshots(project, table):
    return project.iceberg_table(table.name).snapshots()


@pytest.mark.long
def test_a_stuck_compaction_delays_no_expiry_erasure_or_other_compaction(
    source, project, make_table, sync_each, relay_lake
):
    relay = relay_lake()
    project.configure(mode="live", commit_every="50ms")
    large, small = make_table("large", rows=140_000), make_table("small", rows=1)
    sync_each(*(f"INSERT INTO large VALUES (-{n})" for n in range(1, 5)))
    sync_each(*(f"INSERT INTO small VALUES (-{n})" for n in range(1, 7)))
    oldest = snapshots(project, large)[0]

    large.configure(sort_by=["n"])
    project.configure_lake(keep_history="8s")
    relay.hold(r"^(PUT|POST) \S*/large[^/]*/data/")
    server = project.serve()
    relay.wait_until_holding(server.process)

    server.wait_until(lambda: oldest not in snapshots(project, large))
    source.run("INSERT INTO small VALUES (2)")
    server.wait_until(lambda: snapshots(project, small)[-1].summary["total-data-files"] == "1")
    assert project.json("erase", small.name, "--where", "id = 2")["rows_erased"] == 1
    assert snapshots(project, large)[-1].summary.operation.value != "replace"

    relay.release()
    server.wait_until(lambda: snapshots(project, large)[-1].summary.operation.value == "replace")
    assert project.tables()[large.name]["rows"] == 140_004


def test_the_end_of_a_sync_maintains_tables_at_once_and_skips_unchanged_ones(
    source, project, make_table, relay_lake
):
    count = 6
    listing = threading.Barrier(count, timeout=60)
    requests = []

    def watch(data):
        request = data.partition(b"\r\n")[0].decode(errors="replace")
        requests.append(request)
        # Only the search for orphans lists a table's data folder.
        if re.match(r"GET .*prefix=\S*%2Fdata(%2F)?[& ]", request):
            listing.wait()

    relay_lake(watch)
    for number in range(count):
        make_table(f"t{number}", rows=1)
    assert "warning" not in project.run("sync").stderr
    assert not listing.broken
    assert sum("%2Fdata" in request for request in requests) == count

    source.run("INSERT INTO t0 VALUES (2)")
    requests.clear()
    project.sync()
    # One request checks that the table still has its metadata file.
    assert [r.split()[0] for r in requests if re.search(r"^\w+ \S*(/|%2F)t1\b", r)] == ["HEAD"]


def test_a_sync_runs_its_connections_at_once(project):
    both_ask = threading.Barrier(2, timeout=60)
    with LocalService() as service:
        service.answer = lambda _: [{"id": both_ask.wait()}]
        for name in ("b", "a"):
            resources = {"t": {"path": "/t"}}
            project.more_connections[name] = {
                "type": "rest",
                "url": service.url,
                "resources": resources,
            }
        project.remove_connection()
        report = project.sync("b", "a")
    assert list(report) == ["b.t", "a.t"]
    assert [table["rows"] for table in project.tables().values()] == [1, 1]

"""What Tarn asks of S3, what it keeps in its cache, and how it bears failed requests."""

import shutil
from urllib.parse import unquote

import pytest

from waiting import wait_until

COLUMNS = [f"c{i}" for i in range(16)]
WIDE = "shop_public.wide"


@pytest.fixture
def cache(project):
    return project.folder / ".tarn/cache"


@pytest.fixture
def file_bytes(source, project, bucket, proxy, cache):
    """The size of the one file of a wide table, of which the cache holds nothing."""
    values = ", ".join(f"hashint8extended(i, {n}) AS {name}" for n, name in enumerate(COLUMNS))
    source.run(
        f"CREATE TABLE wide AS SELECT i AS id, {values} FROM generate_series(1, 60000) i",
        "ALTER TABLE wide ADD PRIMARY KEY (id)",
    )
    project.sync()
    shutil.rmtree(cache, ignore_errors=True)
    proxy.data_reads()
    [size] = [size for key, size in bucket.sizes().items() if key.endswith(".parquet")]
    assert size > 7_000_000
    return size


def assert_query_reads(project, columns):
    """Runs a query that needs every value of `columns`."""
    query = "SELECT " + ", ".join(f"bit_xor({name}) AS {name}" for name in columns)
    [row] = project.json("sql", f"{query} FROM {WIDE}")
    assert [tuple(row.values())] == project.source.query(f"{query} FROM wide")


def fail_first(count, fault, matches):
    """A fault for the proxy that hits the first `count` matching requests."""
    faults = iter([fault] * count)
    return lambda exchange: next(faults, None) if matches(exchange) else None


def test_cold_query_fetches_ranges_and_a_warm_one_nothing(project, proxy, file_bytes):
    assert_query_reads(project, ["c7"])
    reads = proxy.data_reads()
    assert all(read.headers["Range"] for read in reads)
    assert 0 < sum(len(read.answer) for read in reads) < file_bytes / 4

    assert_query_reads(project, ["c7"])
    assert proxy.data_reads() == []


def test_cold_query_fetches_files_side_by_side_and_each_byte_once(project, proxy, cache):
    project.remove_connection()
    rows = "SELECT i, (hash(i) >> 1)::BIGINT AS v FROM range(100000) r(i)"
    project.run("sql", f"CREATE TABLE t AS {rows};" + f"INSERT INTO t {rows};" * 5)
    shutil.rmtree(cache)
    proxy.data_reads()
    asked = set()

    def hold_until_every_file_is_asked_for(exchange):
        if exchange.path.endswith(".parquet"):
            asked.add(exchange.path)
            wait_until(lambda: len(asked) == 6, "a request for each file")

    proxy.fault = hold_until_every_file_is_asked_for
    query = "SELECT sum(i)::BIGINT AS i, count(DISTINCT v) AS v FROM t"
    assert project.json("sql", query) == [{"i": 6 * sum(range(100000)), "v": 100000}]
    blocks = [
        (read.path, start)
        for read in proxy.data_reads()
        for first, last in [read.headers["Range"].removeprefix("bytes=").split("-")]
        for start in range(int(first), int(last) + 1, 256 * 1024)
    ]
    assert len(blocks) == len(set(blocks)) > 6


@pytest.mark.usefixtures("file_bytes")
def test_cache_size_bounds_the_cache(project, cache):
    project.configure_lake(cache_size="3MB")
    for _ in range(2):
        assert_query_reads(project, COLUMNS)
        cached = sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())
        assert 0 < cached <= 3 * 2**20 * 17 / 16


@pytest.mark.usefixtures("file_bytes")
def test_truncated_blocks_in_the_cache_are_fetched_again(project, cache):
    assert_query_reads(project, ["c7"])
    for path in cache.rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:1000])
    assert_query_reads(project, ["c7"])


@pytest.mark.sampled
@pytest.mark.usefixtures("items")
@pytest.mark.parametrize("fault", ["busy", "dropped", "unheard"])
def test_sync_outlasts_failed_writes(fault, source, project, proxy):
    project.sync()
    source.run("UPDATE items SET name = 'new' WHERE id % 2 = 0")
    proxy.fault = fail_first(3, fault, lambda exchange: exchange.method in ("PUT", "POST"))
    project.sync()
    assert len(proxy.failed) == 3
    project.assert_equals_source("items")


@pytest.mark.sampled
@pytest.mark.usefixtures("items")
@pytest.mark.parametrize("fault", ["busy", "dropped", "cut"])
def test_query_outlasts_failed_reads(fault, project, proxy, cache):
    project.sync()
    shutil.rmtree(cache, ignore_errors=True)
    proxy.fault = fail_first(2, fault, lambda e: e.method == "GET" and ".parquet" in e.path)
    assert project.json("sql", "SELECT sum(id)::int AS n FROM shop_public.items") == [{"n": 5050}]
    assert len(proxy.failed) == 2


@pytest.mark.long
@pytest.mark.usefixtures("items")
def test_sync_starts_again_after_the_library_has_given_up(source, project, proxy):
    project.configure(retry_for="5m")
    project.sync()
    source.run("DELETE FROM items WHERE id % 2 = 0")
    proxy.fault = lambda exchange: "busy" if ".parquet" in exchange.path else None
    sync = project.start("sync")

    def starts_a_second_file():
        return len({e.path.partition("?")[0] for e in proxy.failed if e.method != "GET"}) > 1

    wait_until(lambda: starts_a_second_file() or sync.poll() is not None, "another attempt")
    proxy.fault = lambda exchange: None
    project.finish(sync)
    project.assert_equals_source("items")


@pytest.mark.usefixtures("items")
def test_files_are_deleted_together_and_leave_no_markers(source, project, proxy, bucket):
    for number in range(3):
        source.run(f"DELETE FROM items WHERE id = {number}")
        project.sync()
    before = set(bucket.sizes("lake/shop_public/"))
    project.configure_lake(keep_history="0s")
    proxy.exchanges.clear()
    project.run("maintain")
    removed = before - set(bucket.sizes("lake/shop_public/"))
    batches = [e for e in proxy.exchanges if e.method == "POST" and "delete" in e.path]
    assert len(removed) > 2 * len(batches) > 0
    assert all(e.headers["Content-MD5"] for e in batches)
    assert not [e.path for e in proxy.exchanges if e.method == "PUT" and e.path.endswith("/")]
    project.assert_equals_source("items")


@pytest.mark.usefixtures("items")
def test_an_entry_of_the_delta_log_is_never_replaced(source, project, proxy, bucket):
    def write_it_first(exchange):
        if exchange.method == "PUT" and exchange.path.endswith(f"_delta_log/{1:020}.json"):
            taken.append(unquote(exchange.path).split("/", 2)[2])
            bucket.write(taken[0], b'{"commitInfo": {}}\n')

    taken = []
    project.configure(delta=True)
    project.sync()
    proxy.fault = write_it_first
    source.run("DELETE FROM items WHERE id = 1")
    assert "was not written by Tarn" in project.run("sync").stderr
    assert bucket.read(taken[0]) == b'{"commitInfo": {}}\n'

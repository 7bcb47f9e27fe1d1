"""Worker processes: one statement's memory, the budget for all, and a worker's life."""

import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import psycopg2
import pytest
from sql_sessions import CANCELLED, ENDLESS, ServedLake, long

import sql_client
from api_client import ApiClient
from source_database import Source
from tarn_project import Project
from waiting import wait_until

OUT_OF_MEMORY = "53200"
MEGABYTE = 1 << 20
HUGE_LIST = "SELECT len(range(100000000))"
LIST_OF_160_MB = "SELECT len(range(20000000))"
SPILLED_TABLE = (
    "CREATE TEMP TABLE big AS SELECT repeat('x', 200) || hash(i) FROM range(300000) r(i)"
)
# Holds about 200 MB, and never ends.
LARGE_AND_ENDLESS = (
    "SELECT count(*) FROM range(10000000000000) a(i) JOIN"
    " (SELECT j, repeat('x', 1000) || j AS s FROM range(180000) r(j)) b"
    " ON i % 180000 = j WHERE hash(s, i) = 1"
)


def children(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in read(file).split()]


def read(path):
    """Empty once the process has gone."""
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def zygote_of(lake):
    [zygote] = children(lake.server.process.pid)
    return zygote


def workers_of(lake):
    """Without the spare one, which has no oom_score_adj yet."""
    workers = children(zygote_of(lake))
    return [pid for pid in workers if read(f"/proc/{pid}/oom_score_adj") == "1000\n"]


def is_running(pid):
    return read(f"/proc/{pid}/stat").rpartition(") ")[2][:1] not in ("", "Z")


def kill(pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, pids)), "the processes to end")


def bytes_of(pid, field):
    return int(read(f"/proc/{pid}/status").partition(f"{field}:")[2].partition("kB")[0] or 0) * 1024


def serve(project, **limits):
    project.configure_sql(**({"memory_limit": "256MB", "threads": 2} | limits))
    return ServedLake(project)


@cache
def api_of(lake):
    return ApiClient.of(lake.project, lake.server)


def metric(lake, name):
    text = api_of(lake).request("GET", "/metrics").content.decode()
    return float(text.partition(f"\ntarn_sql_{name} ")[2].split()[0])


@contextmanager
def reserve_held(lake):
    """By an endless statement of a user of its own. Gives that statement's future."""
    with (
        closing(sql_client.connect(lake.project, lake.server)) as holder,
        ThreadPoolExecutor(1) as thread,
    ):
        run = thread.submit(sql_client.run, holder, LARGE_AND_ENDLESS)
        try:
            wait_until(lambda: metric(lake, "memory_bytes") > 170 * MEGABYTE, "it to grow")
            yield run
        finally:
            holder.cancel()


@pytest.fixture(scope="module")
def limited(postgres, tmp_path_factory):
    with Project(tmp_path_factory.mktemp("workers") / "project", Source(postgres)) as project:
        project.remove_connection()
        lake = serve(project, total_memory="1GB")
        yield lake
        lake.server.stop()


@pytest.mark.parametrize(
    "statement",
    [
        HUGE_LIST,
        "SELECT repeat('x', 100000000)",
        long("SELECT len(list(repeat('x', 200) || i)) FROM range(10000000) r(i)"),
        long("SELECT len(string_agg(repeat('x', 1000))) FROM range(10000000)"),
        long(f"SELECT 1 IN ({'1,' * 300_000}1)"),
    ],
    ids=["list", "value", "list of strings", "string", "syntax tree"],
)
def test_statement_that_is_too_large_fails_alone(limited, statement):
    with limited.session() as sql:
        sql.run("CREATE TEMP TABLE kept AS SELECT 7 AS n", "SET TimeZone = 'Asia/Tokyo'")
        sql.fails(statement, "sql.memory_limit", OUT_OF_MEMORY)
        assert sql.value("FROM kept") == 7
        assert sql.value("SELECT len(range(5000000))") == 5_000_000
    assert bytes_of(limited.server.process.pid, "VmHWM") < 400 * MEGABYTE


@pytest.mark.long
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM (SELECT s, row_number() OVER (ORDER BY s) n FROM {}) WHERE n > 0",
        "SELECT count(*) FROM (SELECT s FROM {} GROUP BY s)",
        "SELECT count(a.s || b.s) FROM {0} a JOIN {0} b USING (i)",
    ],
)
def test_query_that_can_spill_stays_below_the_hard_limit(limited, query):
    rows = "(SELECT i, repeat('x', 100) || hash(i) AS s FROM range(6000000) r(i))"
    with limited.session() as sql:
        assert sql.value(query.format(rows)) == 6_000_000


def test_session_outlives_its_worker_and_is_told_what_it_has_lost(limited):
    with limited.session() as sql:
        sql.run(
            "CREATE TABLE t (n INT)", "SET TimeZone = 'Asia/Tokyo'", "SET integer_division = true"
        )
        probe = "SELECT hour(to_timestamp(0)), 7 / 2, current_schema(), count(*) FROM t"
        sql.run("BEGIN", "INSERT INTO t VALUES (1)")
        kill(workers_of(limited))
        assert sql.run(probe) == [(9, 3, sql.schema, 1)]
        sql.run("COMMIT", "CREATE TEMP TABLE gone (n INT)")

        kill([zygote_of(limited), *workers_of(limited)][::-1])
        sql.fails("SELECT 1", "was killed.*lost its temporary tables", OUT_OF_MEMORY)
        sql.fails("FROM gone", "does not exist")
        assert sql.run(probe) == [(9, 3, sql.schema, 1)]


def test_result_that_is_closed_early_does_not_hold_up_the_session(limited):
    # The first rows come at once, and the search for more never ends.
    query = "SELECT i FROM range(10000000000000) r(i) WHERE hash(i) = 0 OR i < 140000"
    api = api_of(limited)
    assert api.post("/sql", {"statement": f"{query}; SELECT 2", "limit": 1})["rows"] == [["2"]]


def test_session_with_temporary_tables_gets_every_part_of_a_result(limited):
    with limited.session() as sql:
        sql.run("CREATE TEMP TABLE k AS FROM range(5000) r(i)")
        rows = sql.run("SELECT i, repeat('x', 3000) FROM k")
        assert [row[0] for row in rows] == list(range(5000))
        sql.fails("SELECT if(i < 300000, i, error('late')) FROM range(400000) r(i)", "late")
        assert sql.value("SELECT count(*) FROM k") == 5000


def test_driver_that_sends_begin_itself_recovers_from_a_lost_worker(limited):
    with limited.session() as sql:
        sql.run("SET VARIABLE x = 1")
        killed = metric(limited, "workers_killed_total")
        kill(workers_of(limited))
        sql.connection.autocommit = False
        sql.fails("SELECT 1", "lost its temporary tables")
        assert metric(limited, "workers_killed_total") > killed
        sql.connection.rollback()
        assert sql.value("SELECT 1") == 1


def test_spill_files_go_with_the_worker_while_its_session_is_idle(own_lake):
    own_lake.configure_sql(memory_limit="32MB")
    lake = ServedLake(own_lake)
    with lake.session() as sql:
        sql.run(SPILLED_TABLE)
        [folder] = {file.parent for file in own_lake.folder.rglob("duckdb_temp*")}
        kill(workers_of(lake))
        wait_until(lambda: not folder.exists(), "the spill folder to be removed")


def test_workers_hold_nothing_of_the_server_and_leave_nothing_behind(own_lake):
    own_lake.configure_sql(memory_limit="32MB")
    lake = ServedLake(own_lake)
    with lake.session() as sql:
        sql.run(SPILLED_TABLE)
        [worker] = workers_of(lake)
        assert "TARN_" not in read(f"/proc/{worker}/environ")
        files = [str(file.readlink()) for file in Path(f"/proc/{worker}/fd").iterdir()]
        assert sum(file.startswith("socket:") for file in files) == 1
        assert all(".spill/" in file for file in files if file.startswith(f"{own_lake.folder}/"))
        assert os.getpriority(os.PRIO_PROCESS, worker) > os.getpriority(os.PRIO_PROCESS, 0)
        assert list(own_lake.folder.rglob("duckdb_temp*"))

        processes = [zygote_of(lake), *children(zygote_of(lake))]
        lake.server.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, processes)), "the workers to end")
        assert not list(own_lake.folder.rglob("duckdb_temp*"))


@pytest.mark.long
def test_workers_start_after_the_binary_has_been_replaced(own_lake):
    copy = Path(own_lake.binary).with_name(f"tarn-{os.getpid()}")
    own_lake.binary = shutil.copy(own_lake.binary, copy)
    try:
        lake = ServedLake(own_lake)
    finally:
        copy.unlink()
    kill([zygote_of(lake)])
    with lake.session() as sql:
        assert sql.value("SELECT 1") == 1


def test_model_that_is_too_large_fails_alone(own_lake):
    own_lake.configure_sql(memory_limit="128MB")
    own_lake.configure_model("m.huge", f"{HUGE_LIST} AS n")
    own_lake.configure_model("m.small", "SELECT 1 AS n")
    assert "sql.memory_limit" in own_lake.run("sync", status=1).stderr
    assert own_lake.read_with_pyiceberg("m.small") == [{"n": 1}]


@pytest.mark.long
def test_fifty_sessions_stay_within_the_total_and_leave_room_for_another_user(own_lake, resources):
    lake = serve(own_lake, total_memory="1GB")
    other = sql_client.connect(own_lake, lake.server)
    resources.callback(other.close)
    sessions = [resources.enter_context(lake.session("main")) for _ in range(50)]
    shared = bytes_of(zygote_of(lake), "RssAnon")
    done = threading.Event()

    def peak():
        most = 0
        while not done.wait(0.02):
            sizes = [bytes_of(pid, "RssAnon") - shared for pid in workers_of(lake)]
            most = max(most, sum(size for size in sizes if size > 0))
        return most

    with ThreadPoolExecutor(len(sessions) + 1) as threads:
        most = threads.submit(peak)
        # Most of them wait for memory, and the timeout ends that too.
        heavy = f"SET statement_timeout = '8s'; {LARGE_AND_ENDLESS}"
        runs = [threads.submit(sql.fails, heavy, "timed out", CANCELLED) for sql in sessions]
        try:
            sql_client.run(other, "SET statement_timeout = '4s'")
            while not all(run.done() for run in runs):
                assert sql_client.run(other, "SELECT count(*) FROM range(100000)") == [(100_000,)]
        finally:
            done.set()
        for run in runs:
            run.result()
    assert 400 * MEGABYTE < most.result() < 1024 * MEGABYTE
    assert all(sql.value("SELECT 1") == 1 for sql in sessions)


def test_errors_name_what_the_client_wrote(limited):
    with limited.session() as sql:
        with pytest.raises(psycopg2.errors.UndefinedColumn, match="nope") as raised:
            sql.run("SELECT nope FROM range(3)")
        assert "DESCRIBE" not in str(raised.value)
        sql.run("CREATE TABLE orders (n INT)", "CREATE TABLE main.other (n INT)", "USE main")
        for name in ["orders", "ordres", "main.orders"]:
            sql.fails(f"FROM {name}", f"Did you mean {sql.schema}.orders")


@pytest.mark.long
def test_open_sessions_follow_new_limits(own_lake):
    lake = serve(own_lake, memory_limit="512MB", total_memory="5TB")
    assert metric(lake, "total_memory_bytes") == 5 << 40
    with lake.session() as plain, lake.session() as with_state:
        with_state.run("CREATE TEMP TABLE kept AS SELECT 7 AS n", LIST_OF_160_MB)
        own_lake.configure_sql(memory_limit="32MB", threads=1, total_memory="1GB", timeout="1m")
        wait_until(lambda: plain.value("SHOW statement_timeout") == "1min", "the reload")
        for sql in (plain, with_state):
            sql.fails(LIST_OF_160_MB, "sql.memory_limit", OUT_OF_MEMORY)
        assert with_state.value("FROM kept") == 7

        own_lake.configure_sql(memory_limit="512MB", timeout="2s")
        wait_until(lambda: plain.value("SHOW statement_timeout") == "2s", "the reload")
        assert with_state.value(LIST_OF_160_MB) == 20_000_000
        plain.fails(ENDLESS, "the limit of `sql.timeout`", CANCELLED)


@pytest.mark.long
def test_endless_statement_is_ended_for_another_user(own_lake):
    lake = serve(own_lake, total_memory="600MB", memory_wait="2s")
    with lake.session() as sql, reserve_held(lake) as endless:
        sql.run("SET statement_timeout = '1s'")
        sql.fails(LIST_OF_160_MB, "timed out.*waited for memory", CANCELLED)
        assert not endless.done()
        assert sql.run("RESET statement_timeout", LIST_OF_160_MB) == [(20_000_000,)]
        assert "sql.memory_wait" in str(endless.exception())


@pytest.mark.long
def test_sync_goes_on_while_an_update_of_its_table_waits_for_memory(source, project):
    source.run("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 0)")
    project.sync()
    lake = serve(project, total_memory="600MB")
    with (
        lake.session("shop_public") as sql,
        lake.session("shop_public") as reader,
        ThreadPoolExecutor(1) as thread,
    ):
        with reserve_held(lake):
            update = thread.submit(sql.count, f"UPDATE t SET n = ({LIST_OF_160_MB} FROM t LIMIT 1)")
            wait_until(lambda: metric(lake, "statements_waiting") == 1, "the update to wait")
            began = time.monotonic()
            source.run("INSERT INTO t VALUES (2, 0)")
            wait_until(lambda: len(reader.rows()) == 2, "the sync to commit")
            assert time.monotonic() - began < 30
            assert not update.done()
        assert update.result() == 2
        assert sql.column("SELECT n FROM t") == [20_000_000] * 2

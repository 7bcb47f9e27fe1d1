"""The memory limit, threads and timeouts."""

import pytest
from sql_sessions import CANCELLED, ENDLESS, ServedLake

from lake_table import files_under
from tarn_project import scan

ROWS = 600_000
TIMED_OUT = "timeout|timed out"


@pytest.mark.long
def test_query_larger_than_the_memory_limit_spills_and_cleans_up(own_lake):
    own_lake.configure_sql(memory_limit="64MB", threads=1)
    # About 130 MB to sort.
    rows = f"SELECT i AS id, repeat('x', 200) || i AS padding FROM range({ROWS}) r(i)"
    own_lake.run("sql", f"CREATE TABLE t AS {rows} ORDER BY -id")
    table = own_lake.iceberg_table("main.t")
    assert scan(table, selected_fields=["id"])["id"].to_pylist() == list(range(ROWS))[::-1]

    # A list cannot spill.
    query = "SELECT len(list(padding)) FROM t"
    assert "memory" in own_lake.run("sql", query, status=1).stderr.lower()
    assert not [path for path in files_under(own_lake.folder) if "duckdb_temp" in path.name]


def test_command_line_may_change_threads_and_memory(own_lake):
    own_lake.configure_sql(threads=3)
    query = "SELECT current_setting('threads') AS n"
    assert own_lake.json("sql", query) == [{"n": 3}]
    assert own_lake.json("sql", f"SET threads = 1; SET memory_limit = '1GB'; {query}") == [{"n": 1}]


@pytest.mark.parametrize("statement", [ENDLESS, f"INSERT INTO t {ENDLESS}"])
def test_statement_that_times_out_changes_nothing_and_the_session_goes_on(sql, statement):
    sql.run("CREATE TABLE t (n BIGINT)", "SET statement_timeout = '100ms'")
    sql.fails(statement, TIMED_OUT, CANCELLED)
    sql.run("RESET statement_timeout")
    assert sql.value("SELECT 1") == 1
    assert sql.rows() == []


def test_client_cannot_lengthen_the_projects_timeout(own_lake):
    own_lake.run("sql", "CREATE TABLE t (n BIGINT)")
    own_lake.configure_sql(timeout="1s")
    with ServedLake(own_lake).session("main") as sql:
        for setting in ["0", "'1h'"]:
            sql.fails(f"SET statement_timeout = {setting}; {ENDLESS}", TIMED_OUT)


def test_statement_has_a_largest_size(own_lake):
    (own_lake.folder / "large.sql").write_text(f"SELECT len('{'x' * 17_000_000}')")
    error = own_lake.run("sql", "-f", "large.sql", status=1).stderr
    assert "16 M" in error
    assert len(error) < 1000

"""Order, schedules, rebuilding and steering."""

import pytest

import sql_client
from faults import run_with_fault
from lake_table import files_under

TOTALS = "SELECT k, sum(v) AS v FROM t GROUP BY k"


@pytest.fixture
def totals(lake):
    lake.run("CREATE TABLE t AS SELECT i % 2 AS k, i AS v FROM range(5) r(i)")
    lake.model("totals", TOTALS)
    lake.sync()
    return lake


def snapshots(project, name):
    return [snapshot.snapshot_id for snapshot in project.iceberg_table(name).snapshots()]


def test_sync_brings_connections_and_then_models_in_the_order_of_their_sql(source, project):
    source.run("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 5), (2, 7)")
    (project.folder / "total.sql").write_bytes(
        b"\xef\xbb\xbf-- All of it\r\nSELECT sum(v) AS v\r\nFROM doubled;\r\n"
    )
    project.configure_model("analytics.total", "total.sql")
    project.configure_model("analytics.doubled", "SELECT id, v * 2 AS v FROM shop_public.t")
    assert [row["action"] for row in project.json("plan")][-2:] == ["create", "create"]
    assert list(project.sync()) == ["shop_public.t", "analytics.doubled", "analytics.total"]
    source.run("UPDATE t SET v = 1 WHERE id = 1")
    assert list(project.sync("analytics.total", "shop")) == ["shop_public.t", "analytics.total"]
    assert project.read_with_pyiceberg("analytics.total") == [{"v": 24}]
    assert project.sync()["analytics.total"]["changes"] == 2
    assert project.read_with_pyiceberg("analytics.total") == [{"v": 16}]
    assert "ignores _fivetran_deleted" in project.run("plan").stderr
    assert list(project.tables()) == ["analytics.doubled", "analytics.total", "shop_public.t"]
    status = project.status()["analytics.total"]
    assert (status["kind"], status["state"], status["lag_seconds"]) == ("model", "ok", 0)
    assert status["note"] == "incremental (aggregate)"


def test_a_circle_is_refused_also_through_a_view(totals):
    project = totals.project
    project.run("sql", "CREATE VIEW w AS FROM totals")
    project.configure_model("main.other", "FROM w")
    project.configure_model("main.totals", "FROM other")
    for command in ("sync", "plan", "serve"):
        assert (
            "main.totals reads main.other reads main.totals"
            in project.run(command, status=2).stderr
        )


def test_model_runs_at_the_time_that_its_files_were_chosen_for(lake):
    project = lake.project
    project.run("sql", "CREATE TABLE t PARTITIONED BY (n) AS SELECT range AS n FROM range(50)")
    project.configure_model("main.one", "FROM t WHERE n = epoch_us(now()) % 50")
    project.sync()
    assert len(lake.rows("one")) == 1


def test_serve_follows_commits_schedules_and_edits(totals):
    project = totals.project
    (project.folder / "top.sql").write_text("SELECT max(v) AS v FROM totals")
    project.configure_model("main.top", "top.sql")
    project.configure_model("main.hourly", TOTALS, every="1h")
    project.configure_model("main.clock", "SELECT now() AS t", every="200ms")
    project.configure_model("main.early", "FROM later")
    server = project.serve()
    server.wait_until(lambda: {"main.hourly", "main.top", "main.clock"} <= set(project.tables()))
    before = totals.rows("hourly")
    totals.run("INSERT INTO t VALUES (1, 100)", "CREATE TABLE later AS SELECT 1 AS id")
    server.wait_until(lambda: totals.rows("top") == [(104,)] and "main.early" in project.tables())
    server.wait_until(lambda: len(snapshots(project, "main.clock")) > 2)
    assert totals.rows("hourly") == before
    project.sync("main.hourly")
    assert totals.rows("hourly") == totals.rows("totals")
    (project.folder / "top.sql").write_text("SELECT min(v) AS v FROM totals")
    server.wait_until(lambda: totals.rows("top") == [(6,)])
    server.stop()
    assert "error" not in server.log.read_text()


def test_a_model_sees_both_halves_of_a_transaction(lake):
    project = lake.project
    lake.run("CREATE TABLE a AS SELECT 100 AS v", "CREATE TABLE b AS SELECT 0 AS v")
    lake.model("total", "SELECT sum(v) AS v FROM (FROM a UNION ALL FROM b)")
    lake.model("moved", "FROM b")
    lake.sync()
    first = snapshots(project, "main.total")
    server = project.serve()
    connection = sql_client.connect(project, server)
    for _ in range(25):
        sql_client.run(connection, "UPDATE a SET v = v - 1; UPDATE b SET v = v + 1")
    connection.close()
    server.wait_until(lambda: lake.rows("moved") == [(25,)])
    project.sync()
    assert snapshots(project, "main.total") == first


@pytest.mark.long
def test_a_model_stays_incremental_when_its_duckdb_is_replaced(totals):
    server = totals.project.serve()
    connection = sql_client.connect(totals.project, server)
    for step in range(1, 301):
        sql_client.run(connection, "UPDATE t SET v = v + 1 WHERE k = 1")
        expected = [(4 + 2 * step,)]
        query = "SELECT v::INT FROM totals WHERE k = 1"
        server.wait_until(lambda q=query, rows=expected: sql_client.run(connection, q) == rows)
    connection.close()
    server.stop()
    assert "totals" not in server.log.read_text()


def test_new_sql_takes_the_place_of_the_old_in_one_commit(totals):
    project = totals.project
    totals.model("reader", "SELECT k FROM totals")
    totals.sync()
    before = snapshots(project, "main.totals")
    totals.model("totals", f"-- The same\n{TOTALS.lower()}")
    assert totals.plan("totals") == ("stream", "incremental (aggregate)")

    project.configure_model("main.totals", "SELECT k, ('x' || v)::INT AS v FROM t")
    assert "Conversion Error" in project.run("sync", status=1).stderr
    assert snapshots(project, "main.totals") == before
    assert project.status()["main.totals"]["state"] == "failed"

    totals.model("totals", "SELECT k, 'x' || v AS v, v AS more FROM t")
    assert totals.plan("totals")[0] == "copy"
    totals.sync()
    assert snapshots(project, "main.totals")[:-1] == before
    assert [path for path in files_under(project.lake) if "_tarn_state" in str(path)] == []


def test_a_schema_change_rebuilds_only_the_models_that_read_the_column(totals):
    totals.model("whole", "FROM t")
    totals.sync()
    totals.run("ALTER TABLE t ADD extra TEXT", "INSERT INTO t VALUES (3, 3, 'new')")
    assert [totals.plan(name)[0] for name in ("totals", "whole")] == ["stream", "copy"]
    totals.sync()
    totals.run("ALTER TABLE t ALTER v TYPE DOUBLE", "UPDATE t SET v = v / 2")
    totals.sync()
    totals.run("CREATE OR REPLACE TABLE t AS SELECT 'k' AS k, 1 AS v")
    totals.sync()
    totals.run("ALTER TABLE t DROP v")
    assert '"v"' in totals.project.run("sync", status=1).stderr


def test_an_idle_model_makes_no_snapshot_and_a_resync_keeps_equal_rows(totals):
    project = totals.project
    totals.model("least", "FROM t ORDER BY v LIMIT 2")
    totals.sync()
    before = [snapshots(project, f"main.{name}") for name in ("totals", "least")]
    totals.run("UPDATE t SET v = v")
    project.run("maintain", "main.t")
    totals.sync()
    project.run("resync", "main.totals")
    assert [snapshots(project, f"main.{name}") for name in ("totals", "least")] == before


@pytest.mark.long
def test_a_paused_model_catches_up_unless_its_changes_have_expired(totals):
    project = totals.project
    project.configure_lake(keep_history="1ms")
    for keep_changes, action in (("7d", "stream"), ("1ms", "copy")):
        project.configure_lake(keep_changes=keep_changes)
        project.run("pause", "main.totals")
        for _ in range(2):
            totals.run("UPDATE t SET v = v + 1 WHERE k = 0")
            project.run("maintain")
        assert project.sync() == {}
        assert project.status()["main.totals"]["state"] == "paused"
        assert len(snapshots(project, "main.t")) == (2 if action == "stream" else 1)
        project.run("resume", "main.totals")
        assert totals.plan("totals")[0] == action
        totals.sync()


@pytest.mark.long
def test_resync_from_a_time_reads_only_later_rows_of_the_first_table(source, project):
    source.run("CREATE TABLE e (id int PRIMARY KEY)", "CREATE TABLE d (id int PRIMARY KEY)")
    source.run("INSERT INTO e VALUES (1)", "INSERT INTO d VALUES (1), (2), (3)")
    query = (
        "WITH e AS (FROM shop_public.e) SELECT sum(id) AS n FROM e JOIN shop_public.d USING (id)"
    )
    project.configure_model("main.m", query)
    project.configure_model("main.on_model", "FROM m")
    project.sync()
    [now] = project.json("sql", "SELECT strftime(now(), '%Y-%m-%dT%H:%M:%S.%fZ') AS t")
    source.run("INSERT INTO e VALUES (2)")
    project.sync()
    source.run("INSERT INTO e VALUES (3)")
    project.run("resync", "main.m", "--from", now["t"])
    assert project.read_with_pyiceberg("main.m") == [{"n": 2}]
    project.sync()
    assert project.read_with_pyiceberg("main.m") == [{"n": 5}]
    assert "of the rows since" in project.status()["main.m"]["note"]
    project.run("resync", "main.m")
    assert project.read_with_pyiceberg("main.m") == [{"n": 6}]
    for name, time, message in [
        ("main.m", "soon", "cannot read soon"),
        ("main.on_model", "2024-01-01", "_fivetran_synced"),
        ("shop", "2024-01-01", "only for models"),
    ]:
        assert message in project.run("resync", name, "--from", time, status=2).stderr


def test_only_the_model_writes_its_table_and_a_drop_makes_it_anew(totals):
    project = totals.project
    for statement in ("DELETE FROM totals", "INSERT INTO totals VALUES (1, 1)"):
        assert "is a model" in project.run("sql", statement, status=1).stderr
    project.run("sql", "DROP TABLE totals")
    totals.run("INSERT INTO t VALUES (7, 7)")
    totals.sync()

    project.remove_model("main.totals")
    project.sync()
    assert "main.totals" in project.tables()
    project.run("sql", "DROP TABLE totals; CREATE TABLE totals (mine INT)")
    project.run("maintain")
    assert [path for path in files_under(project.lake) if "_tarn_state" in str(path)] == []
    totals.model("totals", TOTALS)
    assert "is not this model's" in project.run("sync", status=1).stderr


def test_mistakes_are_named_and_stop_no_other_model(totals):
    project = totals.project
    for options, status, message in [
        ({"sql": "missing.sql"}, 2, "there is no file"),
        ({"sql": "SELECT 1; SELECT 2"}, 2, "must be one SELECT"),
        ({"sql": "FROM t", "evry": "1h"}, 2, "every"),
        ({"sql": "DELETE FROM t"}, 1, "only a query"),
        ({"sql": "SELEC 1"}, 1, "syntax error"),
        ({"sql": "FROM tt"}, 1, "Did you mean main.t?"),
        ({"sql": "SELECT k, v AS K FROM t"}, 1, "two columns named"),
        ({"sql": "FROM read_csv('x.csv')"}, 1, "read_csv is not allowed"),
        ({"sql": "FROM t", "partition_by": ["kk"]}, 1, "Did you mean k?"),
        ({"sql": "FROM t LIMIT 1", "append_only": True}, 1, "append_only"),
    ]:
        project.configure_model("main.bad", **options)
        result = project.run("sync", status=status)
        assert message in result.stderr
        assert ("main.totals" in result.stdout) == (status == 1)
        project.remove_model("main.bad")
    project.configure_model("nameless", "FROM t")
    assert "full name" in project.run("sync", status=2).stderr


@pytest.mark.long
@pytest.mark.parametrize("kind", ["killed", "full"])
def test_a_fault_at_any_step_counts_each_change_once(kind, totals):
    totals.run("INSERT INTO t VALUES (1, 1)", "DELETE FROM t WHERE v = 0")
    _, steps = run_with_fault(totals.project, "sync")
    for step in range(1, len(steps) + 1):
        totals.run("UPDATE t SET v = v + 1 WHERE k = 1")
        run_with_fault(totals.project, "sync", step, kind)
        totals.sync()

"""Models and compaction with `engine: spark`, on a standalone cluster."""

import re
import signal

import edge_table
import pytest
from live_table import NAME, LiveTable
from readers import DeltaLake, PyIceberg, SparkIceberg, Version, assert_reads
from spark_cluster import VARIABLES, SparkCluster

from lake_table import LakeTable
from tarn_project import scan
from waiting import wait_until

pytestmark = pytest.mark.interop

ON_SPARK = {"engine": "spark"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with SparkCluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(autouse=True)
def spark_section(project, cluster, monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    project.configure_spark(**cluster.options())


def rows_of(project, name):
    return scan(project.iceberg_table(name)).to_pylist()


def await_success(server, project, name):
    def has_succeeded():
        status = project.status().get(name, {})
        assert not status.get("last_error")
        return status.get("last_success")

    server.wait_until(has_succeeded, f"a run of {name}")


def test_model_reads_whole_transactions_under_ingestion(resources, source, project, cluster):
    source.run("CREATE TABLE totals (id int PRIMARY KEY, amount bigint)")
    live = resources.enter_context(LiveTable(project))
    # The total moves with each change, in the same transaction.
    source.run("""
        CREATE FUNCTION total() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN UPDATE totals SET amount = (SELECT sum(amount) FROM orders); RETURN NULL; END';
        CREATE TRIGGER total AFTER UPDATE OR DELETE ON orders EXECUTE FUNCTION total();
        INSERT INTO totals SELECT 1, sum(amount) FROM orders""")
    project.sync()
    sql = f"""SELECT note, sum(o.amount) AS amount, sort_array(collect_set(o.id % 2)) AS kinds,
                     named_struct('total', max(t.amount)) AS `all orders`
              FROM {NAME} o, shop_public.totals t GROUP BY note"""
    project.configure_model("marts.notes", sql, partition_by=["note"], every="1h", **ON_SPARK)
    project.configure_model("marts.sum", "SELECT sum(amount)::BIGINT AS amount FROM notes")
    await_success(live.server, project, "marts.notes")
    live.server.wait_until(lambda: project.status()["marts.sum"]["last_success"])

    notes = rows_of(project, "marts.notes")
    assert {row["note"]: row["kinds"] for row in notes} == {"first": [0, 1], "later": [0]}
    assert rows_of(project, "marts.sum") == [{"amount": notes[0]["all orders"]["total"]}]
    log = project.json("logs", "marts.notes", "--run", "last")["log"]
    assert "running as app-" in log
    printed = cluster.printed()
    assert "spark.sql.catalog.lake.uri" in printed
    assert not re.search("tarn_[0-9a-f]{64}", printed + log + live.server.log.read_text())
    project.remove_model("marts.sum")
    project.remove_model("marts.notes")
    live.finish()


def test_compaction_succeeds_under_steady_updates(resources, source, project, cluster):
    live = resources.enter_context(LiveTable(project, compaction=ON_SPARK))
    table = LakeTable(project, "orders")
    first = table.data_paths()
    before = table.metadata()["last-sequence-number"]
    project.run("maintain", NAME)

    assert project.status()[f"compact:{NAME}"]["state"] == "ok"
    assert f"tarn compact:{NAME}" in cluster.finished()
    assert not first & table.data_paths()
    snapshots = [s for s in table.metadata()["snapshots"] if s["sequence-number"] > before]
    summaries = [s["summary"] for s in snapshots if s["summary"]["operation"] == "replace"]
    assert any(int(summary.get("added-position-deletes", 0)) > 100 for summary in summaries)
    live.wait_for_commit()
    live.finish()


@pytest.mark.long
def test_serve_has_spark_rewrite_a_large_file(resources, source, project):
    live = resources.enter_context(LiveTable(project, compaction=ON_SPARK, deletes="vectors"))
    source.run("INSERT INTO orders SELECT 1000000 + i, i, 'bulk' FROM generate_series(1, 200000) i")
    project.sync()
    source.run("DELETE FROM orders WHERE id > 1000000 AND id % 3 = 0")
    await_success(live.server, project, f"compact:{NAME}")
    paths = LakeTable(project, "orders").data_paths()
    assert any(path.name.startswith("spark-") for path in paths)
    live.wait_for_commit()
    live.finish()


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {"partition_by": ["month(at)", "bucket(2, token)", "name"], "sort_by": ["id desc"]},
        {"delta": True, "partition_by": ["truncate(10, amount)"], "sort_by": ["id desc"]},
    ],
    ids=["position", "delta"],
)
def test_compaction_keeps_values_order_and_lineage(source, project, spark, options):
    edge_table.create(source, "edges")
    project.configure(mode="live", tables={"public.edges": options | {"compaction": ON_SPARK}})
    project.sync()
    source.run('ALTER TABLE edges RENAME small TO "little"')
    source.run("DELETE FROM edges WHERE id % 13 = 0; UPDATE edges SET big = 7 WHERE id % 17 = 0")
    project.sync()
    reader = SparkIceberg(spark)

    def lineage():
        rows = reader.open(Version.of(project, "edges"))
        return sorted(rows.select("id", "_row_id", "_last_updated_sequence_number").collect())

    before = lineage() if "delta" in options else None
    project.run("maintain")
    table = LakeTable(project, "edges")
    assert all(path.name.startswith("spark-") for path in table.data_paths())
    assert table.delete_files() == []
    for path in table.data_paths():
        ids = [row.id for row in spark.read.schema("id int").parquet(str(path)).collect()]
        assert ids == sorted(ids, reverse=True)
    version = Version.of(project, "edges")
    assert_reads(PyIceberg(), version, edge_table.filters(version, ["amount", "at", "name"]))
    assert_reads(reader, version)
    if before:
        assert lineage() == before
        assert_reads(DeltaLake(), version)
    source.run("UPDATE edges SET big = 8 WHERE id % 2 = 0")
    project.sync()
    project.run("verify")


@pytest.mark.long
def test_loaded_table_is_compacted_though_it_has_a_column_named_file(make_project, cluster):
    project = make_project(name="files")
    folder = project.folder / "in"
    folder.mkdir()
    project.configure_spark(**cluster.options())
    project.configure(type="files", path="in", table="lines", compaction=ON_SPARK)
    for number in (1, 2):
        (folder / f"{number}.csv").write_text(f"n\n{number}\n")
        project.sync()
    before = project.read_all_rows("shop.lines")
    assert project.json("maintain")[0]["files_rewritten"] == 2
    assert project.status()["compact:shop.lines"]["state"] == "ok"
    assert project.read_all_rows("shop.lines") == before


@pytest.mark.long
def test_failures_are_reported_in_sparks_words(source, project):
    source.run("CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (0)")
    project.configure_model("marts.a", "SELECT di FROM shop_public.items", **ON_SPARK)
    project.configure_model("marts.b", "SELECT 1 / id AS x FROM shop_public.items", **ON_SPARK)
    project.configure_model("marts.c", "SELECT id FROM shop_public.items WHERE false", **ON_SPARK)
    project.sync(status=1)
    status = project.status()
    assert "UNRESOLVED_COLUMN" in status["marts.a"]["last_error"]
    assert "DIVIDE_BY_ZERO" in status["marts.b"]["last_error"]
    assert rows_of(project, "marts.c") == []


@pytest.mark.long
def test_debug_runs_a_job_and_misses_icebergs_runtime(project):
    def check(status):
        [row] = [row for row in project.json("debug", status=status) if row["subject"] == "spark"]
        return row

    assert check(0)["result"] == "ok"
    project.configure_spark(jars=None)
    assert "spark.packages" in check(1)["detail"]


@pytest.mark.long
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_tarn_stops_the_job(project, cluster, how):
    endless = "SELECT max(sha2(string(id), 512)) AS last FROM range(1000000000000)"
    project.configure_model("marts.endless", endless, **ON_SPARK)
    server = project.serve()
    server.wait_until(lambda: project.json("logs", "marts.endless"), "the run")
    server.wait_until(
        lambda: "tasks done" in project.json("logs", "marts.endless", "--run", "last")["log"]
    )
    assert cluster.running() == ["tarn marts.endless"]
    server.stop(how)
    wait_until(lambda: cluster.running() == [], "the application to end")
    assert "marts.endless" not in project.tables()

"""Tarn's side of a model's job, with the test as the driver. interop has a real cluster."""

import signal
import socket

import pyarrow as pa
import pytest
from pyiceberg.exceptions import BadRequestError, NoSuchTableError

from erased_person import MARK, TABLE, WHERE, create_people, traces
from lake_table import files_under
from waiting import wait_until

pytestmark = pytest.mark.filterwarnings("ignore:Parquet writer option")

MODEL = "marts.copy"
COLUMNS = ["id", "email"]


@pytest.fixture(autouse=True)
def people(source, project, played):
    create_people(source)
    source.run("CREATE TABLE others (id int PRIMARY KEY)")
    project.configure(mode="live")
    project.sync()
    project.configure_model(MODEL, f"SELECT id, email FROM {TABLE}", engine="spark")


def copy_people(job):
    job.write(job.read(TABLE).select(COLUMNS))
    job.end()


def sync_with(project, played, drive=copy_people, status=0):
    sync = project.start("sync")
    drive(played.next_job().start())
    return project.finish(sync, status)


def ids(project, name=MODEL):
    return sorted(row["id"] for row in project.read_all_rows(name))


def result_files(project):
    return {path for path in files_under(project.lake) if "/marts/" in str(path)}


def test_result_is_replaced_and_feeds_other_models(source, project, played):
    project.configure_model("marts.count", "SELECT count(*) AS id FROM copy")
    sync_with(project, played)
    source.run("DELETE FROM people WHERE id < 3")
    sync_with(project, played)
    assert ids(project) == ids(project, TABLE)
    assert ids(project, "marts.count") == [4]
    assert len(project.iceberg_table(MODEL).snapshots()) == 2
    assert project.status()[MODEL]["note"] == "recomputed in full on Spark"
    assert "app-played" in project.json("logs", MODEL, "--run", "last")["log"]


def test_job_is_submitted_only_when_rows_or_sql_have_changed(source, project, played):
    source.run("DELETE FROM people WHERE id = 1")
    sync_with(project, played)
    assert project.json("maintain", TABLE)[0]["files_rewritten"] == 1
    project.configure_model(MODEL, f"SELECT id, email -- The same.\nFROM {TABLE};")
    assert project.json("plan", MODEL)[0]["action"] == "poll"
    assert project.sync()[MODEL]["copied"] == 0
    assert not played.waiting()
    project.configure_model(MODEL, f"SELECT id, email FROM {TABLE} WHERE true")
    assert "its SQL" in project.json("plan", MODEL)[0]["reason"]
    sync_with(project, played)


def test_job_reads_the_moment_of_its_start_whatever_expires(source, project, played):
    project.configure_lake(keep_history="1ms", keep_orphans="1ms")
    before = ids(project, TABLE)
    sync = project.start("sync", MODEL)
    job = played.next_job().start()
    source.run("DELETE FROM people WHERE id < 3")
    project.sync("shop")
    project.run("maintain")
    copy_people(job)
    project.finish(sync)
    assert ids(project) == before != ids(project, TABLE)


def test_token_reaches_only_the_run_and_ends_with_it(project, played):
    sync = project.start("sync")
    job = played.next_job().start()
    path = "/v1/namespaces/shop_public/tables/people"
    assert job.request(path, token="another")[0] == 401
    assert job.request(path, {"requirements": [], "updates": []})[0] == 403
    assert job.request(path, method="DELETE")[0] == 403
    assert job.request("/v1/namespaces")[0] == 403
    with pytest.raises(NoSuchTableError):
        job.read("shop_public.others")
    assert job.request("/job/start", {"application": "a second driver"})[0] == 400
    rows = job.read(TABLE).select(COLUMNS)
    job.write(rows)
    with pytest.raises(BadRequestError, match="already"):
        job.catalog.load_table("_tarn.output").append(rows)
    job.end()
    project.finish(sync)
    assert ids(project) == ids(project, TABLE)
    assert not job.is_admitted()
    assert job.token not in str(job.arguments) + job.properties
    assert traces(project, job.token) == []


def test_failure_keeps_the_table_and_shows_no_secret(source, project, played):
    sync_with(project, played)
    before = result_files(project)
    source.run("DELETE FROM people")
    project.configure_spark(conf={"spark.some.login": "${LOGIN}"})
    sync = project.start("sync", env={"LOGIN": "open-sesame"})
    job = played.next_job().start()
    job.write(pa.table({"id": [1]}))
    job.exit(0, f"SomeException with {job.token} and open-sesame")
    assert "SomeException with *** and ***" in project.finish(sync, 1).stderr
    assert "open-sesame" in job.properties
    assert "open-sesame" not in str(job.arguments)
    assert result_files(project) == before
    project.configure_spark(conf=None)
    assert project.status()[MODEL]["state"] == "failed"
    assert "SomeException with ***" in project.json("logs", MODEL, "--run", "last")["log"]


def test_job_is_killed_at_its_time_limit(project, played):
    project.configure_spark(timeout="1s")
    assert "time limit" in project.run("sync", status=1).stderr
    assert not played.next_job().is_running()


def test_driver_of_a_killed_sync_cannot_commit(project, played):
    sync = project.start("sync")
    orphan = played.next_job().start()
    orphan.write(pa.table({"id": [-1]}))
    sync.kill()
    wait_until(lambda: not orphan.is_running(), "spark-submit to die")
    assert orphan.request("/job/end", {"error": ""})[0] is None
    assert MODEL not in project.tables()
    sync_with(project, played)
    assert ids(project) == ids(project, TABLE)


def test_pause_and_stop_end_the_job(project, played):
    server = project.serve()
    job = played.next_job().start()
    job.request("/job/progress", {"done": 3, "tasks": 8})
    server.wait_until(lambda: "3 of 8" in project.json("logs", MODEL, "--run", "last")["log"])
    project.run("pause", MODEL)
    job.await_cancel()
    server.wait_until(lambda: "its job has been stopped" in server.log.read_text())
    project.run("resume", MODEL)
    job = played.next_job().start()
    server.process.send_signal(signal.SIGTERM)
    job.await_cancel()
    project.finish(server.process)
    assert project.json("logs", MODEL)[-1]["status"] == "interrupted"
    assert MODEL not in project.tables()


def test_catalog_takes_the_next_free_port(project, played):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        project.configure_spark(catalog_url=f"http://localhost:{port}", listen="127.0.0.1")
        sync = project.start("sync")
        job = played.next_job().start()
    assert port < int(job.url.removeprefix("http://localhost:")) < port + 16
    copy_people(job)
    project.finish(sync)


def test_expectations_drop_count_and_fail(project, played):
    small = {"check": "id < 100", "on_violation": "drop"}
    project.configure_model(MODEL, expectations={"small": small, "odd": "id % 2 = 1"})
    sync_with(project, played)
    assert ids(project) == [1, 2, 3, 4, 5]
    assert project.status()[MODEL]["violations"] == {"small": 1, "odd": 3}

    before = result_files(project)
    project.configure_model(MODEL, expectations={"small": small | {"on_violation": "fail"}})
    assert "expectation small" in sync_with(project, played, status=1).stderr
    assert result_files(project) == before


def test_wrong_check_stops_the_job_before_it_writes(project, played):
    def declare(job):
        assert job.declare(pa.table({"id": [1]}))[0] >= 400
        job.await_cancel()

    project.configure_model(MODEL, expectations={"typo": "di > 0"})
    assert "expectation typo" in sync_with(project, played, declare, status=1).stderr


def test_erasure_reaches_the_result_and_the_files_of_a_killed_job(source, project, played):
    sync_with(project, played)
    source.run("DELETE FROM people WHERE id = 1")
    sync = project.start("sync")
    job = played.next_job().start()
    job.write(job.read(TABLE).select(COLUMNS))
    sync.kill()
    sync.wait()
    assert any("/marts/" in path for path in traces(project, MARK))
    erase = project.start("erase", TABLE, "--where", WHERE)
    copy_people(played.next_job().start())
    project.finish(erase)
    assert traces(project) == []
    assert ids(project) == [2, 3, 4, 5]


def test_model_changes_engines_and_keeps_its_table(project, played):
    project.configure_model(MODEL, f"SELECT DISTINCT id, email FROM {TABLE}", engine="duckdb")
    project.sync()
    uuid = project.iceberg_table(MODEL).metadata.table_uuid
    project.configure_model(MODEL, engine="spark")
    sync_with(project, played)
    assert ids(project) == ids(project, TABLE)
    project.configure_model(MODEL, engine="duckdb")
    project.sync()
    assert ids(project) == ids(project, TABLE)
    assert project.iceberg_table(MODEL).metadata.table_uuid == uuid

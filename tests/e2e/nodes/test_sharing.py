import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cluster import post

from erased_person import MARK, TABLE, create_people, erase, traces
from inferred_tables import ids
from local_service import LocalService
from object_stores import Minio
from rest_client import create_credential, open_catalog
from sql_client import run


def test_any_node_serves_the_catalog_and_sql(cluster):
    nodes = [cluster.node(), cluster.node()]
    servers = [node.serve() for node in nodes]
    sessions = [cluster.log_in(*pair) for pair in zip(nodes, servers, strict=True)]
    run(sessions[0], "CREATE SCHEMA s; CREATE TABLE s.c AS SELECT 0 AS n")

    def count_up(session):
        for _ in range(10):
            run(session, "UPDATE s.c SET n = n + 1")

    with ThreadPoolExecutor() as pool:
        list(pool.map(count_up, sessions))
    credential = create_credential(nodes[0], "reader", "reader")
    catalog = open_catalog(servers[1], credential)
    assert catalog.load_table("s.c").scan().to_arrow().to_pylist() == [{"n": 20}]
    nodes[0].run("credentials", "revoke", "reader")
    with pytest.raises(Exception, match=r"(?i)invalid|unauthorized"):
        catalog.load_table("s.c")


def test_a_query_on_one_node_keeps_its_files_through_maintenance_on_another(cluster):
    cluster.lake_options |= {"keep_history": "0s", "keep_orphans": "0s"}
    one, two = cluster.node(), cluster.node()
    one.sync()
    session = cluster.log_in(one, one.serve())
    run(session, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM shop_public.t")
    for _ in range(3):
        cluster.source.run("UPDATE t SET n = n + 1")
        two.sync()
        two.run("maintain")
    assert run(session, "SELECT sum(n) FROM shop_public.t") == [(0,)]


def test_an_erasure_reaches_the_caches_of_other_nodes(cluster, resources):
    create_people(cluster.source)
    one = cluster.node()
    resources.enter_context(Minio()).hold_lake(one)
    cluster.lake_options = one.lake_options
    two = cluster.node()
    one.sync()
    cluster.source.run(f"UPDATE people SET note = '{MARK} again' WHERE id > 3")
    one.sync()
    assert traces(one) != []
    assert erase(two, table=TABLE)["rows_erased"] == 1
    one.serve().wait_until(lambda: not traces(one, str(int.from_bytes(MARK.encode(), "little"))))
    cluster.source.run("UPDATE people SET note = 'plain' WHERE id < 9")
    one.sync()
    assert traces(one, f"{MARK}@", f"{MARK} first") == []


def test_a_state_in_the_source_database_is_not_synced(cluster):
    node = cluster.node(cluster.source.url)
    assert list(node.sync()) == ["shop_public.t"]


def test_any_bytes_in_a_files_name_are_remembered(cluster, tmp_path):
    drop = tmp_path / "drop"
    drop.mkdir()
    for number, name in enumerate([b"\xe9", b"\xc3\xa9", b"\xf4\x8f\xbf\xa9", b"a\xff"]):
        (drop / os.fsdecode(name + b".csv")).write_text(f"id\n{number}\n")
    node = cluster.node(
        type="files",
        quiet_time="0s",
        url=None,
        mode=None,
        commit_every=None,
        path=str(drop),
        table="f",
    )
    node.run("sql", "CREATE TABLE first (n int)")
    node.run("backup")
    assert node.sync()["shop.f"]["copied"] == 4
    assert node.sync()["shop.f"]["copied"] == 0
    assert ids(node, "shop.f") == [0, 1, 2, 3]


def test_a_role_needs_only_a_schema_of_its_own(cluster):
    name = cluster.state.name
    cluster.state.run(f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'")
    node = cluster.node(cluster.state.server.url(name, name, "hunter2"))
    assert "CREATE SCHEMA tarn AUTHORIZATION" in node.run("debug", status=1).stdout
    assert "CREATE SCHEMA tarn AUTHORIZATION" in node.run("sync", status=1).stderr
    cluster.state.run(f"CREATE SCHEMA tarn AUTHORIZATION {name}")
    node.sync()
    node.run("backup")
    node.assert_equals_source("t")


def test_reading_commands_make_no_state(cluster):
    node = cluster.node()
    assert node.json("tables") == node.json("nodes") == []
    node.run("plan")
    assert cluster.state.query("SELECT FROM pg_namespace WHERE nspname = 'tarn'") == []


def test_mistakes_are_named_and_show_no_password(cluster, make_source):
    server = cluster.state.server
    latin = make_source(options="ENCODING LATIN1 TEMPLATE template0")
    for url, status, cause in [
        (server.url(cluster.state.name, password="hunter2"), 1, "password in `lake.state`"),
        ("postgresql://u:a@127.0.0.1:1/hunter2@127.0.0.1:1/x", 2, "not a valid PostgreSQL URL"),
        ("mysql://u:hunter2@127.0.0.1/x", 2, "postgresql://"),
        (latin.url, 1, "UTF8"),
    ]:
        for command in ("sync", "debug"):
            done = cluster.node(url).run(command, status=status)
            assert cause in done.stdout + done.stderr
            assert "hunter2" not in done.stdout + done.stderr
    node = cluster.node()
    node.sync()
    cluster.state.run("UPDATE tarn.tarn_state SET version = 999")
    assert "Upgrade Tarn" in node.run("tables", status=1).stderr
    node.configure_lake(lease="10ms")
    assert "from 1s to 1h" in node.run("tables", status=2).stderr


def test_a_delta_version_that_is_written_late_is_the_one_that_stands(cluster):
    def files_of(version):
        actions = [json.loads(line) for line in version.read_text().splitlines()]
        return {(kind, a[kind]["path"]) for a in actions for kind in ("add", "remove") if kind in a}

    one, two = cluster.node(delta=True), cluster.node(delta=True)
    one.sync()
    cluster.source.run("INSERT INTO t VALUES (3, 0)")
    one.sync()
    late = max(Path(cluster.lake_options["storage"]).rglob("_delta_log/*.json"))
    promised = files_of(late)
    late.unlink()  # As if its writer had frozen just before.
    cluster.source.run("INSERT INTO t VALUES (4, 0)")
    two.sync()
    assert files_of(late) == promised
    following = files_of(late.with_stem(f"{int(late.stem) + 1:020}"))
    assert [kind for kind, _ in following - promised] == ["add"]


def test_events_are_timed_in_order_whichever_clock_is_ahead(cluster):
    cluster.add_webhook()
    node = cluster.node()
    server = node.serve()
    ahead = time.time_ns() // 1000 + 3600 * 10**6
    cluster.state.run(f"INSERT INTO tarn.settings VALUES ('drained/clicks', '{ahead}')")
    assert post(server, {"id": 1}) == 200
    assert cluster.state.query("SELECT seen_at FROM tarn.inbox_id_log") == [(ahead + 1,)]


def test_event_ids_outlast_the_migration_and_are_shared_through_the_log_and_the_index(cluster):
    cluster.add_webhook()
    one, two = cluster.node(), cluster.node()
    server = one.serve()
    assert post(server, {"id": -1}) == 200
    server.stop()
    # The state as it was before it had a log of ids.
    cluster.state.run(
        "INSERT INTO tarn.inbox_ids SELECT pipeline, hashes, seen_at FROM tarn.inbox_id_log;"
        "DROP TABLE tarn.inbox_id_log;"
        "CREATE INDEX inbox_ids_by_age ON tarn.inbox_ids (pipeline, seen_at);"
        "CREATE TRIGGER journal AFTER INSERT OR UPDATE OR DELETE ON tarn.inbox_ids"
        " FOR EACH ROW EXECUTE FUNCTION tarn.note_change('pipeline', 'hash');"
        "UPDATE tarn.tarn_state SET version = 11"
    )
    first, second = one.serve(), two.serve()
    assert post(first, [{"id": n} for n in range(-1, 300)]) == 200
    # So many rows fill the log, which the next request moves into the index.
    cluster.state.run(
        "INSERT INTO tarn.inbox_id_log (pipeline, seen_at, hashes)"
        " SELECT 'other', n, md5(n::text) FROM generate_series(1, 16384) n"
    )
    assert post(second, [{"id": n} for n in range(200, 400)]) == 200
    assert cluster.state.query("SELECT count(*) FROM tarn.inbox_id_log") == [(1,)]
    assert post(first, [{"id": n} for n in range(-1, 401)]) == 200
    one.sync("clicks")
    assert ids(one, "clicks.events") == list(range(-1, 401))
    triggers = "SELECT FROM pg_trigger WHERE tgrelid = 'tarn.inbox_ids'::regclass"
    assert cluster.state.query(triggers) == []


def test_a_numbered_connector_key_is_renamed_and_survives_a_restore(cluster, resources):
    service = resources.enter_context(LocalService())
    service.answer = lambda _: [{"id": 7}]
    resource = {"path": "/t", "primary_key": "id", "incremental": {"field": "id", "param": "since"}}
    cluster.more_connections["api"] = {
        "type": "rest",
        "url": service.url,
        "resources": {"t": resource},
    }
    node = cluster.node()
    node.sync("api")
    cluster.state.run(
        "UPDATE tarn.checkpoints SET key = 'connector/1' WHERE key = 'connector/rest';"
        "UPDATE tarn.tarn_state SET version = 10"
    )
    node.sync("api")
    cluster.state.run("DROP SCHEMA tarn CASCADE")
    node.run("restore")
    node.sync("api")
    assert [request.query for request in service.requests] == [{}, {"since": "7"}, {"since": "7"}]

"""A copy that is stopped halfway, while the source and the other tables move on."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from lake_checks import MODES, all_rows, assert_lake_equals_source, state, sync_and_compare

from relay import Relay
from waiting import wait_until

ROWS = 6000
FILL = f"INSERT INTO big SELECT x, repeat('v', 80), 0 FROM generate_series(1, {ROWS}) x"
KEYED = "CREATE TABLE big (id int PRIMARY KEY, v text, n int)"
WRITES = [
    "UPDATE big SET n = n + 1 WHERE id % 100 = 1",
    "DELETE FROM big WHERE id % 100 = 2",
    "UPDATE big SET id = -id WHERE id % 1000 = 3",
    "INSERT INTO big SELECT x, 'new', 0 FROM generate_series(7001, 7010) x",
]
SCHEMA_CHANGES = {
    "add_with_default": "ALTER TABLE big ADD extra int DEFAULT 7",
    "rename_column": "ALTER TABLE big RENAME v TO w",
    "drop_column": "ALTER TABLE big DROP v",
    "retype": "ALTER TABLE big ALTER n TYPE bigint USING id * 2",
    "rename_table": "ALTER TABLE big RENAME TO large",
    "truncate": "TRUNCATE big; INSERT INTO big VALUES (1, 'only', 0)",
    "cluster": "CREATE INDEX backwards ON big (id DESC); CLUSTER big USING backwards",
    "replace": f"DROP TABLE big; {KEYED}; INSERT INTO big VALUES (1, 'only', 0)",
}


@pytest.fixture(autouse=True)
def streaming_table(source, project):
    project.configure(chunk_size="64kB", commit_every="50ms", copy_workers=1)
    source.run("CREATE TABLE small (id serial PRIMARY KEY)")
    project.sync()


def wait_for_a_commit(source, project, process):
    source.run("INSERT INTO small DEFAULT VALUES")
    count = source.value("SELECT count(*) FROM small")

    def has_arrived():
        assert process.poll() is None, process.communicate()
        return project.tables()["shop_public.small"]["rows"] == count

    wait_until(has_arrived, "the other table's change")


def start_and_hold_halfway(source, project, relay, *command):
    relay.hold("COPY.*big", after=5)
    process = project.start(*command or ["sync"])
    relay.wait_until_holding(process)
    wait_for_a_commit(source, project, process)
    return process


def kill_halfway(source, project, relay):
    process = start_and_hold_halfway(source, project, relay)
    process.kill()
    process.wait()
    relay.cut()


@pytest.mark.long
def test_copy_appears_in_one_step_and_holds_up_no_other_table(source, project, relay):
    source.run(KEYED, FILL)
    process = start_and_hold_halfway(source, project, relay)
    source.run(*WRITES)
    wait_for_a_commit(source, project, process)
    assert "shop_public.big" not in project.tables()
    assert (state(project, "big"), state(project, "small")) == ("copying", "streaming")
    relay.release()
    project.finish(process)
    assert sync_and_compare(project)["shop_public.big"]["copied"] == 0


@pytest.mark.long
def test_resync_appears_in_one_step(source, project, relay):
    source.run(KEYED, FILL)
    project.sync()
    before = project.read_with_pyiceberg("shop_public.big")
    source.run("ALTER TABLE big ALTER n TYPE int USING 5")
    process = start_and_hold_halfway(source, project, relay)
    assert project.read_with_pyiceberg("shop_public.big") == before
    relay.release()
    project.finish(process)
    assert_lake_equals_source(project)


@pytest.mark.sampled
@pytest.mark.parametrize("mode", MODES)
def test_killed_copy_resumes_and_takes_in_the_changes_between(mode, source, project, relay):
    project.configure(tables={"public.big": {"mode": mode}})
    source.run(KEYED, FILL)
    kill_halfway(source, project, relay)
    source.run(*WRITES)
    [plan] = [row for row in project.json("plan") if row["table"] == "shop_public.big"]
    assert plan["action"] == "resume"
    assert 0 < sync_and_compare(project)["shop_public.big"]["copied"] < ROWS * 0.8


@pytest.mark.long
def test_resumed_copy_finds_rows_that_moved_into_finished_chunks(source, project, relay):
    source.run(KEYED, "ALTER TABLE big ADD doc text, ALTER doc SET STORAGE EXTERNAL", FILL)
    source.run("UPDATE big SET doc = repeat('x', 9000) WHERE id > 5800")
    source.run("DELETE FROM big WHERE id BETWEEN 10 AND 900")
    kill_halfway(source, project, relay)
    source.run("VACUUM (INDEX_CLEANUP ON) big", "UPDATE big SET n = 1 WHERE id > 5400")
    moved = "SELECT count(*) FROM big WHERE doc > '' AND id > 5400 AND ctid < '(20,0)'"
    assert source.value(moved) > 0
    sync_and_compare(project)


def test_killed_copy_by_xmin_takes_in_the_changes_between(source, project, relay):
    project.configure(method="xmin")
    source.run(KEYED, FILL)
    relay.hold("COPY.*big", after=5)
    process = project.start("sync")
    relay.wait_until_holding(process)
    process.kill()
    process.wait()
    relay.cut()
    source.run(*WRITES)
    sync_and_compare(project)


@pytest.mark.long
def test_killed_copy_of_a_table_with_no_key_doubles_nothing(source, project, relay):
    source.run("CREATE TABLE big (id int, v text, n int); ALTER TABLE big REPLICA IDENTITY FULL")
    source.run(FILL, FILL)
    kill_halfway(source, project, relay)
    source.run(*WRITES)
    sync_and_compare(project)


@pytest.mark.sampled
@pytest.mark.parametrize("change", SCHEMA_CHANGES)
def test_schema_change_before_a_copy_resumes_is_followed(change, source, project, relay):
    source.run(KEYED, FILL)
    kill_halfway(source, project, relay)
    source.run(WRITES[0], SCHEMA_CHANGES[change])
    sync_and_compare(project)


@pytest.mark.sampled
@pytest.mark.parametrize("change", ["add_with_default", "retype", "rename_table", "replace"])
def test_schema_change_that_waits_behind_a_parallel_copy_is_followed(
    change, source, project, relay
):
    project.configure(copy_workers=2)
    source.run(KEYED, FILL)
    process = start_and_hold_halfway(source, project, relay)
    with ThreadPoolExecutor() as threads:
        changing = threads.submit(source.connect().cursor().execute, SCHEMA_CHANGES[change])
        wait_until(lambda: source.query("SELECT FROM pg_locks WHERE NOT granted"), "it to wait")
        relay.release()
        changing.result()
    project.finish(process)
    sync_and_compare(project)


@pytest.mark.long
def test_rewrite_just_before_the_copy_locks_does_not_empty_it(source, project, relay):
    source.run(KEYED, FILL)
    relay.hold("LOCK TABLE.*big")
    process = project.start("sync")
    relay.wait_until_holding(process)
    source.run("ALTER TABLE big ALTER n TYPE int USING n + 1")
    relay.release()
    project.finish(process)
    assert_lake_equals_source(project)


@pytest.mark.long
def test_write_from_before_the_table_was_published_is_not_lost(source, project):
    source.run(KEYED, "INSERT INTO big VALUES (1, 'a', 0)")
    slow = source.connect().cursor()
    slow.execute("BEGIN; INSERT INTO big VALUES (2, 'early', 0)")
    process = project.start("sync")
    wait_for_a_commit(source, project, process)
    slow.execute("INSERT INTO big VALUES (3, 'late', 0); COMMIT")
    project.finish(process)
    sync_and_compare(project)
    assert all_rows(project, "big", "id") == [(1,), (2,), (3,)]


@pytest.mark.long
def test_chunks_cover_partitions_of_every_size(source, project):
    project.configure(copy_workers=3, chunk_size="16kB")
    source.run(
        f"{KEYED} PARTITION BY RANGE (id)",
        "CREATE TABLE few PARTITION OF big FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE many PARTITION OF big DEFAULT",
        FILL,
    )
    assert sync_and_compare(project)["shop_public.big"]["copied"] == ROWS


@pytest.mark.long
def test_connection_cut_in_mid_copy_is_retried(source, project, relay):
    source.run(KEYED, FILL)
    process = start_and_hold_halfway(source, project, relay)
    source.run(*WRITES)
    relay.cut()
    project.finish(process)
    sync_and_compare(project)


@pytest.mark.long
def test_server_restart_in_mid_copy_is_retried(make_server, make_source, make_project, resources):
    source = make_source(make_server())
    project = make_project(source, "restarted")
    relay = resources.enter_context(Relay(source.server.port))
    project.configure(url=relay.url(source), chunk_size="64kB", retry_for="3m")
    source.run(KEYED, FILL)
    relay.hold("COPY.*big", after=5)
    process = project.start("sync")
    relay.wait_until_holding(process)
    source.server.crash()
    relay.cut()
    wait_until(lambda: relay.refused > 0, "a retry while the server is down")
    source.server.start()
    project.finish(process)
    assert_lake_equals_source(project)


@pytest.mark.long
def test_slow_copy_outlasts_the_servers_timeouts(source, project, relay):
    for setting in (
        "wal_sender_timeout",
        "statement_timeout",
        "idle_in_transaction_session_timeout",
    ):
        source.run(f"ALTER DATABASE {source.name} SET {setting} = '1s'")
    project.configure(retry_for="0s")
    source.run(KEYED, FILL)
    process = start_and_hold_halfway(source, project, relay)
    held_long = (
        "SELECT FROM pg_stat_activity WHERE datname = current_database()"
        " AND state = 'idle in transaction' AND state_change < now() - interval '2.5s'"
    )
    wait_until(lambda: source.query(held_long) or process.poll() is not None, "the time to pass")
    relay.release()
    project.finish(process)
    assert_lake_equals_source(project)


@pytest.mark.sampled
@pytest.mark.parametrize("mode", MODES)
def test_equal_rows_with_no_key_are_numbered_across_parallel_ranges(mode, source, project):
    project.configure(copy_workers=3, mode=mode)
    source.run("CREATE TABLE big (id int, v text, n int); ALTER TABLE big REPLICA IDENTITY FULL")
    source.run(FILL, *["INSERT INTO big SELECT DISTINCT * FROM big WHERE id % 50 = 0"] * 2)
    sync_and_compare(project)
    numbers = defaultdict(list)
    for key, row_id in all_rows(project, "big", "id", "_fivetran_id"):
        numbers[key].append(row_id.split("-")[1])
    assert numbers == {n: ["0"] if n % 50 else ["0", "1", "2"] for n in range(1, ROWS + 1)}
    source.run(*WRITES)
    sync_and_compare(project)


@pytest.mark.long
def test_table_whose_size_is_in_toast_is_copied_in_ranges(source, project):
    source.run(
        KEYED,
        "ALTER TABLE big ALTER v SET STORAGE EXTERNAL",
        "INSERT INTO big SELECT x, repeat('v', 3000), 0 FROM generate_series(1, 300) x",
    )
    assert source.value("SELECT pg_relation_size('big')") < 32 * 1024
    sync_and_compare(project)
    history = project.iceberg_table("shop_public.big").snapshots()
    assert max(int(each.summary.get("added-data-files") or 0) for each in history) > 1

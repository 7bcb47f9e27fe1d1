"""What a lake does on each of the three clouds' stores."""

import shutil

import pytest

from cells import in_order
from project_copies import same_settings
from waiting import wait_until

pytestmark = pytest.mark.usefixtures("bucket", "items")

ITEMS = "shop_public.items"


@pytest.fixture(
    params=[
        "minio",
        pytest.param("azurite", marks=pytest.mark.interop),
        pytest.param("gcs", marks=pytest.mark.interop),
    ]
)
def store(request):
    return request.getfixturevalue(request.param)


def assert_items_equal_source(project):
    project.assert_equals_source("items")
    rows = project.json("sql", f"SELECT id, name FROM {ITEMS}")
    assert in_order(rows) == project.source.rows("items")
    assert project.json("verify") == []


@pytest.mark.sampled
@pytest.mark.parametrize("deletes", ["position", "vectors"])
def test_changes_and_compaction_reach_the_bucket(deletes, source, project, bucket):
    project.configure(deletes=deletes)
    project.sync()
    source.run("UPDATE items SET name = 'new' WHERE id % 3 = 0; DELETE FROM items WHERE id > 90")
    shutil.rmtree(project.folder / ".tarn/cache", ignore_errors=True)
    project.sync()
    assert project.tables()[ITEMS]["delete_files"] > 0
    assert_items_equal_source(project)

    project.run("maintain")
    table = project.tables()[ITEMS]
    assert (table["rows"], table["data_files"], table["delete_files"]) == (90, 1, 0)
    assert bucket.key(table["metadata_location"]) in bucket.sizes("lake/shop_public/")
    assert_items_equal_source(project)
    assert not project.lake.exists()


def test_file_too_large_for_one_request_is_stored_whole(source, project, bucket):
    source.run(
        "CREATE TABLE noise (id int PRIMARY KEY, data bytea)",
        "INSERT INTO noise SELECT i, string_agg(sha512(int8send(i * 1000 + j)), '')"
        " FROM generate_series(1, 200) i, generate_series(1, 1000) j GROUP BY i",
    )
    project.sync()
    assert max(bucket.sizes().values()) > 12_000_000
    project.assert_equals_source("noise")
    assert project.json("verify") == []


@pytest.mark.long
def test_expired_files_and_orphans_go_and_their_neighbours_stay(source, project, bucket):
    project.sync()
    source.run("DELETE FROM items WHERE id = 1")
    project.sync()
    folder = bucket.key(project.iceberg_table(ITEMS).location())
    expired = set(bucket.sizes(f"{folder}/data/"))
    orphans = {f"{folder}/data/stray.parquet", f"{folder}/metadata/stray.avro"}
    neighbours = {
        f"{folder}/data-old/stray.parquet",
        f"{folder}-copy/data/stray.parquet",
        f"{folder.replace('lake/', 'lake2/', 1)}/data/stray.parquet",
        "lake/notes.txt",
    }
    for key in orphans | neighbours:
        bucket.write(key)
    project.run("maintain")
    assert expired | orphans <= set(bucket.sizes())

    project.configure_lake(keep_recent="1ms", keep_history="1ms", keep_orphans="1ms")
    # Not at once, since Tarn allows for the store's clock to be some seconds behind.
    wait_until(lambda: project.run("maintain") and not orphans & set(bucket.sizes()))
    assert set(bucket.sizes()) & (expired | neighbours) == neighbours
    assert_items_equal_source(project)


def test_partition_values_may_hold_what_urls_may_not(source, project):
    project.configure(tables={"public.items": {"partition_by": ["name"]}})
    source.run("UPDATE items SET name = (ARRAY['a b+c', '../é?#', '100%2F', ''])[id % 5]")
    project.sync()
    assert_items_equal_source(project)


def test_delta_log_is_kept_in_the_bucket_until_it_is_turned_off(source, project, bucket):
    project.configure(delta=True)
    project.sync()
    log = bucket.key(project.iceberg_table(ITEMS).location()) + "/_delta_log/"
    before = set(bucket.sizes(log))
    source.run("DELETE FROM items WHERE id = 1")
    project.sync()
    assert set() < before < set(bucket.sizes(log))

    project.configure(delta=False)
    project.sync()
    assert bucket.sizes(log) == {}


def test_debug_passes_warns_of_local_state_and_leaves_nothing(project, bucket):
    rows = project.json("debug")
    results = {row["check"]: row["result"] for row in rows if row["subject"] == "lake"}
    expected = dict.fromkeys(["write", "read", "list", "delete"], "ok") | {"state": "warning"}
    assert results.items() >= expected.items()
    assert bucket.sizes() == {}


def test_missing_bucket_is_named_and_not_made(project, bucket):
    project.configure_lake(storage=bucket.url.replace(bucket.name, "absent") + "/lake")
    assert "absent" in project.run("sync", status=1).stderr
    [storage] = [row for row in project.json("debug", status=1) if row["check"] == "storage"]
    assert storage["result"] == "failed"
    assert "absent" in storage["detail"]
    assert bucket.filesystem.get_file_info("absent").type.name == "NotFound"


def test_table_in_the_bucket_can_be_registered_by_another_lake(
    store, source, project, make_project
):
    project.sync()
    source.run("DELETE FROM items WHERE id > 10")
    project.sync()
    other = make_project(source, "other")
    other.configure_lake(**{store.section: store.options()})
    other.run("register", "theirs.items", project.tables()[ITEMS]["metadata_location"])
    assert in_order(other.json("sql", "SELECT id, name FROM theirs.items")) == source.rows("items")


@pytest.mark.state_file
@pytest.mark.usefixtures("bucket", "items")
def test_a_restore_locks_out_the_state_before_it(project, make_project):
    project.sync()
    fresh = same_settings(make_project, project, "fresh")
    fresh.run("restore")
    assert "gone on without it" in project.run("pause", "shop", status=1).stderr
    assert fresh.sync()["shop_public.items"]["copied"] == 0

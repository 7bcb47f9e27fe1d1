"""`tarn erase` leaves no copy of a row, whatever the table's form."""

import hashlib
import itertools
from pathlib import Path

import pytest
from rest_requests import dashed, set_ref, update
from snapshot_files import new_path
from synced_table import MODES, long

from delta_log import DeltaLog
from erased_person import (
    EMAIL,
    KEY,
    MARK,
    OTHERS,
    TABLE,
    assert_erased,
    change_notes,
    create_people,
    erase,
    holds,
    traces,
)
from lake_table import LakeTable

QUICK = [("live", "position"), ("soft_delete", "vectors"), ("history", "rewrite")]
FORMS = [
    each if each in QUICK else long(*each)
    for each in itertools.product(MODES, ["position", "vectors", "rewrite"])
]


@pytest.fixture
def people(project):
    return LakeTable(project, "people")


def sync_versions(source, project, count=2):
    project.sync()
    for version in range(count):
        change_notes(source, version)
        project.sync()


def erase_and_compare(project, people):
    """The others keep all their rows as they were, past ones and system columns too."""
    before = people.all_rows()
    others = [row for row in before if MARK not in str(row)]
    report = erase(project)
    assert (report["rows_erased"], report["complete"]) == (len(before) - len(others), True)
    assert people.all_rows() == others
    assert_erased(project)
    people.assert_no_file_is_missing()
    return report


def assert_sync_carries_on(source, project):
    change_notes(source, "afterwards")
    project.sync()
    assert_erased(project)
    assert project.json("verify") == []


def test_search_sees_into_every_kind_of_file(source, project, people):
    people.configure(delta=True)
    create_people(source)
    sync_versions(source, project, 1)
    assert {".parquet", ".avro", ".json", ".index"} <= {Path(p).suffix for p in traces(project)}


@pytest.mark.sampled
@pytest.mark.parametrize(("mode", "deletes"), FORMS)
def test_no_file_keeps_the_row(mode, deletes, source, project, people):
    project.configure(mode=mode, deletes=deletes)
    create_people(source)
    sync_versions(source, project)
    report = erase_and_compare(project, people)
    assert (report["table"], report["keys_remembered"]) == (TABLE, 1)
    assert (
        min(report[each] for each in ("files_rewritten", "snapshots_expired", "files_removed")) > 0
    )
    assert len(people.metadata()["snapshots"]) == 1
    people.assert_has_exactly_the_files_it_needs()
    assert bool(people.delete_files()) <= (deletes != "rewrite")
    assert_sync_carries_on(source, project)


@pytest.mark.parametrize(
    ("deletes", "commits"), [("vectors", 2), long("vectors", 11), long("rewrite", 11)]
)
def test_delta_log_starts_anew(deletes, commits, source, project, people):
    people.configure(delta=True, deletes=deletes)
    create_people(source)
    sync_versions(source, project, commits)
    erase_and_compare(project, people)
    log = DeltaLog(people.folder())
    for version in log.readable_versions():
        assert log.read(version).rows() == people.all_rows()
    assert_sync_carries_on(source, project)
    assert log.read().rows() == people.all_rows()


@pytest.mark.parametrize(
    "options",
    [
        {"partition_by": ["email"]},
        long({"partition_by": ["truncate(8, email)", "id"], "deletes": "vectors"}),
        long({"partition_by": ["bucket(4, id)"], "sort_by": ["email"]}),
    ],
    ids=["identity", "truncated", "bucket"],
)
def test_partition_values_and_folder_names_go_too(options, source, project, people):
    people.configure(**options)
    create_people(source)
    sync_versions(source, project, 1)
    erase_and_compare(project, people)
    assert list(project.folder.rglob(f"*{MARK}*")) == []
    assert_sync_carries_on(source, project)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("method", "key"),
    [
        ("wal", "PRIMARY KEY (email)"),
        ("wal", ""),
        ("xmin", "PRIMARY KEY (id)"),
        long("wal", "PRIMARY KEY (email, id)"),
        long("xmin", "PRIMARY KEY (email)"),
    ],
)
def test_other_keys_and_polled_tables(method, key, source, project, people):
    project.configure(method=method)
    create_people(source, key)
    source.run("ALTER TABLE people REPLICA IDENTITY FULL")
    sync_versions(source, project, 1)
    erase_and_compare(project, people)
    assert_sync_carries_on(source, project)
    project.run("resync", "shop")
    assert_erased(project)


@pytest.mark.parametrize("mode", ["live", long("history")])
def test_identical_rows_of_a_polled_table_with_no_key_all_go(mode, source, project, people):
    project.configure(method="xmin", mode=mode)
    create_people(source, key="")
    source.run("INSERT INTO people TABLE people")
    project.sync()
    assert erase_and_compare(project, people)["rows_erased"] == 2
    source.run("INSERT INTO people TABLE people")
    project.sync()
    assert_erased(project)


@pytest.mark.long
def test_hashed_key_goes_and_is_not_what_is_remembered(source, project, people):
    project.configure(hash_salt="salt")
    people.configure(hash=["email"])
    create_people(source, "PRIMARY KEY (email)")
    sync_versions(source, project, 1)
    digest = hashlib.sha256(f"salt{EMAIL}".encode()).hexdigest()
    assert erase(project, f"email = '{digest}'")["rows_erased"] == 1
    change_notes(source, "afterwards")
    project.sync()
    project.run("resync", "shop")
    assert traces(project) == traces(project, digest[:15]) == []
    assert people.ids() == OTHERS
    assert project.json("verify") == []


def test_row_that_was_deleted_earlier_leaves_the_files(source, project, people):
    project.configure(mode="live")
    create_people(source)
    project.sync()
    source.run(f"DELETE FROM people WHERE id = {KEY}")
    project.sync()
    assert erase_and_compare(project, people)["keys_remembered"] == 1


def test_row_that_only_an_old_snapshot_has_leaves_the_files(source, project, people):
    project.configure(mode="live", deletes="rewrite")
    create_people(source)
    project.sync()
    source.run(f"DELETE FROM people WHERE id = {KEY}")
    project.sync()
    assert erase_and_compare(project, people)["snapshots_expired"] > 0


def test_bounds_of_a_file_that_has_expired_go(source, project, people, start_engine):
    project.configure(mode="live", deletes="rewrite")
    create_people(source)
    engine = start_engine()
    entry = engine.entry("people")
    first, [file] = entry.metadata()["current-snapshot-id"], people.data_paths()
    engine.load("people").delete(f"id = {KEY}")
    # As an engine's expiry does.
    entry.commit(update("remove-snapshots", snapshot_ids=[first]))
    file.unlink()
    assert ".avro" in {Path(path).suffix for path in traces(project)}
    report = erase(project)
    assert (report["rows_erased"], report["complete"]) == (0, True)
    assert_erased(project)


def test_row_from_before_its_column_was_retyped_goes(source, project):
    project.configure(mode="live")
    create_people(source)
    source.run("ALTER TABLE people ADD code int", f"UPDATE people SET code = 7 WHERE id = {KEY}")
    project.sync()
    source.run(f"DELETE FROM people WHERE id = {KEY}", "ALTER TABLE people ALTER code TYPE text")
    project.sync()
    assert traces(project)
    assert erase(project, "code = '7'")["snapshots_expired"] > 0
    assert_erased(project)


@pytest.mark.long
def test_row_whose_present_values_do_not_match_stays(source, project, people):
    project.configure(mode="live")
    create_people(source)
    source.run(f"UPDATE people SET id = 6 WHERE id = {KEY}")
    project.sync()
    source.run("UPDATE people SET email = 'heir', note = '' WHERE id = 6")
    project.sync()
    assert erase_and_compare(project, people)["keys_remembered"] == 0
    assert_sync_carries_on(source, project)


@pytest.mark.long
def test_one_matching_version_takes_the_whole_history(source, project, people):
    project.configure(mode="history")
    create_people(source)
    sync_versions(source, project)
    assert erase(project, f"note = '{MARK} 0'")["rows_erased"] == 3
    assert_erased(project)


def test_values_in_a_dropped_column_and_rescued_ones_go(source, project, people):
    create_people(source)
    source.run("ALTER TABLE people ADD old text, ADD codes text[]")
    source.run(f"UPDATE people SET old = email, codes = ARRAY[[email]] WHERE id = {KEY}")
    project.sync()
    source.run("ALTER TABLE people DROP old")
    project.sync()
    assert erase_and_compare(project, people)["rows_erased"] == 1


def test_tags_branches_statistics_and_stray_files_go(source, project, people, start_engine):
    create_people(source)
    engine = start_engine()
    entry = engine.entry("people")
    metadata = entry.metadata()
    first = metadata["current-snapshot-id"]
    paths = [new_path(metadata, each, ".bin") for each in ("metadata", "data/deep", "hidden/x", "")]
    for path in paths:
        Path(path).write_text(EMAIL)
    statistics = dashed(snapshot_id=first, statistics_path=paths[0], file_size_in_bytes=1)
    entry.commit(
        set_ref("audit", first, "tag"),
        set_ref("work", first),
        update("set-partition-statistics", partition_statistics=statistics),
        update(
            "set-statistics",
            statistics=statistics | dashed(file_footer_size_in_bytes=1, blob_metadata=[]),
        ),
    )
    erase_and_compare(project, people)
    metadata = entry.metadata()
    assert list(metadata["refs"]) == ["main"]
    assert not metadata.get("statistics")
    assert not metadata.get("partition-statistics")


def test_folder_of_a_dropped_table_goes(source, project, start_engine):
    create_people(source)
    start_engine().catalog.drop_table(TABLE)
    project.sync()
    assert erase(project)["complete"]
    assert_erased(project)


def test_other_tables_are_left_alone(source, project, people):
    create_people(source)
    source.run("CREATE TABLE people_2 AS TABLE people; ALTER TABLE people_2 ADD PRIMARY KEY (id)")
    project.sync()
    other = LakeTable(project, "people_2")
    before = other.metadata_location()
    erase(project)
    assert other.metadata_location() == before
    source.run("UPDATE people_2 SET note = 'later'")
    project.sync()
    other.assert_equals_source()


@pytest.mark.long
def test_on_s3_an_object_that_cannot_be_removed_leaves_the_erasure_unfinished(
    source, project, minio
):
    def objects_holding():
        def read(key):
            with bucket.filesystem.open_input_file(f"{bucket.name}/{key}") as file:
                return file.read()

        return [key for key in bucket.sizes() if holds(key, read(key))]

    bucket = minio.hold_lake(project)
    create_people(source)
    sync_versions(source, project, 1)
    project.run("sql", f"FROM {TABLE}")
    assert any(path.startswith(".tarn/cache") for path in traces(project))

    keys = minio.temporary_keys("s3:Get*", "s3:Put*", "s3:List*", "s3:AbortMultipartUpload")
    project.configure_lake(s3=minio.options() | keys)
    result = project.run("erase", TABLE, "--where", f"id = {KEY}", "--format", "csv", status=1)
    assert result.stdout.strip().endswith("false")
    assert any(key in result.stderr for key in bucket.sizes()), result.stderr
    assert objects_holding()
    assert erase(project, None, status=1)["complete"] is False

    project.configure_lake(s3=minio.options())
    assert erase(project, None)["complete"]
    assert objects_holding() == []
    assert_erased(project)


def test_row_copy_in_the_cache_is_erased(source, project):
    """Repeated soft deletes leave an uncompressed copy of their row group in the cache."""
    create_people(source)
    source.run("INSERT INTO people (id) SELECT generate_series(100001, 103000)")
    server = project.serve()
    project.sync()
    for key in range(100001, 100006):
        source.run(f"DELETE FROM people WHERE id = {key}")
        project.sync()
    assert ".rows" in {Path(path).suffix for path in traces(project)}
    assert erase(project)["complete"]
    server.stop()
    assert_erased(project)
    assert project.json("verify") == []

"""A table's entry in the catalog, from its creation to its purge."""

import json
from pathlib import Path

import pytest
from rest_requests import (
    ODD_NAMES,
    RENAME_TABLE,
    SCAN_REPORT,
    SCHEMA,
    SORT_ORDER,
    SPEC,
    Entry,
    changes,
    create_namespace,
    create_table,
    creation_updates,
    field,
    list_names,
    new_table,
    register_table,
    renaming,
    requirement,
    schema,
    set_properties,
    set_ref,
)
from snapshot_files import add_empty_snapshot, adding, data_file

from lake_table import files_under
from rest_client import table_path

MUST_BE_NEW = [requirement("assert-create")]


@pytest.fixture
def table(writer, namespace):
    return new_table(writer, namespace)


def test_new_table_has_what_was_asked_for(lake, writer, namespace):
    created = create_table(
        writer, namespace, partition_spec=SPEC, write_order=SORT_ORDER, properties={"a": "b"}
    ).expect()
    metadata = created["metadata"]
    assert metadata["format-version"] == 2
    assert metadata["schemas"][0]["fields"] == SCHEMA["fields"]
    assert metadata["partition-specs"] == [SPEC | {"spec-id": metadata["default-spec-id"]}]
    assert SORT_ORDER in metadata["sort-orders"]
    assert metadata["default-sort-order-id"] == 1
    assert metadata["properties"]["a"] == "b"
    assert Path(metadata["location"]).parent == lake.lake / namespace
    assert json.loads(Path(created["metadata-location"]).read_text()) == metadata
    assert writer.get(table_path(namespace, "t")).expect()["metadata"] == metadata
    writer.head(table_path(namespace, "t")).expect(204)
    assert list_names(writer, namespace) == ["t"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_property_chooses_the_format_version(version, writer, catalog, namespace):
    metadata = new_table(writer, namespace, properties={"format-version": str(version)}).metadata()
    assert "format-version" not in metadata["properties"]
    assert ("next-row-id" in metadata) == (version == 3)
    assert catalog.load_table((namespace, "t")).format_version == version


def test_fields_get_fresh_ids_that_the_spec_and_the_key_follow(writer, namespace):
    tags = {"type": "list", "element-id": 50, "element": "string", "element-required": False}
    given = schema(field(30, "tags", tags), field(20, "id", "long", required=True))
    spec = {"fields": [{"source-id": 20, "name": "id", "transform": "identity"}]}
    metadata = new_table(
        writer, namespace, schema=given | {"identifier-field-ids": [20]}, partition_spec=spec
    ).metadata()
    [stored] = metadata["schemas"]
    assert [each["id"] for each in stored["fields"]] == [1, 2]
    assert stored["fields"][0]["type"]["element-id"] == metadata["last-column-id"] == 3
    assert stored["identifier-field-ids"] == [2]
    [partition] = metadata["partition-specs"][0]["fields"]
    assert (partition["source-id"], partition["field-id"]) == (2, 1000)


@pytest.mark.parametrize("taken", ["t", "T"])
def test_name_is_taken_in_any_case(taken, writer, namespace, table):
    for staged in (False, True):
        reply = create_table(writer, namespace, taken, stage_create=staged)
        reply.expect_error(409, "AlreadyExistsException")
    assert list_names(writer, namespace) == ["t"]


@pytest.mark.parametrize("odd", ODD_NAMES)
def test_odd_name_comes_back_as_it_was_given(odd, lake, writer, namespace):
    metadata = new_table(writer, namespace, odd).commit(set_properties(a="b"))
    assert list_names(writer, namespace) == [odd]
    assert Path(metadata["location"]).resolve().parent == lake.lake / namespace


@pytest.mark.parametrize("bad", ["", "x" * 256, "a\nb"], ids=["empty", "long", "newline"])
def test_name_past_the_limits_is_refused(bad, writer, namespace, table):
    create_table(writer, namespace, bad).expect_error(400)
    writer.post(RENAME_TABLE, renaming((namespace, "t"), (namespace, bad))).expect_error(400)
    assert list_names(writer, namespace) == ["t"]


def test_missing_table_is_not_found(writer, namespace):
    path = table_path(namespace, "absent")
    writer.head(path).expect(404)
    for reply in [
        writer.get(path),
        writer.delete(path),
        writer.post(path, changes(set_properties(a="b"))),
        writer.post(f"{path}/unregister"),
        writer.post(f"{path}/metrics", SCAN_REPORT),
        writer.get(f"{path}/credentials"),
        writer.post(RENAME_TABLE, renaming((namespace, "absent"), (namespace, "new"))),
    ]:
        assert "absent" in reply.expect_error(404, "NoSuchTableException")


def test_staged_table_appears_with_its_first_commit(writer, namespace):
    staged = create_table(writer, namespace, stage_create=True).expect()
    assert staged.get("metadata-location") is None
    assert list_names(writer, namespace) == []

    staged = staged["metadata"]
    updates = [*creation_updates(staged), *adding(staged, data_file(staged))]
    metadata = Entry(writer, table_path(namespace, "t")).commit(*updates, requirements=MUST_BE_NEW)
    for member in ("table-uuid", "location", "schemas"):
        assert metadata[member] == staged[member]
    assert len(metadata["snapshots"]) == 1


def test_second_of_two_staged_tables_loses(writer, namespace):
    first, second = (
        creation_updates(create_table(writer, namespace, stage_create=True).expect()["metadata"])
        for _ in range(2)
    )
    table = Entry(writer, table_path(namespace, "t"))
    table.commit(*first, requirements=MUST_BE_NEW)
    assert table.assert_refuses(409, *second, requirements=MUST_BE_NEW)


def test_unregistered_table_keeps_its_files_and_can_be_registered(writer, namespace, table):
    add_empty_snapshot(table)
    before = table.load()
    last = writer.post(f"{table.path}/unregister").expect()
    assert last["metadata-location"] == before["metadata-location"]
    assert last["metadata"] == before["metadata"]
    table.try_commit(set_properties(a="b")).expect_error(404)

    registered = register_table(writer, namespace, "back", last["metadata-location"]).expect()
    assert registered["metadata-location"] == last["metadata-location"]
    metadata = Entry(writer, table_path(namespace, "back")).commit(set_properties(a="b"))
    assert metadata["snapshots"] == before["metadata"]["snapshots"]


def test_register_takes_an_existing_name_only_with_overwrite(writer, namespace, table):
    first = table.load()["metadata-location"]
    table.commit(set_properties(a="b"))
    register_table(writer, namespace, "t", first).expect_error(409, "AlreadyExistsException")
    register_table(writer, namespace, "t", first, overwrite=True).expect()
    assert table.load()["metadata-location"] == first


def test_register_needs_a_metadata_file(writer, namespace, table):
    location = Path(table.load()["metadata-location"])
    writer.delete(table.path).expect(204)
    location.write_text("not metadata")
    register_table(writer, namespace, "t", str(location)).expect_error(400)
    location.unlink()
    assert register_table(writer, namespace, "t", str(location)).status in (400, 404)
    assert list_names(writer, namespace) == []


def test_register_refuses_metadata_that_no_reader_could_use(writer, namespace, table):
    add_empty_snapshot(table)
    location, whole = Path(table.load()["metadata-location"]), table.metadata()
    writer.delete(table.path).expect(204)
    for damage in [
        {"current-schema-id": 7},
        {"schemas": []},
        {"snapshots": []},
        {"refs": whole["refs"] | {"audit": {"snapshot-id": 7, "type": "tag"}}},
    ]:
        location.write_text(json.dumps(whole | damage))
        assert register_table(writer, namespace, "t", str(location)).status == 400, damage
    location.write_text(json.dumps(whole))
    register_table(writer, namespace, "t", str(location)).expect()


def test_renamed_table_keeps_its_metadata_and_frees_its_name(writer, namespace, table):
    before, other = table.metadata(), [namespace, "other"]
    create_namespace(writer, other).expect()
    writer.post(RENAME_TABLE, renaming((namespace, "t"), (other, "moved"))).expect(204)
    moved = Entry(writer, table_path(other, "moved"))
    assert moved.metadata() == before
    assert moved.commit(*adding(before, data_file(before)))["snapshots"]
    assert new_table(writer, namespace).metadata()["location"] != before["location"]


def test_rename_needs_a_free_name_in_a_namespace(writer, namespace, table):
    def rename(*new):
        return writer.post(RENAME_TABLE, renaming((namespace, "t"), new))

    new_table(writer, namespace, "taken")
    for taken in ("taken", "TAKEN"):
        rename(namespace, taken).expect_error(409, "AlreadyExistsException")
    rename("absent", "t").expect_error(404, "NoSuchNamespaceException")
    rename(namespace, "T").expect(204)
    assert list_names(writer, namespace) == ["T", "taken"]


@pytest.mark.parametrize("query", ["", "?purgeRequested=false", "?purgeRequested=False"])
def test_drop_leaves_the_files(query, writer, namespace, table):
    folder = Path(table.metadata()["location"])
    before = files_under(folder)
    writer.delete(table.path + query).expect(204)
    assert list_names(writer, namespace) == []
    assert files_under(folder) == before


@pytest.mark.parametrize("spelling", ["true", "True"])
def test_purge_removes_the_folder_and_no_other(spelling, lake, server, writer, namespace):
    folders = {name: lake.lake / namespace / name for name in ("t", "t_2")}
    for name, folder in folders.items():
        table = new_table(writer, namespace, name, location=str(folder))
        table.commit(*adding(table.metadata(), data_file(table.metadata())))
    kept = files_under(folders["t_2"])
    writer.delete(f"{table_path(namespace, 't')}?purgeRequested={spelling}").expect(204)
    assert files_under(folders["t"]), "it is kept for UNDROP"
    new_table(writer, namespace, "t")
    writer.delete(table_path(namespace, "t")).expect(204)
    server.wait_until(lambda: not files_under(folders["t"]), "the files to go")
    assert files_under(folders["t_2"]) == kept


def test_metrics_report_is_accepted(writer, table):
    assert writer.post(f"{table.path}/metrics", SCAN_REPORT).status == 204


def test_local_table_comes_without_storage_credentials(writer, table):
    loaded = writer.get(table.path, {"X-Iceberg-Access-Delegation": "vended-credentials"}).expect()
    assert not loaded.get("storage-credentials")
    assert writer.get(f"{table.path}/credentials").expect() == {"storage-credentials": []}


def test_etag_holds_until_the_next_commit(writer, table):
    etag = writer.get(table.path).headers["ETag"]
    assert writer.get(table.path, {"If-None-Match": etag}).expect(304) is None
    committed = table.try_commit(set_properties(a="b"))
    reply = writer.get(table.path, {"If-None-Match": etag})
    assert reply.expect()["metadata"]["properties"]["a"] == "b"
    assert etag != reply.headers["ETag"] == committed.headers["ETag"]


def test_repeated_loads_of_a_large_table_follow_its_commits_and_its_file(writer, table):
    def load():
        return writer.get(table.path).expect()

    for value in ("a" * 40_000, "b" * 40_000):
        table.commit(set_properties(large=value))
        assert [load()["metadata"]["properties"]["large"] for _ in range(2)] == [value, value]
    file = Path(load()["metadata-location"].removeprefix("file://"))
    file.write_text(file.read_text().replace("b" * 40_000, "c"))
    assert load()["metadata"]["properties"]["large"] == "c"
    file.unlink()
    writer.get(table.path).expect_error(404)


def test_load_can_leave_out_snapshots_that_no_ref_names(writer, table):
    def snapshots(which, headers=None):
        metadata = writer.get(f"{table.path}?snapshots={which}", headers).expect()["metadata"]
        return [snapshot["snapshot-id"] for snapshot in metadata["snapshots"]]

    tagged, between, current = (add_empty_snapshot(table) for _ in range(3))
    table.commit(set_ref("first", tagged, "tag"))
    assert snapshots("refs") == [tagged, current]
    partial = writer.get(f"{table.path}?snapshots=refs").headers["ETag"]
    assert snapshots("all", {"If-None-Match": partial}) == [tagged, between, current]
    writer.get(f"{table.path}?snapshots=some").expect_error(400)

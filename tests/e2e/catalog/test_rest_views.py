"""Views."""

import json
from pathlib import Path

import pytest
from rest_requests import (
    OTHER_UUID,
    RENAME_TABLE,
    RENAME_VIEW,
    Entry,
    changes,
    create_table,
    create_view,
    dashed,
    field,
    list_names,
    new_table,
    new_view,
    renaming,
    requirement,
    schema,
    set_properties,
    update,
    view_version,
)

from rest_client import namespace_path, table_path, view_path

CHOOSE_NEW = update("set-current-view-version", view_version_id=-1)


@pytest.fixture
def view(writer, namespace):
    return new_view(writer, namespace)


def current_version(metadata):
    [version] = [
        v for v in metadata["versions"] if v["version-id"] == metadata["current-version-id"]
    ]
    return version


def test_view_is_created_listed_loaded_and_dropped(writer, catalog, namespace):
    created = create_view(writer, namespace, "a/b c", properties={"a": "b"}).expect()
    metadata, path = created["metadata"], view_path(namespace, "a/b c")
    assert (metadata["format-version"], metadata["properties"]["a"]) == (1, "b")
    assert current_version(metadata) == view_version()
    assert json.loads(Path(created["metadata-location"]).read_text()) == metadata
    assert writer.get(path).expect()["metadata"] == metadata
    assert catalog.list_views(namespace) == [(namespace, "a/b c")]
    writer.head(path).expect(204)
    writer.delete(path).expect(204)
    writer.head(path).expect(404)


def test_view_is_replaced_and_rolled_back(view):
    metadata = view.commit(
        update("add-schema", schema=schema(field(1, "two", "int"))),
        update("add-view-version", view_version=view_version("SELECT 2", 2, schema_id=-1)),
        CHOOSE_NEW,
    )
    assert current_version(metadata) == view_version("SELECT 2", 2, schema_id=1)
    metadata = view.commit(update("set-current-view-version", view_version_id=1))
    assert current_version(metadata) == view_version()
    assert [entry["version-id"] for entry in metadata["version-log"]] == [1, 2, 1]


def test_view_keeps_as_many_versions_as_it_allows(view):
    view.commit(set_properties(**{"version.history.num-entries": "2"}))
    for number in range(2, 6):
        version = view_version(f"SELECT {number}", number)
        metadata = view.commit(update("add-view-version", view_version=version), CHOOSE_NEW)
    assert sorted(version["version-id"] for version in metadata["versions"]) == [4, 5]


def test_other_updates_of_a_view(lake, namespace, view):
    location = str(lake.lake / namespace / "elsewhere")
    metadata = view.commit(
        update("assign-uuid", uuid=view.metadata()["view-uuid"]),
        update("upgrade-format-version", format_version=1),
        update("set-location", location=location),
        set_properties(a="1", b="1"),
        update("remove-properties", removals=["b"]),
    )
    assert (metadata["location"], metadata["properties"]) == (location, {"a": "1"})


TWO_OF_A_DIALECT = view_version() | {"representations": view_version()["representations"] * 2}
IMPOSSIBLE = {
    "unknown_action": update("make-coffee"),
    "action_for_tables": update("remove-snapshots", snapshot_ids=[]),
    "other_uuid": update("assign-uuid", uuid=OTHER_UUID),
    "later_format": update("upgrade-format-version", format_version=2),
    "missing_version": update("set-current-view-version", view_version_id=7),
    "no_version_added": CHOOSE_NEW,
    "missing_schema": update("add-view-version", view_version=view_version(schema_id=7)),
    "repeated_dialect": update("add-view-version", view_version=TWO_OF_A_DIALECT),
}


@pytest.mark.parametrize("case", IMPOSSIBLE)
def test_impossible_update_fails_the_whole_commit(case, view):
    assert view.assert_refuses(400, set_properties(a="b"), IMPOSSIBLE[case])


def test_requirement_passes_only_with_the_views_uuid(view):
    change, own = set_properties(a="b"), view.metadata()["view-uuid"]
    view.assert_refuses(
        409, change, requirements=[requirement("assert-view-uuid", uuid=OTHER_UUID)]
    )
    view.assert_refuses(400, change, requirements=[requirement("assert-table-uuid", uuid=own)])
    metadata = view.commit(change, requirements=[requirement("assert-view-uuid", uuid=own)])
    assert metadata["properties"]["a"] == "b"


def test_view_is_renamed(writer, namespace, view):
    before = view.metadata()
    writer.post(RENAME_VIEW, renaming((namespace, "v"), ("absent", "w"))).expect_error(404)
    writer.post(RENAME_VIEW, renaming((namespace, "v"), (namespace, "w"))).expect(204)
    assert list_names(writer, namespace, "views") == ["w"]
    assert Entry(writer, view_path(namespace, "w")).metadata() == before


def test_dropped_view_can_be_registered(writer, namespace, view):
    before = view.load()
    writer.delete(view.path).expect(204)
    body = dashed(name="back", metadata_location=before["metadata-location"])
    writer.post(f"{namespace_path(namespace)}/register-view", body).expect()
    assert Entry(writer, view_path(namespace, "back")).metadata() == before["metadata"]
    writer.post(f"{namespace_path(namespace)}/register-view", body).expect_error(409)


def test_view_with_no_current_version_cannot_be_registered(writer, namespace, view):
    loaded = view.load()
    writer.delete(view.path).expect(204)
    damaged = loaded["metadata"] | {"current-version-id": 7}
    Path(loaded["metadata-location"]).write_text(json.dumps(damaged))
    body = dashed(name="back", metadata_location=loaded["metadata-location"])
    writer.post(f"{namespace_path(namespace)}/register-view", body).expect_error(400)


def test_tables_and_views_share_their_names(writer, namespace, view):
    new_table(writer, namespace)
    for reply in [
        create_view(writer, namespace, "v"),
        create_view(writer, namespace, "t"),
        create_table(writer, namespace, "v"),
        writer.post(RENAME_VIEW, renaming((namespace, "v"), (namespace, "t"))),
        writer.post(RENAME_TABLE, renaming((namespace, "t"), (namespace, "v"))),
    ]:
        assert reply.expect_error(409, "AlreadyExistsException")


def test_view_is_not_a_table_nor_a_table_a_view(lake, writer, namespace, view):
    new_table(writer, namespace)
    for path, rename, name, exception in [
        (table_path(namespace, "v"), RENAME_TABLE, "v", "NoSuchTableException"),
        (view_path(namespace, "t"), RENAME_VIEW, "t", "NoSuchViewException"),
    ]:
        writer.head(path).expect(404)
        writer.get(path).expect_error(404, exception)
        writer.post(path, changes(set_properties(a="b"))).expect_error(404, exception)
        writer.delete(path).expect_error(404, exception)
        writer.post(rename, renaming((namespace, name), (namespace, "x"))).expect_error(404)
    assert list_names(writer, namespace) == ["t"]
    assert list_names(writer, namespace, "views") == ["v"]
    assert [name for name in lake.tables() if name.startswith(namespace)] == [f"{namespace}.t"]

"""Each update and each requirement of a commit to a table."""

import json
from pathlib import Path

import pytest
from rest_requests import (
    FIELDS,
    OTHER_UUID,
    SORT_ORDER,
    SPEC,
    dashed,
    field,
    new_table,
    requirement,
    schema,
    set_properties,
    set_ref,
    update,
)
from snapshot_files import add_empty_snapshot, adding, new_path, new_snapshot

WIDER = schema(*FIELDS, field(3, "added", "date"))


@pytest.fixture
def table(writer, namespace):
    return new_table(writer, namespace)


@pytest.fixture
def v3_table(writer, namespace):
    return new_table(writer, namespace, properties={"format-version": "3"})


def ids(metadata, listing, member):
    return [each[member] for each in metadata.get(listing, [])]


def existing_file(table):
    path = new_path(table.metadata(), "metadata", ".stats")
    Path(path).write_bytes(b"PFA1")
    return path


def test_commit_writes_a_new_metadata_file_and_logs_the_last(table):
    before = table.load()
    metadata = table.commit(set_properties(a="b"))
    assert ids(metadata, "metadata-log", "metadata-file") == [before["metadata-location"]]
    assert json.loads(Path(table.load()["metadata-location"]).read_text()) == metadata
    assert json.loads(Path(before["metadata-location"]).read_text()) == before["metadata"]


def test_metadata_log_is_as_long_as_the_table_allows(table):
    table.commit(set_properties(**{"write.metadata.previous-versions-max": "2"}))
    for count in range(4):
        metadata = table.commit(set_properties(count=str(count)))
    assert len(metadata["metadata-log"]) == 2


def test_commit_of_nothing_changes_nothing(table):
    before = table.load()
    table.commit()
    assert table.load() == before


def test_properties_are_set_and_removed(table):
    table.commit(set_properties(a="1", b="1", c="1"))
    removal = update("remove-properties", removals=["b", "absent"])
    properties = table.commit(set_properties(a="2"), removal)["properties"]
    assert [properties.get(name) for name in "abc"] == ["2", None, "1"]


def test_uuid_cannot_be_changed(table):
    own = table.metadata()["table-uuid"]
    assert table.commit(update("assign-uuid", uuid=own))["table-uuid"] == own
    table.assert_refuses(400, update("assign-uuid", uuid=OTHER_UUID))


def test_format_version_goes_only_up(writer, namespace):
    table = new_table(writer, namespace, properties={"format-version": "1"})
    for version in (2, 3):
        metadata = table.commit(update("upgrade-format-version", format_version=version))
        assert metadata["format-version"] == version
    assert (metadata["last-sequence-number"], metadata["next-row-id"]) == (0, 0)
    for version in (2, 99):
        table.assert_refuses(400, update("upgrade-format-version", format_version=version))


def test_schemas_are_added_chosen_and_removed(table):
    add = [update("add-schema", schema=WIDER), update("set-current-schema", schema_id=-1)]
    metadata = table.commit(*add)
    assert (metadata["current-schema-id"], metadata["last-column-id"]) == (1, 3)
    assert metadata["schemas"][1]["fields"] == WIDER["fields"]
    assert table.commit(update("set-current-schema", schema_id=0))["current-schema-id"] == 0
    assert ids(table.commit(*add), "schemas", "schema-id") == [0, 1], "an equal one is reused"
    table.assert_refuses(400, update("remove-schemas", schema_ids=[1]))
    metadata = table.commit(update("remove-schemas", schema_ids=[0]))
    assert ids(metadata, "schemas", "schema-id") == [1]


def test_partition_specs_are_added_chosen_and_removed(table):
    metadata = table.commit(update("add-spec", spec=SPEC), update("set-default-spec", spec_id=-1))
    assert (metadata["default-spec-id"], metadata["last-partition-id"]) == (1, 1000)
    table.assert_refuses(400, update("remove-partition-specs", spec_ids=[1]))
    assert table.commit(update("remove-partition-specs", spec_ids=[0]))["partition-specs"] == [SPEC]


def test_sort_orders_are_added_and_chosen(table):
    metadata = table.commit(
        update("add-sort-order", sort_order=SORT_ORDER),
        update("set-default-sort-order", sort_order_id=-1),
    )
    assert (metadata["default-sort-order-id"], metadata["sort-orders"][-1]) == (1, SORT_ORDER)
    metadata = table.commit(update("set-default-sort-order", sort_order_id=0))
    assert metadata["default-sort-order-id"] == 0


def test_snapshot_becomes_current_only_through_main(table):
    snapshot = new_snapshot(table.metadata())
    snapshot_id = snapshot["snapshot-id"]
    metadata = table.commit(update("add-snapshot", snapshot=snapshot))
    assert (metadata["snapshots"], metadata["last-sequence-number"]) == ([snapshot], 1)
    assert metadata.get("current-snapshot-id") in (None, -1)

    metadata = table.commit(set_ref("main", snapshot_id))
    assert metadata["current-snapshot-id"] == snapshot_id
    assert ids(metadata, "snapshot-log", "snapshot-id") == [snapshot_id]
    metadata = table.commit(update("remove-snapshot-ref", ref_name="main"))
    assert metadata.get("current-snapshot-id") in (None, -1)


def test_snapshot_with_a_used_id_or_sequence_number_is_refused(table):
    first = add_empty_snapshot(table)
    table.assert_refuses(400, *adding(table.metadata(), snapshot_id=first))
    late = adding(table.metadata())
    add_empty_snapshot(table)
    # A client tries again only after a 409.
    assert table.assert_refuses(409, *late)


def test_snapshot_with_a_member_that_readers_refuse_is_refused(table):
    snapshot = new_snapshot(table.metadata())
    for damage in [
        {"summary": {"operation": "shuffle"}},
        {"summary": {"operation": "append", "added-records": 1}},
        {"sequence-number": -1},
        {"first-row-id": 0},
        {"first-row-id": -1, "added-rows": 0},
        {"added-rows": "many"},
        {"key-id": 7},
    ]:
        assert table.try_commit(update("add-snapshot", snapshot=snapshot | damage)).status == 400, (
            damage
        )
    table.commit(update("add-snapshot", snapshot=snapshot))


def test_tags_and_branches_keep_their_retention(table):
    snapshot_id = add_empty_snapshot(table)
    retention = {"max_ref_age_ms": 1, "max_snapshot_age_ms": 2, "min_snapshots_to_keep": 3}
    refs = table.commit(set_ref("b", snapshot_id, **retention), set_ref("t", snapshot_id, "tag"))
    assert refs["refs"]["b"] == dashed(snapshot_id=snapshot_id, type="branch", **retention)
    assert refs["refs"]["t"] == dashed(snapshot_id=snapshot_id, type="tag")
    assert set(table.commit(update("remove-snapshot-ref", ref_name="b"))["refs"]) == {"main", "t"}
    table.assert_refuses(400, set_ref("main", snapshot_id, "tag"))


def test_engine_may_roll_its_own_table_back(table):
    first, second = add_empty_snapshot(table), add_empty_snapshot(table)
    metadata = table.commit(set_ref("main", first))
    assert ids(metadata, "snapshot-log", "snapshot-id") == [first, second, first]


def statistics_updates(table, snapshot_id):
    common = dashed(
        snapshot_id=snapshot_id, statistics_path=existing_file(table), file_size_in_bytes=4
    )
    blob = dashed(type="theta", snapshot_id=snapshot_id, sequence_number=1, fields=[1])
    of_table = common | dashed(file_footer_size_in_bytes=4, blob_metadata=[blob])
    return [
        update("set-statistics", statistics=of_table),
        update("set-partition-statistics", partition_statistics=common),
    ]


def test_statistics_are_set_replaced_and_removed(table):
    snapshot_id = add_empty_snapshot(table)
    for _ in range(2):
        of_table, of_partitions = statistics_updates(table, snapshot_id)
        metadata = table.commit(of_table, of_partitions)
        assert metadata["statistics"] == [of_table["statistics"]]
        assert metadata["partition-statistics"] == [of_partitions["partition-statistics"]]
    metadata = table.commit(update("remove-statistics", snapshot_id=snapshot_id))
    assert not metadata.get("statistics")
    assert metadata["partition-statistics"]
    metadata = table.commit(update("remove-partition-statistics", snapshot_id=snapshot_id))
    assert not metadata.get("partition-statistics")


def test_removed_snapshot_takes_its_refs_statistics_and_log_entry_along(table):
    first, second = add_empty_snapshot(table), add_empty_snapshot(table)
    table.commit(set_ref("old", first, "tag"), *statistics_updates(table, first))
    metadata = table.commit(update("remove-snapshots", snapshot_ids=[first]))
    for listing in ("snapshots", "snapshot-log"):
        assert ids(metadata, listing, "snapshot-id") == [second]
    assert list(metadata["refs"]) == ["main"]
    assert not metadata.get("statistics")
    assert not metadata.get("partition-statistics")


def test_location_is_changed(lake, namespace, table):
    location = str(lake.lake / namespace / "elsewhere")
    assert table.commit(update("set-location", location=location))["location"] == location
    assert table.load()["metadata-location"].startswith(f"{location}/")


def test_row_ids_are_handed_out_once(v3_table):
    def lineage(first):
        return adding(v3_table.metadata(), first_row_id=first, added_rows=10)

    assert v3_table.commit(*lineage(0))["next-row-id"] == 10
    assert v3_table.try_commit(*lineage(5)).status in (400, 409)
    v3_table.assert_refuses(400, *adding(v3_table.metadata()))
    assert v3_table.commit(*lineage(10))["next-row-id"] == 20


def test_encryption_keys_are_added_and_removed(v3_table):
    key = dashed(key_id="k", encrypted_key_metadata="AAEC", encrypted_by_id="master")
    metadata = v3_table.commit(update("add-encryption-key", encryption_key=key))
    assert metadata["encryption-keys"] == [key]
    assert not v3_table.commit(update("remove-encryption-key", key_id="k")).get("encryption-keys")


def with_field(listing, **members):
    return listing | {"fields": [listing["fields"][0] | dashed(**members)]}


IMPOSSIBLE = {
    "unknown_action": update("make-coffee"),
    "action_for_views": update("set-current-view-version", view_version_id=1),
    "missing_schema": update("set-current-schema", schema_id=7),
    "no_schema_added": update("set-current-schema", schema_id=-1),
    "missing_spec": update("set-default-spec", spec_id=7),
    "no_spec_added": update("set-default-spec", spec_id=-1),
    "missing_order": update("set-default-sort-order", sort_order_id=7),
    "no_order_added": update("set-default-sort-order", sort_order_id=-1),
    "missing_snapshot": set_ref("main", 7),
    "repeated_field_id": update("add-schema", schema=schema(*FIELDS, field(1, "again", "int"))),
    "repeated_name": update("add-schema", schema=schema(*FIELDS, field(3, "id", "int"))),
    "unknown_type": update("add-schema", schema=schema(field(3, "x", "colour"))),
    "type_of_v3": update("add-schema", schema=schema(*FIELDS, field(3, "x", "timestamp_ns"))),
    "spec_of_missing_field": update("add-spec", spec=with_field(SPEC, source_id=7)),
    "transform_of_other_type": update("add-spec", spec=with_field(SPEC, transform="day")),
    "order_of_missing_field": update(
        "add-sort-order", sort_order=with_field(SORT_ORDER, source_id=7)
    ),
}


@pytest.mark.parametrize("case", IMPOSSIBLE)
def test_impossible_update_fails_the_whole_commit(case, table):
    assert table.assert_refuses(400, set_properties(a="b"), IMPOSSIBLE[case])


@pytest.mark.parametrize(
    ("kind", "member", "actual"),
    [
        ("assert-table-uuid", "uuid", "table-uuid"),
        ("assert-last-assigned-field-id", "last-assigned-field-id", "last-column-id"),
        ("assert-current-schema-id", "current-schema-id", "current-schema-id"),
        ("assert-last-assigned-partition-id", "last-assigned-partition-id", "last-partition-id"),
        ("assert-default-spec-id", "default-spec-id", "default-spec-id"),
        ("assert-default-sort-order-id", "default-sort-order-id", "default-sort-order-id"),
    ],
)
def test_requirement_passes_only_with_the_tables_value(kind, member, actual, table):
    right, change = table.metadata()[actual], set_properties(a="b")
    wrong = OTHER_UUID if member == "uuid" else right + 1
    met, unmet = ({"type": kind, member: value} for value in (right, wrong))
    table.assert_refuses(409, change, requirements=[met, unmet])
    table.assert_refuses(400, change, requirements=[{"type": kind}])
    assert table.commit(change, requirements=[met])["properties"]["a"] == "b"


def test_ref_must_be_where_the_requirement_says_to_the_last_bit(table):
    def at(ref, snapshot_id):
        return [requirement("assert-ref-snapshot-id", ref=ref, snapshot_id=snapshot_id)]

    current, change = add_empty_snapshot(table), set_properties(a="b")
    for unmet in (at("main", None), at("main", current - 1), at("absent", current)):
        table.assert_refuses(409, change, requirements=unmet)
    met = at("main", current) + at("absent", None)
    assert table.commit(change, requirements=met)["properties"]["a"] == "b"


@pytest.mark.parametrize("kind", ["assert-sunshine", "assert-view-uuid"])
def test_unknown_requirement_is_refused(kind, table):
    unknown = requirement(kind, uuid=table.metadata()["table-uuid"])
    assert kind in table.assert_refuses(400, set_properties(a="b"), requirements=[unknown])

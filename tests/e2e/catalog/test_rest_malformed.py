"""Whatever a client gets wrong, the answer is a definite failure, never a 5xx."""

import itertools
import json

import pytest
from rest_requests import (
    FIELDS,
    NAMESPACES,
    SORT_ORDER,
    SPEC,
    changes,
    dashed,
    field,
    new_table,
    new_view,
    requirement,
    schema,
    set_properties,
    set_ref,
    table_body,
    update,
    view_version,
)
from rest_routes import ROUTES, prepare
from snapshot_files import new_snapshot

from rest_client import namespace_path

WITH_BODY = [each for each in ROUTES if each.startswith("POST") and "unregister" not in each]
NOT_OBJECTS = [b"", b"{", b"[]", b"null", b"7", b'"text"', b"{} {}", b"\xff\xfe", b'{"a":"\xff"}']
MISSING = object()
FEW_VALUES = [MISSING, None, [7]]
MORE_VALUES = [True, -7, 2**31, 2**64, 1.5, "", "text", [], [None], {}, {"type": {}}]
VALUES = [
    pytest.param(FEW_VALUES, id="few"),
    pytest.param(MORE_VALUES, id="more", marks=pytest.mark.long),
]


def damaged(value, replacement):
    """Each copy of `value` that has one part, at any depth, replaced or left out."""
    if isinstance(value, dict):
        for key, member in value.items():
            rest = {other: each for other, each in value.items() if other != key}
            yield rest if replacement is MISSING else rest | {key: replacement}
            yield from (rest | {key: each} for each in damaged(member, replacement))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            inner = [] if replacement is MISSING else [replacement]
            yield [*value[:at], *inner, *value[at + 1 :]]
            yield from (
                [*value[:at], each, *value[at + 1 :]] for each in damaged(item, replacement)
            )


def all_damaged(body, replacements):
    return [each for replacement in replacements for each in damaged(body, replacement)]


def assert_definite(reply, body):
    assert reply.status < 500, (json.dumps(body), reply.content)
    if reply.status >= 400:
        reply.expect_error(reply.status)


@pytest.mark.parametrize("route", WITH_BODY)
def test_body_that_is_no_object_is_a_bad_request(route, writer, name):
    method, path, _ = prepare(writer, route, [name])
    for body in NOT_OBJECTS:
        assert writer.request(method, path, body).status == 400, body


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("route", WITH_BODY)
def test_damaged_request(route, values, writer, name):
    method, path, body = prepare(writer, route, [name])
    for number, each in enumerate(all_damaged(body, values)):
        if each.get("name") == "new":
            each["name"] = f"new{number}"
        assert_definite(writer.request(method, path, each), each)


@pytest.mark.parametrize("values", VALUES)
def test_damaged_definition_of_a_table(values, writer, namespace):
    entries = dashed(type="map", key_id=5, key="string", value_id=6, value="decimal(9, 2)")
    items = dashed(type="list", element_id=4, element=entries | dashed(value_required=False))
    nested = field(3, "nested", items | dashed(element_required=True))
    body = table_body(
        schema=schema(field(1, "id", "long", True), FIELDS[1], nested)
        | dashed(identifier_field_ids=[1]),
        partition_spec=SPEC,
        write_order=SORT_ORDER,
        properties={"format-version": "2"},
        stage_create=True,
    )
    path = f"{namespace_path(namespace)}/tables"
    writer.post(path, body).expect()
    for number, each in enumerate(all_damaged(body, values)):
        assert_definite(writer.post(path, each | {"name": f"t{number}"}), each)


@pytest.mark.parametrize("values", VALUES)
def test_damaged_commit_leaves_a_table_that_pyiceberg_loads(values, writer, catalog, namespace):
    def commit_to(table):
        snapshot = new_snapshot(table.metadata(), snapshot_id=5)
        return changes(
            update("add-schema", schema=schema(FIELDS[0], field(2, "renamed", "string"))),
            update("set-current-schema", schema_id=-1),
            update("add-spec", spec=SPEC),
            update("set-default-spec", spec_id=-1),
            update("add-sort-order", sort_order=SORT_ORDER),
            update("add-snapshot", snapshot=snapshot),
            set_ref("main", 5, min_snapshots_to_keep=1),
            update("remove-snapshots", snapshot_ids=[6]),
            set_properties(a="b"),
            requirements=[requirement("assert-ref-snapshot-id", ref="main", snapshot_id=None)],
        )

    def fresh(name):
        table = new_table(writer, namespace, name)
        body = commit_to(table)
        return name, table, body, all_damaged(body, values)

    _, table, body, bodies = fresh("whole")
    writer.post(table.path, body).expect()
    name, table, _, bodies = fresh("first")
    for number in range(len(bodies)):
        reply = writer.post(table.path, bodies[number])
        assert_definite(reply, bodies[number])
        if reply.status == 200:
            assert catalog.load_table((namespace, name)).schema() is not None
            name, table, _, bodies = fresh(f"t{number}")


@pytest.mark.parametrize("values", VALUES)
def test_damaged_commit_to_a_view(values, writer, namespace):
    view = new_view(writer, namespace)
    body = changes(
        update("add-view-version", view_version=view_version("SELECT 2", 2)),
        update("set-current-view-version", view_version_id=-1),
        requirements=[requirement("assert-view-uuid", uuid=view.metadata()["view-uuid"])],
    )
    for each in all_damaged(body, values):
        assert_definite(writer.post(view.path, each), each)
    assert view.metadata()["versions"]


def test_member_of_the_wrong_type_is_a_bad_request(writer, namespace):
    table = new_table(writer, namespace)
    for path, body in [
        (NAMESPACES, {}),
        (NAMESPACES, {"namespace": "flat"}),
        (NAMESPACES, {"namespace": ["typed"], "properties": {"a": 1}}),
        (f"{namespace_path(namespace)}/tables", {"name": "no_schema"}),
        (
            f"{namespace_path(namespace)}/tables",
            table_body("x", properties={"format-version": "x"}),
        ),
        (table.path, {"requirements": [], "updates": {}}),
        (table.path, changes({"updates": {"a": "b"}})),
        (table.path, changes(set_properties(a=1))),
        (table.path, changes(update("set-current-schema", schema_id="0"))),
        (table.path, changes(update("set-current-schema", schema_id=2**32))),
        (table.path, changes(update("remove-snapshots", snapshot_ids=[2**64]))),
    ]:
        assert writer.post(path, body).status == 400, body


def test_broken_escape_in_a_path_or_a_query(writer, namespace):
    escapes = ["%", "%F", "%ZZ", "%FF", "%00", "%1F", "%C3%28", "%u0041"]
    places = [f"{NAMESPACES}/", f"{NAMESPACES}?parent=", f"{namespace_path(namespace)}/tables/"]
    for place, escape in itertools.product(places, escapes):
        for reply in (writer.get(place + escape), writer.delete(place + escape)):
            assert reply.json["error"]["code"] in (400, 404, 405), place + escape
    for token in escapes:
        assert_definite(writer.get(f"{NAMESPACES}?pageToken={token}"), token)

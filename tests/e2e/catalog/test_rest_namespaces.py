"""Namespaces: nesting, names and properties."""

import pytest
from rest_requests import (
    NAMESPACES,
    ODD_NAMES,
    create_namespace,
    create_table,
    create_view,
    new_table,
)

from rest_client import encode_namespace, namespace_path


def children(client, parent):
    return client.get(f"{NAMESPACES}?parent={encode_namespace(parent)}").expect()["namespaces"]


def test_namespace_is_created_listed_loaded_and_dropped(writer, name):
    created = create_namespace(writer, name, owner="ann").expect()
    assert (created["namespace"], created["properties"]["owner"]) == ([name], "ann")
    assert writer.get(namespace_path(name)).expect() == created
    assert [name] in writer.get(NAMESPACES).expect()["namespaces"]
    writer.head(namespace_path(name)).expect(204)

    writer.delete(namespace_path(name)).expect(204)
    writer.head(namespace_path(name)).expect(404)
    assert [name] not in writer.get(NAMESPACES).expect()["namespaces"]
    assert "owner" not in create_namespace(writer, name).expect()["properties"]


def test_missing_namespace_is_not_found(writer, name):
    path = namespace_path(name)
    for reply in [
        writer.get(path),
        writer.delete(path),
        writer.get(f"{path}/tables"),
        writer.get(f"{path}/views"),
        writer.get(f"{NAMESPACES}?parent={name}"),
        writer.post(f"{path}/properties", {"updates": {"a": "b"}}),
        create_table(writer, name),
        create_view(writer, name),
    ]:
        assert name in reply.expect_error(404, "NoSuchNamespaceException")


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_name_is_taken_in_any_case(spell, writer, namespace):
    create_namespace(writer, spell(namespace)).expect_error(409, "AlreadyExistsException")


def test_listing_has_only_the_next_level(writer, namespace):
    for below in (["a"], ["b"], ["a", "deep"]):
        create_namespace(writer, [namespace, *below]).expect()
    create_namespace(writer, f"{namespace}x").expect()
    assert children(writer, namespace) == [[namespace, "a"], [namespace, "b"]]
    assert children(writer, [namespace, "a"]) == [[namespace, "a", "deep"]]
    assert children(writer, [namespace, "b"]) == []
    assert {len(each) for each in writer.get(NAMESPACES).expect()["namespaces"]} == {1}


@pytest.mark.parametrize(
    "fill",
    [create_table, create_view, lambda client, parent: create_namespace(client, [parent, "a"])],
    ids=["table", "view", "namespace"],
)
def test_namespace_that_holds_something_is_not_dropped(fill, writer, namespace):
    fill(writer, namespace).expect()
    writer.delete(namespace_path(namespace)).expect_error(409, "NamespaceNotEmptyException")
    writer.head(namespace_path(namespace)).expect(204)


@pytest.mark.parametrize("odd", ODD_NAMES)
def test_odd_name_comes_back_as_it_was_given(odd, lake, writer, namespace):
    for each in ([odd], [namespace, odd]):
        create_namespace(writer, each).expect()
        assert writer.get(namespace_path(each)).expect()["namespace"] == each
        location = new_table(writer, each).metadata()["location"]
        assert location.startswith(f"{lake.lake}/")
        assert ".." not in location.split("/")
    assert children(writer, namespace) == [[namespace, odd]]


def test_plus_in_a_path_is_a_space_as_java_sends_it(writer, name):
    for each in (f"{name} x", f"{name}+x"):
        create_namespace(writer, each).expect()
    assert writer.get(f"{NAMESPACES}/{name}+x").expect()["namespace"] == [f"{name} x"]
    assert writer.get(f"{NAMESPACES}/{name}%2Bx").expect()["namespace"] == [f"{name}+x"]


def test_dot_in_a_name_is_not_a_level(writer, namespace):
    create_namespace(writer, [namespace, "a"]).expect()
    writer.head(namespace_path(f"{namespace}.a")).expect(404)


def test_properties_are_set_and_removed_in_one_step(writer, name):
    create_namespace(writer, name, kept="1", changed="1", removed="1").expect()
    body = {"updates": {"changed": "2", "new": ""}, "removals": ["removed", "absent"]}
    result = writer.post(f"{namespace_path(name)}/properties", body).expect()
    assert sorted(result["updated"]) == ["changed", "new"]
    assert (result["removed"], result["missing"]) == (["removed"], ["absent"])
    properties = writer.get(namespace_path(name)).expect()["properties"]
    assert properties == {"kept": "1", "changed": "2", "new": ""}


def test_property_cannot_be_both_set_and_removed(writer, namespace):
    body = {"updates": {"a": "1"}, "removals": ["a"]}
    writer.post(f"{namespace_path(namespace)}/properties", body).expect_error(422)
    assert "a" not in writer.get(namespace_path(namespace)).expect()["properties"]


@pytest.mark.parametrize(
    "bad",
    [[], [""], ["x" * 256], ["é" * 128], ["a\nb"], ["a\0b"], ["a\x1fb"], ["level"] * 17],
    ids=["none", "empty", "long", "long_in_bytes", "newline", "nul", "separator", "deep"],
)
def test_name_past_the_limits_is_refused(bad, writer):
    assert create_namespace(writer, bad).expect_error(400)


def test_longest_and_deepest_namespace_holds_a_table(writer, name):
    deepest = [name.ljust(255, "x"), *["x" * 255] * 15]
    for depth in range(1, 17):
        create_namespace(writer, deepest[:depth]).expect()
    assert new_table(writer, deepest, "t" * 255).metadata()["schemas"]


def test_pyiceberg_manages_namespaces(catalog, name):
    catalog.create_namespace(name, {"a": "1"})
    catalog.create_namespace((name, "below"))
    assert catalog.list_namespaces(name) == [(name, "below")]
    catalog.update_namespace_properties(name, {"a"}, {"b": "2"})
    assert catalog.load_namespace_properties(name) == {"b": "2"}
    catalog.drop_namespace((name, "below"))
    assert not catalog.namespace_exists((name, "below"))

"""Commits to several tables, and by several clients at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from rest_requests import (
    OTHER_UUID,
    commit_transaction,
    create_table,
    creation_updates,
    list_names,
    new_table,
    requirement,
    set_properties,
    table_change,
    update,
)
from snapshot_files import adding

CHANGE = set_properties(a="b")
CLIENTS = 6


@pytest.fixture
def tables(writer, namespace):
    return [new_table(writer, namespace, name) for name in "ab"]


def at_once(work):
    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(work, range(CLIENTS)))


def test_transaction_changes_and_creates_tables(writer, namespace, tables):
    staged = create_table(writer, namespace, "c", stage_create=True).expect()["metadata"]
    creation = table_change(
        namespace, "c", *creation_updates(staged), requirements=[requirement("assert-create")]
    )
    changed = [table_change(namespace, name, CHANGE) for name in "ab"]
    commit_transaction(writer, *changed, creation).expect(204)
    assert [table.metadata()["properties"]["a"] for table in tables] == ["b", "b"]
    assert list_names(writer, namespace) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("status", "table", "last", "requirements"),
    [
        (409, "b", CHANGE, [requirement("assert-table-uuid", uuid=OTHER_UUID)]),
        (400, "b", update("set-current-schema", schema_id=7), []),
        (403, "b", update("set-location", location="/nowhere"), []),
        (404, "absent", CHANGE, []),
    ],
)
def test_one_failing_table_stops_all(status, table, last, requirements, writer, namespace, tables):
    before = [each.load() for each in tables]
    failing = table_change(namespace, table, last, requirements=requirements)
    commit_transaction(writer, table_change(namespace, "a", CHANGE), failing).expect_error(status)
    assert [each.load() for each in tables] == before


def test_table_named_twice_gets_both_changes_or_neither(writer, namespace, tables):
    twice = [table_change(namespace, "a", set_properties(**{key: "set"})) for key in "xy"]
    status = commit_transaction(writer, *twice).status
    kept = set(tables[0].metadata().get("properties", {})) & {"x", "y"}
    assert (status, kept) in [(204, {"x", "y"}), (400, set())]


def test_transaction_has_at_most_a_hundred_tables(writer, namespace):
    many = [table_change(namespace, f"t{number}", CHANGE) for number in range(101)]
    assert "100" in commit_transaction(writer, *many).expect_error(400)


def test_commits_with_no_requirement_all_land(tables):
    def work(client):
        for count in range(5):
            tables[0].try_commit(set_properties(**{f"key-{client}-{count}": ""})).expect()

    at_once(work)
    assert sum(key.startswith("key-") for key in tables[0].metadata()["properties"]) == CLIENTS * 5


def test_racing_snapshots_form_one_line(tables):
    table = tables[0]

    def append(_):
        while True:
            metadata = table.metadata()
            parent = metadata.get("refs", {}).get("main", {}).get("snapshot-id")
            unmoved = requirement("assert-ref-snapshot-id", ref="main", snapshot_id=parent)
            reply = table.try_commit(*adding(metadata), requirements=[unmoved])
            if reply.status != 409:
                return reply.expect()["metadata"]["current-snapshot-id"]

    acknowledged = at_once(append)
    snapshots = table.metadata()["snapshots"]
    line = [snapshot["snapshot-id"] for snapshot in snapshots]
    assert sorted(line) == sorted(acknowledged)
    assert [snapshot.get("parent-snapshot-id") for snapshot in snapshots] == [None, *line[:-1]]


def test_transactions_in_opposite_orders_land_in_one_order(writer, namespace, tables):
    def work(client):
        change = set_properties(last=str(client), **{f"key-{client}": ""})
        both = [table_change(namespace, name, change) for name in ("ab", "ba")[client % 2]]
        commit_transaction(writer, *both).expect(204)

    at_once(work)
    first, second = (table.metadata()["properties"] for table in tables)
    assert first == second
    assert sum(key.startswith("key-") for key in first) == CLIENTS


def test_one_of_the_clients_that_create_a_table_wins(writer, namespace):
    statuses = at_once(lambda _: create_table(writer, namespace).status)
    assert sorted(statuses) == [200] + [409] * (CLIENTS - 1)

"""`tarn erase --subject` on rows that named the person only in an earlier version."""

import pytest
from synced_table import long

from erased_person import MARK, erase, erase_subject, traces

ORDERS = "shop_public.orders"


def sync_orders(source, project, mode, key="PRIMARY KEY"):
    source.run(
        "CREATE TABLE customers (id int PRIMARY KEY); INSERT INTO customers VALUES (7), (42), (43)",
        f"CREATE TABLE orders (id int {key}, who int REFERENCES customers ON DELETE SET NULL,"
        " address text)",
        "ALTER TABLE orders REPLICA IDENTITY FULL",
        f"INSERT INTO orders VALUES (1, 7, 'a'), (2, NULL, 'guest'), (3, 42, '{MARK}')",
    )
    project.configure(mode=mode)
    project.configure_subject("customer", {ORDERS: "who"})
    project.sync()


def sync_each(source, project, *statements):
    for statement in statements:
        source.run(statement)
        project.sync()


def addresses(project):
    return sorted(row["address"] for row in project.read_all_rows(ORDERS))


@pytest.mark.parametrize("mode", ["soft_delete", long("history"), long("live")])
def test_row_whose_person_was_set_to_null_is_erased(mode, source, project):
    sync_orders(source, project, mode)
    sync_each(source, project, "DELETE FROM customers WHERE id = 42")
    assert erase_subject(project, 42, "--dry-run")[ORDERS]["keys_remembered"] == 1
    assert erase_subject(project, 42)[ORDERS]["rows_erased"] == (2 if mode == "history" else 1)
    assert (addresses(project), traces(project, MARK)) == (["a", "guest"], [])
    project.run("resync", "shop")
    assert traces(project, MARK) == []

    result = project.run("verify")
    assert "rows: 4, kept out by erasures: 1" in result.stderr


@pytest.mark.long
@pytest.mark.parametrize("mode", ["history", "soft_delete"])
def test_version_with_no_person_belongs_to_the_last_person_before_it(mode, source, project):
    sync_orders(source, project, mode)
    sync_each(
        source,
        project,
        "UPDATE orders SET who = NULL WHERE id = 3; UPDATE orders SET who = 42 WHERE id = 1",
        "UPDATE orders SET who = 43, address = 'resold' WHERE id IN (1, 3)",
        "UPDATE orders SET who = NULL WHERE id = 1",
    )
    result = project.run("erase", "--subject", "customer", "42")
    assert "have passed from these people to someone else: 2" in result.stderr
    assert '{"id": 3}' in result.stderr
    sync_each(source, project, "UPDATE orders SET address = 'moved' WHERE id = 3")
    assert traces(project, MARK) == []
    past = ["a", "resold", "resold"] if mode == "history" else []
    assert addresses(project) == sorted(["guest", "moved", "resold", *past])
    assert project.json("verify") == []


@pytest.mark.long
def test_row_with_no_key_is_left_to_the_user(source, project):
    sync_orders(source, project, "soft_delete", key="")
    sync_each(source, project, "DELETE FROM customers WHERE id = 42")
    for _ in range(2):
        assert "it has no key" in erase_subject(project, 42, status=1)[ORDERS]["remains"]
    assert project.status()[f"erasure:{ORDERS}"]["state"] == "incomplete"
    erase(project, "id = 3", table=ORDERS)
    assert erase_subject(project, 42)[ORDERS]["complete"]
    assert (addresses(project), traces(project, MARK)) == (["a", "guest"], [])


@pytest.mark.long
def test_rows_with_no_person_get_a_warning_once_their_past_has_expired(source, project):
    warning = "no longer has all their earlier versions"
    sync_orders(source, project, "soft_delete")
    assert warning not in project.run("erase", "--subject", "customer", "7").stderr
    assert warning in project.run("erase", "--subject", "customer", "42").stderr


def test_audit_says_done_only_of_a_complete_erasure(make_project):
    project = make_project()
    project.configure_subject("customer", {"main.people": "id"})
    project.run("sql", "CREATE TABLE people AS FROM range(3) r(id); CREATE TABLE c AS FROM people")
    erase_subject(project, 1, status=1)
    erase(project, "id = 2", table="main.people", status=1)
    project.run("sql", "DROP TABLE c")
    erase(project, None, table="main.people")
    erase_subject(project, 1)
    entries = [entry for entry in project.json("audit") if "eras" in entry["action"]]
    assert [(entry["action"], entry["status"]) for entry in entries] == [
        ("erase", "incomplete"),
        ("erase", "incomplete"),
        ("finish erasure", "done"),
        ("erase", "done"),
    ]


@pytest.mark.long
def test_verify_leaves_out_the_people_that_a_first_copy_left_out(source, project):
    sync_orders(source, project, "soft_delete")
    erase_subject(project, 42)
    # This discards the table's own record of its column. `subjects` still keeps the person out.
    project.run("erase", ORDERS, "--forget")
    assert project.json("verify") == []

"""`tarn audit`."""

import datetime as dt
from dataclasses import replace

import pytest
from rest_requests import (
    NAMESPACES,
    OTHER_UUID,
    commit_transaction,
    create_namespace,
    new_table,
    requirement,
    set_properties,
    table_change,
)
from rest_routes import READING, WRITING, prepare

from rest_client import create_credential


def entries(lake, **wanted):
    everything = lake.json("audit", "--limit", "100000")
    return [entry for entry in everything if wanted.items() <= entry.items()]


def test_every_write_is_recorded_and_no_read(lake, anonymous, writer, name):
    client = replace(anonymous.log_in(create_credential(lake, name, "writer")), address="127.0.0.2")
    for number, route in enumerate(READING + WRITING):
        assert client.request(*prepare(writer, route, [f"{name}_{number}_"])).status in (200, 204)

    recorded = entries(lake, who=name)
    assert len(recorded) == len(WRITING)
    for number, entry in enumerate(recorded, len(READING)):
        assert list(entry) == ["time", "who", "address", "action", "target", "status", "detail"]
        assert (entry["address"], entry["status"]) == ("127.0.0.2", "done")
        assert f"{name}_{number}_" in entry["target"]
        assert entry["action"]
    times = [dt.datetime.fromisoformat(entry["time"]) for entry in recorded]
    assert times == sorted(times)


def test_transaction_names_each_table_and_a_failed_one_has_done_nothing(lake, writer, namespace):
    client = replace(writer, address="127.0.0.3")
    for each in ("first", "second"):
        new_table(writer, namespace, each)
    both = [table_change(namespace, each, set_properties(a="b")) for each in ("first", "second")]
    unmet = {"requirements": [requirement("assert-table-uuid", uuid=OTHER_UUID)]}
    commit_transaction(client, both[0], both[1] | unmet).expect(409)
    failed = entries(lake, address=client.address)
    assert {(entry["who"], entry["status"]) for entry in failed} == {("engine", "failed")}
    assert all(entry["detail"] for entry in failed)

    commit_transaction(client, *both).expect(204)
    done = str(entries(lake, address=client.address, status="done"))
    assert f"{namespace}.first" in done
    assert f"{namespace}.second" in done


def test_refusals_are_recorded(lake, anonymous, name):
    credential = create_credential(lake, name, "reader")
    stranger = replace(anonymous, address="127.0.0.4")
    stranger.get(NAMESPACES).expect(401)
    stranger.try_log_in(replace(credential, client_secret="wrong")).expect(401)
    create_namespace(stranger.log_in(credential), name).expect(403)
    recorded = entries(lake, address=stranger.address)
    assert [entry["status"] for entry in recorded] == ["refused"] * 3
    assert recorded[-1]["who"] == name


def test_flood_of_refusals_is_cut_short_for_its_address_only(lake, anonymous):
    for _ in range(250):
        replace(anonymous, address="127.0.0.5").get(NAMESPACES).expect(401)
    replace(anonymous, address="127.0.0.6").get(NAMESPACES).expect(401)
    # The requests may fall into two minutes.
    assert 100 <= len(entries(lake, address="127.0.0.5")) <= 200
    assert len(entries(lake, address="127.0.0.6")) == 1
    assert len(lake.json("audit")) == 100


def test_changes_of_credentials_are_recorded_and_the_limit_keeps_the_newest(lake, name):
    create_credential(lake, name, "reader")
    lake.run("credentials", "rotate", name)
    lake.run("credentials", "revoke", name)
    recorded = lake.json("audit", "--limit", "3")
    assert {(entry["target"], entry["status"]) for entry in recorded} == {(name, "done")}
    for entry, verb in zip(recorded, ["create", "rotate", "revoke"], strict=True):
        assert verb in entry["action"]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_odd_bytes_of_a_refused_request_do_not_reach_the_terminal(form, lake, anonymous):
    anonymous.get(f"{NAMESPACES}/%1B%5B2J%FF%0Aforged").expect(401)
    output = lake.run("audit", "--limit", "1", "--format", form).stdout
    assert "refused" in output
    assert "\x1b" not in output
    assert "\nforged" not in output

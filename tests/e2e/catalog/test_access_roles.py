"""Who may use each route. test_rest_config.py shows that these are all the routes."""

from dataclasses import replace

import pytest
from rest_requests import (
    NAMESPACES,
    RENAME_TABLE,
    RENAME_VIEW,
    commit_transaction,
    create_namespace,
    list_names,
    new_table,
    new_view,
    renaming,
    set_properties,
    table_change,
)
from rest_routes import READING, ROUTES, WRITING, prepare, request_for

from rest_client import create_credential, namespace_path

IN_A_NAMESPACE = [route for route in ROUTES if route != "GET /v1/{prefix}/namespaces"]


@pytest.fixture(scope="module")
def reader(lake, anonymous):
    return anonymous.log_in(create_credential(lake, "reader", "reader"))


@pytest.fixture(scope="module")
def admin(lake, anonymous):
    return anonymous.log_in(create_credential(lake, "admin", "admin"))


@pytest.fixture(scope="module")
def limited(lake, anonymous, writer):
    """A writer in `team` and `second`."""
    for each in ("team", "second", "team2", "other", ["other", "team"]):
        create_namespace(writer, each).expect()
    flags = ["--namespace", "team", "--namespace", "second"]
    return anonymous.log_in(create_credential(lake, "limited", "writer", *flags))


def succeeds(client, request):
    return client.request(*request).status in (200, 204)


@pytest.mark.parametrize("route", ROUTES)
def test_route_needs_a_log_in(route, anonymous, writer, name):
    request = prepare(writer, route, [name])
    for headers in [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": "Bearer unknown"},
        {"Authorization": f"Bearer {writer.token[:-1]}"},
        {"Authorization": f"Basic {writer.token}"},
    ]:
        assert anonymous.request(*request, headers).status == 401, headers
    assert succeeds(writer, request)


@pytest.mark.parametrize("path", ["/v1/config", "/v1/unknown", "/v1/pond/namespaces"])
def test_other_paths_need_a_log_in_too(path, anonymous):
    reply = anonymous.get(path)
    reply.expect_error(401, "NotAuthorizedException")
    assert reply.headers["WWW-Authenticate"].startswith("Bearer")


def test_client_secret_is_not_a_token(anonymous, writer_credential):
    assert replace(anonymous, token=writer_credential.client_secret).get(NAMESPACES).status == 401


@pytest.mark.parametrize("route", READING)
def test_every_role_reads(route, reader, writer, admin, name):
    request = prepare(writer, route, [name])
    assert all(succeeds(client, request) for client in (reader, writer, admin))


@pytest.mark.parametrize("route", WRITING)
def test_reader_is_refused_a_write_and_an_admin_is_not(route, reader, writer, admin, name):
    reader.request(*request_for(route, [name])).expect_error(403, "ForbiddenException")
    request = prepare(writer, route, [name])
    reader.request(*request).expect_error(403, "ForbiddenException")
    assert succeeds(admin, request)


def test_refused_reader_changes_nothing(reader, writer, namespace):
    table, view = new_table(writer, namespace), new_view(writer, namespace)
    before = table.load(), view.load(), writer.get(namespace_path(namespace)).expect()
    for route in WRITING:
        reader.request(*request_for(route, [namespace])).expect(403)
    reader.delete(f"{table.path}?purgeRequested=true").expect(403)
    assert (table.load(), view.load(), writer.get(namespace_path(namespace)).expect()) == before
    assert list_names(writer, namespace) + list_names(writer, namespace, "views") == ["t", "v"]


@pytest.mark.parametrize("route", IN_A_NAMESPACE)
def test_limit_holds_whether_or_not_the_thing_exists(route, limited, writer, name):
    for absent in (["team2", name], ["TEAM", name], ["other", "team", name], [f"team.{name}"]):
        assert limited.request(*request_for(route, absent)).status == 403, absent
    assert limited.request(*prepare(writer, route, ["other", name])).status == 403
    assert succeeds(limited, prepare(writer, route, ["team", name]))


def test_listing_leaves_out_other_namespaces(limited):
    assert limited.get(NAMESPACES).expect()["namespaces"] == [["second"], ["team"]]
    page = limited.get(f"{NAMESPACES}?pageToken=&pageSize=1").expect()
    assert page["namespaces"] == [["second"]]
    for parent in ("other", "absent"):
        limited.get(f"{NAMESPACES}?parent={parent}").expect_error(403)


@pytest.mark.parametrize(("path", "new"), [(RENAME_TABLE, new_table), (RENAME_VIEW, new_view)])
def test_rename_needs_both_namespaces(path, new, limited, writer, name):
    new(writer, "team", name)
    new(writer, "other", name)
    for old_place, new_place in [("team", "other"), ("other", "team")]:
        limited.post(path, renaming((old_place, name), (new_place, "moved"))).expect_error(403)
    assert limited.post(path, renaming(("team", name), ("second", name))).status == 204


def test_transaction_needs_all_its_namespaces(limited, writer, name):
    places = ["team", "other"]
    tables = [new_table(writer, place, name) for place in places]
    before = [table.load() for table in tables]
    both = [table_change(place, name, set_properties(a="b")) for place in places]
    commit_transaction(limited, *both).expect_error(403)
    # The path says which table it is, whatever the body says.
    assert limited.post(tables[0].path, both[1] | {"updates": []}).status in (200, 400, 403)
    limited.post(tables[1].path, both[0]).expect_error(403)
    assert [table.load() for table in tables] == before


def test_limited_reader_reads_only_its_namespace(lake, anonymous, writer, namespace):
    client = anonymous.log_in(
        create_credential(lake, namespace, "reader", "--namespace", namespace)
    )
    table = new_table(writer, namespace)
    client.get(table.path).expect()
    client.delete(table.path).expect_error(403)
    assert client.get(NAMESPACES).expect()["namespaces"] == [[namespace]]

"""What the catalog says of itself."""

import pytest
from rest_requests import NAMESPACES, new_table
from rest_routes import ROUTES


@pytest.mark.parametrize("query", ["", "?warehouse=lake"])
def test_config_gives_the_prefix(query, writer):
    config = writer.get(f"/v1/config{query}").expect()
    assert (config["defaults"] | config["overrides"])["prefix"] == "lake"


def test_config_lists_exactly_the_routes_that_the_access_tests_try(writer):
    assert sorted(writer.get("/v1/config").expect()["endpoints"]) == sorted(ROUTES)


def test_other_warehouse_is_not_found_and_the_right_one_is_named(writer):
    assert "lake" in writer.get("/v1/config?warehouse=pond").expect_error(404)
    writer.get("/v1/pond/namespaces").expect_error(404)


@pytest.mark.parametrize("route", ["plan", "tasks", "sign"])
def test_route_that_is_not_offered_is_an_error(route, writer, namespace):
    table = new_table(writer, namespace)
    assert writer.post(f"{table.path}/{route}", {}).json["error"]["code"] in (404, 406)


def test_wrong_method_is_an_error(writer):
    assert writer.request("PUT", NAMESPACES, {}).json["error"]["code"] in (404, 405)


def test_replies_are_marked_as_json(writer):
    for path in (NAMESPACES, f"{NAMESPACES}/absent"):
        assert writer.get(path).headers.get_content_type() == "application/json"

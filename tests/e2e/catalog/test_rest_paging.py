"""Listings in pages."""

from urllib.parse import urlencode

import pytest
from rest_requests import NAMESPACES, create_namespace, create_table, create_view

from rest_client import namespace_path, table_path

NAMES = ["a", "a b", "a&b=c", "b+", "Z", "湖"]


class Listing:
    def __init__(self, client, namespace, kind):
        self.client, self.namespace, self.kind = client, namespace, kind
        for name in NAMES:
            if kind == "namespaces":
                create_namespace(client, [namespace, name]).expect()
            else:
                (create_table if kind == "tables" else create_view)(
                    client, namespace, name
                ).expect()

    def request(self, **query):
        if self.kind == "namespaces":
            return self.client.get(f"{NAMESPACES}?{urlencode(query | {'parent': self.namespace})}")
        return self.client.get(f"{namespace_path(self.namespace)}/{self.kind}?{urlencode(query)}")

    def page(self, **query):
        body = self.request(**query).expect()
        if self.kind == "namespaces":
            return [each[-1] for each in body["namespaces"]], body.get("next-page-token")
        return [each["name"] for each in body["identifiers"]], body.get("next-page-token")

    def pages(self, size):
        token = ""
        while token is not None:
            names, token = self.page(pageToken=token, pageSize=size)
            yield names


@pytest.mark.parametrize("kind", ["namespaces", "tables", "views"])
def test_pages_hold_everything_once(kind, writer, namespace):
    listing = Listing(writer, namespace, kind)
    everything, token = listing.page()
    assert (sorted(everything), token) == (sorted(NAMES), None)
    for size in (1, 3, 4, 100):
        pages = list(listing.pages(size))
        assert max(map(len, pages)) == min(size, len(NAMES))
        assert [name for page in pages for name in page] == everything


def test_size_without_a_token_gives_everything(writer, namespace):
    names, token = Listing(writer, namespace, "namespaces").page(pageSize=2)
    assert (len(names), token) == (len(NAMES), None)


def test_dropping_each_page_skips_nothing(writer, namespace):
    seen = []
    for page in Listing(writer, namespace, "tables").pages(2):
        seen += page
        for name in page:
            writer.delete(table_path(namespace, name)).expect(204)
    assert sorted(seen) == sorted(NAMES)


def test_bad_size_is_refused(writer, namespace):
    listing = Listing(writer, namespace, "namespaces")
    for size in ("0", "-1", "many", "2x", "9" * 30):
        assert "pageSize" in listing.request(pageToken="", pageSize=size).expect_error(400)

"""The main routes of the API, the dashboard's page and the catalog's listings, one at a time."""

import json
import time
from contextlib import ExitStack, closing
from typing import Any

from process_tree import cpu_seconds
from rest_client import CATALOG, Reply, RestClient, create_credential
from shaped_orders import ONLY_PUBLIC
from survey.sized_sources import FIRST_TABLE, SizedSource, sized_sources
from survey.timings import Check, Timings, all_checks_pass, require
from tarn_project import Project
from workbench import Workbench, run, tarn

MOST_SQL_ROWS = 100_000


def main(bench: Workbench) -> None:
    timings = Timings()
    with sized_sources(bench.options) as sizes, ExitStack() as stack:
        projects = [stack.enter_context(bench.project(s.source, **ONLY_PUBLIC)) for s in sizes]
        for project in projects:
            run(tarn(project, "sync"))
        for number in range(bench.options.runs):
            for size, project in zip(sizes, projects, strict=True):
                visit = Visit(timings, size, project, f"admin_{number}")
                visit.read()
                visit.act()
                visit.server.stop()
    timings.print("Route", "The first request to each route of a new server.")


class Visit:
    """Starts a server."""

    def __init__(self, timings: Timings, size: SizedSource, project: Project, user: str) -> None:
        self._timings, self._size = timings, size
        credential = create_credential(project, user, "admin")
        started = time.perf_counter()
        self.server = project.serve()
        seconds = time.perf_counter() - started
        timings.add("`tarn serve`, until it answers", size.name, seconds, self._cpu())
        self._client = RestClient(self.server.port).log_in(credential)
        # The CPU time of the connection's start must not count for the first routes.
        self.server.wait_until(self._is_quiet, "the server to be idle")

    def read(self) -> None:
        tables = self._size.tables
        self._time("GET /", lambda page: b"<html" in page)
        self._time("GET /v1/openapi.json", lambda out: "/v1/sql" in out["paths"])
        self._time("GET /v1/pipelines", lambda out: [row["name"] for row in out] == ["shop"])
        self._time("GET /v1/pipelines/shop", lambda out: len(out["tables"]) == tables)
        self._time("GET /v1/pipelines/shop/samples", lambda out: out["samples"])
        self._time("GET /v1/runs", lambda out: out[0]["copied"] == tables * self._size.rows_each)
        self._time("GET /v1/runs/1", lambda out: out["run"] == 1)
        self._time("GET /v1/usage", lambda out: len(out) == tables)
        self._time("GET /v1/lineage", lambda out: FIRST_TABLE in str(out))
        self._time("GET /v1/tables", lambda out: len(out) == tables)
        self._time(f"GET /v1/tables/{FIRST_TABLE}", lambda out: out["columns"])
        self._time("GET /v1/credentials", lambda out: len(out) > 0)
        self._time("GET /v1/connections/shop", lambda out: out["id"] == "shop")
        self._time("GET /v1/connections/shop/schemas", lambda out: "orders_1" in str(out))
        self._time(f"GET {CATALOG}/v1/lake/namespaces", lambda out: out["namespaces"])
        listing = f"GET {CATALOG}/v1/lake/namespaces/shop_public/tables"
        self._time(listing, lambda out: len(out["identifiers"]) == tables)

    def act(self) -> None:
        rows = self._size.rows_each
        count = {"statement": f"SELECT count(id) FROM {FIRST_TABLE}"}
        self._time("POST /v1/sql", lambda out: out["rows"] == [[str(rows)]], count, ", a count")
        many = {"statement": f"SELECT id, email FROM {FIRST_TABLE}", "limit": MOST_SQL_ROWS}
        most, detail = min(rows, MOST_SQL_ROWS), f", up to {MOST_SQL_ROWS:,} rows"
        self._time("POST /v1/sql", lambda out: len(out["rows"]) == most, many, detail)
        self._time("POST /v1/drafts", lambda out: out["passed"], {"name": "shop"})
        self._time("POST /v1/pipelines/shop/test", all_checks_pass)
        self._time("POST /v1/pipelines/shop/sync", lambda out: out["name"] == "shop")
        self._time("POST /v1/pipelines/shop/pause", lambda out: out["state"] == "paused")
        self._time("POST /v1/pipelines/shop/resume", lambda out: out["state"] != "paused")

    def _time(self, route: str, check: Check, body: Any = None, detail: str = "") -> None:
        """`check` gets the reply's `data`, or else its whole body."""
        method, path = route.split()
        headers = {"Authorization": f"Bearer {self._client.token}"}
        cpu, started = self._cpu(), time.perf_counter()
        with closing(self._client.connect()) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read())
        seconds = time.perf_counter() - started
        self._timings.add(f"`{route}`{detail}", self._size.name, seconds, self._cpu() - cpu)
        require(route, reply, lambda _: reply.status == 200)
        is_json = "json" in reply.headers["Content-Type"]
        require(route, reply.json.get("data", reply.json) if is_json else reply.content, check)

    def _cpu(self) -> float:
        return cpu_seconds(self.server.process.pid)

    def _is_quiet(self) -> bool:
        before = self._cpu()
        time.sleep(0.3)
        return self._cpu() - before < 0.03

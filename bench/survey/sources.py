"""The same events from each kind of source that no other job times."""

import itertools
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import duckdb

from events import event, require_each_once
from local_service import LocalService, Request
from object_stores import Minio
from postgres_server import PostgresServer
from source_database import Source
from survey.mailbox import mailbox_with
from survey.timings import Timings
from workbench import SERVER_SETTINGS, Workbench

SMALL_ROWS = 100
ROWS_DIVISOR = 25
PAGE_ROWS = 1000

CONNECTOR = """
import json
from fivetran_connector_sdk import Connector, Operations as op

def update(configuration, state):
    with open("events.jsonl") as lines:
        for line in lines:
            op.upsert("events", json.loads(line))
    op.checkpoint({"done": True})

connector = Connector(update=update, schema=lambda _: [{"table": "events", "primary_key": ["id"]}])
"""

type Options = dict[str, Any]


def main(bench: Workbench) -> None:
    timings = Timings()
    with ExitStack() as stack:
        server = stack.enter_context(PostgresServer(SERVER_SETTINGS))
        store = stack.enter_context(Minio())
        feeds = {
            rows: dict(
                Feeds(stack.enter_context(bench.project()).folder, rows, stack).all(server, store)
            )
            for rows in (SMALL_ROWS, max(2 * SMALL_ROWS, bench.options.rows // ROWS_DIVISOR))
        }
        for _, (rows, connections) in itertools.product(range(bench.options.runs), feeds.items()):
            for name, options in connections.items():
                with bench.project(None, **options) as project:
                    timings.run(name, f"{rows:,} rows", project, "sync")
                    is_database = options["type"] == "postgres"
                    require_each_once(project, rows, "shop_public" if is_database else "shop")
    timings.print("Source", "The first `tarn sync` of each source.")


class Feeds:
    """Each source has its rows ready, so that it costs as little as it can."""

    def __init__(self, folder: Path, rows: int, resources: ExitStack) -> None:
        self._folder, self._resources = folder, resources
        self._events = [event(number) for number in range(rows)]
        self._pages = list(itertools.batched(self._events, PAGE_ROWS, strict=False))
        self._lines = self._write_lines("events.jsonl", self._events)

    def all(self, server: PostgresServer, store: Minio) -> Iterator[tuple[str, Options]]:
        """The options of a connection to each."""
        yield "A JSON Lines file, for comparison", self._file(self._lines)
        yield "A file in a bucket", self._bucket(store)
        yield "A Parquet file", self._file(self._parquet())
        yield "A workbook", self._file(self._workbook())
        yield "`rest`", self._rest()
        yield "`function`", self._function()
        yield "`airbyte`", self._airbyte()
        yield "`python`", self._python()
        yield "`email`", self._email()
        database = {"type": "postgres", "url": self._database(server).url, "method": "xmin"}
        yield "`postgres` with `method: xmin`", database

    def _write_lines(self, name: str, messages: list[Any]) -> Path:
        path = self._folder / name
        path.write_text("".join(json.dumps(message) + "\n" for message in messages))
        return path

    def _file(self, path: Path) -> Options:
        options = {"path": str(path.parent), "pattern": path.name, "quiet_time": "0s"}
        return {"type": "files", "table": "events", "primary_key": "id"} | options

    def _bucket(self, store: Minio) -> Options:
        bucket = store.make_bucket()
        bucket.write(f"drop/{self._lines.name}", self._lines.read_bytes())
        return self._file(self._lines) | {"path": f"{bucket.url}/drop", "s3": store.options()}

    def _parquet(self) -> Path:
        path = self._folder / "events.parquet"
        with duckdb.connect(config={"autoinstall_known_extensions": "false"}) as engine:
            engine.execute(f"COPY (FROM '{self._lines}') TO '{path}'")
        return path

    def _workbook(self) -> Path:
        workbook = import_module("openpyxl").Workbook(write_only=True)
        sheet = workbook.create_sheet()
        sheet.append(list(self._events[0]))
        for each in self._events:
            sheet.append(list((each | {"page": json.dumps(each["page"])}).values()))
        workbook.save(path := self._folder / "events.xlsx")
        return path

    def _serve(self, replies: list[Any], page_of: Callable[[Request], int]) -> str:
        service = self._resources.enter_context(LocalService())
        encoded = [json.dumps(reply).encode() for reply in replies]
        service.answer = lambda request: encoded[page_of(request)]
        return service.url

    def _rest(self) -> Options:
        replies = [
            {"data": page, "next": n if n < len(self._pages) else None}
            for n, page in enumerate(self._pages, 1)
        ]
        return {
            "type": "rest",
            "url": self._serve(replies, lambda request: int(request.query.get("cursor", 0))),
            "paging": {"type": "cursor", "next": "next"},
            "resources": {"events": {"path": "/events", "records": "data", "primary_key": "id"}},
        }

    def _function(self) -> Options:
        replies = [
            {
                "state": {"page": n},
                "schema": {"events": {"primary_key": ["id"]}},
                "insert": {"events": page},
                "hasMore": n < len(self._pages),
            }
            for n, page in enumerate(self._pages, 1)
        ]
        url = self._serve(replies, lambda request: request.json["state"].get("page", 0))
        return {"type": "function", "url": url}

    def _airbyte(self) -> Options:
        stream = {
            "name": "events",
            "json_schema": {},
            "supported_sync_modes": ["full_refresh"],
            "source_defined_primary_key": [["id"]],
        }
        self._write_lines("discover.out", [{"type": "CATALOG", "catalog": {"streams": [stream]}}])
        records = [{"stream": "events", "data": each} for each in self._events]
        self._write_lines("read.out", [{"type": "RECORD", "record": each} for each in records])
        # The shell's $0 is the folder, and $1 the source's command.
        return {
            "type": "airbyte",
            "command": ["sh", "-c", 'exec cat "$0/$1.out"', str(self._folder)],
        }

    def _python(self) -> Options:
        (path := self._folder / "connector.py").write_text(CONNECTOR)
        return {"type": "python", "path": str(path), "python": sys.executable}

    def _email(self) -> Options:
        mailbox = mailbox_with(self._lines.name, self._lines.read_bytes())
        address = {
            "host": "127.0.0.1",
            "port": self._resources.enter_context(mailbox),
            "tls": "off",
        }
        log_in = {"user": "reports", "password": "secret", "python": sys.executable}
        return {"type": "email", "table": "events", "primary_key": "id"} | address | log_in

    def _database(self, server: PostgresServer) -> Source:
        source = self._resources.enter_context(Source(server))
        source.run("""
            CREATE TABLE events (
                id bigint PRIMARY KEY, type text, "userId" text, at timestamptz, page jsonb)
        """)
        insert = "INSERT INTO events SELECT * FROM json_populate_recordset(NULL::events, %s)"
        source.query(f"{insert}; SELECT 1", [json.dumps(self._events)])
        source.run("VACUUM (FREEZE, ANALYZE) events")
        return source

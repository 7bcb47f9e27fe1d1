"""Snowflake as its documentation describes it: the SQL API for Iceberg tables, and Horizon."""

import json
import re
import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from pyiceberg.table import StaticTable

from rest_client import RestClient, create_credential, table_path
from tarn_project import scan

ACCOUNT, USER, ROLE, INTEGRATION = "acme-prod", "tarn_user", "LOADER", "tarn"
HORIZON = "/polaris/api/catalog"

QUOTED = r'"(?:[^"]|"")+"'
TEXT = r"'(?:[^'\\]|''|\\\\)*'"
SCHEMA = rf"({QUOTED})\.({QUOTED})"
TABLE = rf"{SCHEMA}\.({QUOTED})"


class SqlError(Exception):
    pass


@dataclass
class Table:
    comment: str = ""
    # These are those of an Iceberg table.
    path: str = ""
    uuid: str = ""
    metadata_location: str = ""


class MockSnowflake:
    """Runs inside a `with` block. Names are tuples, as Snowflake stores them."""

    def __init__(self, key_pair, database="ANALYTICS"):
        self.key_pair = key_pair
        self.database = database
        self.token = f"pat-{secrets.token_hex(8)}"
        self.schemas = {(database, "PUBLIC")}
        self.tables = {}
        self.statements = []
        self.down = False
        self.on_load = lambda name, table: None
        self.lake_client = None  # What the catalog integration reaches.
        self.horizon_client = None  # A catalog that has Snowflake's own tables.
        self.horizon_tokens = []
        self.horizon_requests = 0
        self._answers = {}
        self._faults = []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.mock = self
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self._thread.start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()
        assert not self._faults

    def integrate(self, lake, server):
        reader = create_credential(lake, "snowflake", "reader")
        self.lake_client = RestClient(server.port).log_in(reader)

    def user_options(self):
        key_file = str(self.key_pair.file)
        return {"account": ACCOUNT, "user": USER, "private_key_file": key_file, "role": ROLE}

    def options(self, **changes):
        """The section `snowflake`. None removes a key."""
        place = {"url": self.url, "database": "analytics", "catalog_integration": INTEGRATION}
        return {k: v for k, v in (place | self.user_options() | changes).items() if v is not None}

    def rows(self, *name):
        """As of the table's last refresh."""
        location = self.tables[name].metadata_location
        return scan(StaticTable.from_metadata(location)).to_pylist()

    def take_changes(self):
        """The first words of the statements since the last call, but for SHOW."""
        statements, self.statements = self.statements, []
        verbs = [re.match(r'[^"]*', statement)[0].strip() for statement in statements]
        return [verb for verb in verbs if not verb.startswith("SHOW")]

    def answer(self, method, target, headers, body):
        try:
            if self.down:
                return 503, {}
            if target.startswith(HORIZON):
                return self._horizon(target.removeprefix(HORIZON), headers, body)
            return self._sql_api(method, urlsplit(target), headers, body)
        except Exception as fault:
            self._faults.append(fault)
            return 500, {"message": repr(fault)}

    def _is_user(self, jwt):
        return self.key_pair.has_signed(jwt, f"{ACCOUNT}.{USER}".upper())

    def _horizon(self, target, headers, body):
        self.horizon_requests += 1
        if target == "/v1/oauth/tokens":
            form = dict(parse_qsl(body.decode()))
            secret = form.pop("client_secret")
            assert form == {"grant_type": "client_credentials", "scope": f"session:role:{ROLE}"}
            if secret != self.token and not self._is_user(secret):
                return 400, {"error": "invalid_client", "error_description": f"bad {secret}"}
            self.horizon_tokens.append(secrets.token_hex(8))
            return 200, {"access_token": self.horizon_tokens[-1], "expires_in": 3600}
        if headers["Authorization"].removeprefix("Bearer ") not in self.horizon_tokens:
            return 401, {"error": {"message": "the token has ended"}}
        if target == f"/v1/config?warehouse={self.database}":
            return 200, {"defaults": {}, "overrides": {"prefix": self.database}}
        path, _, query = target.replace(f"/v1/{self.database}/", "/v1/lake/").partition("?")
        if path.endswith(("/namespaces", "/tables")):
            query = "&".join(filter(None, [query, "pageSize=1"]))
            query += "" if "pageToken" in query else "&pageToken="
        reply = self.horizon_client.get(f"{path}?{query}")
        return reply.status, reply.json

    def _sql_api(self, method, target, headers, body):
        assert headers["User-Agent"]
        assert headers["Accept"] == "application/json"
        token = headers["Authorization"].removeprefix("Bearer ")
        by_key = headers["X-Snowflake-Authorization-Token-Type"] == "KEYPAIR_JWT"
        if not (self._is_user(token) if by_key else token == self.token):
            return 401, {"code": "390144", "message": f"Token {token} is invalid."}
        if method == "GET":
            return self._answers[target.path.removeprefix("/api/v2/statements/")].pop(0)
        assert target.path == "/api/v2/statements"
        assert headers["Content-Type"] == "application/json"
        request = json.loads(body)
        assert request["role"] == ROLE
        try:
            rows = self._run(request["statement"])
            columns = [{"name": name} for name in (rows[0] if rows else ["status"])]
            data = [list(row.values()) for row in rows]
            result = 200, {"resultSetMetaData": {"rowType": columns}, "data": data}
        except SqlError as error:
            result = 422, {"code": "002003", "message": f"SQL compilation error:\n{error}"}
        handle = secrets.token_hex(8)
        running = 202, {"code": "333334", "statementHandle": handle}
        slow = request["statement"].startswith("CREATE OR REPLACE")
        self._answers[handle] = [running, (429, {}), result] if slow else [result]
        return running

    def _run(self, statement):
        self.statements.append(statement)
        for pattern, run in {
            rf"SHOW (TABLES|SCHEMAS) LIKE ({TEXT}) IN DATABASE ({QUOTED})": self._show,
            rf"CREATE SCHEMA IF NOT EXISTS {SCHEMA}": lambda *name: self.schemas.add(name),
            rf"DROP SCHEMA IF EXISTS {SCHEMA}": lambda *name: self.schemas.discard(name),
            rf"CREATE (OR REPLACE )?ICEBERG TABLE {TABLE} (?:EXTERNAL_VOLUME = {TEXT} )?"
            rf"CATALOG = ({TEXT}) CATALOG_TABLE_NAME = ({TEXT}) CATALOG_NAMESPACE = ({TEXT}) "
            rf"COMMENT = ({TEXT})": self._create,
            rf"ALTER ICEBERG TABLE {TABLE} REFRESH": lambda *n: self._load(n, self.tables[n]),
            rf"DROP ICEBERG TABLE IF EXISTS {TABLE}": lambda *name: self._drop(name),
            rf"SELECT \* FROM {TABLE}": self.rows,
        }.items():
            if match := re.fullmatch(pattern, statement):
                return run(*map(_unquoted, match.groups())) or []
        raise AssertionError(f"cannot parse {statement}")

    def _show(self, kind, pattern, database):
        if database != self.database:
            raise SqlError(f"Database '{database}' does not exist or not authorized.")
        like = re.compile(re.escape(pattern).replace("_", ".").replace("%", ".*"), re.IGNORECASE)
        if kind == "SCHEMAS":
            return [{"name": name} for _, name in self.schemas if like.fullmatch(name)]
        return [
            {"name": name, "schema_name": schema, "comment": table.comment or None}
            for (_, schema, name), table in self.tables.items()
            if like.fullmatch(name)
        ]

    def _create(self, replace, database, schema, name, integration, source, namespace, comment):
        if (database, schema) not in self.schemas or integration != INTEGRATION:
            raise SqlError("Object does not exist, or operation cannot be performed.")
        if (database, schema, name) in self.tables and not replace:
            raise SqlError(f"Object '{name}' already exists.")
        path = table_path(namespace.split("."), source)
        self._load((database, schema, name), Table(comment, path))

    def _load(self, name, table):
        reply = self.lake_client.get(table.path)
        if reply.status != 200:
            raise SqlError(f"The catalog answers {reply.status}.")
        uuid = reply.json["metadata"]["table-uuid"]
        if table.uuid not in ("", uuid):
            raise SqlError("The table's UUID has changed.")
        table.uuid, table.metadata_location = uuid, reply.json["metadata-location"]
        self.on_load(name, table)
        self.tables[name] = table

    def _drop(self, name):
        self.tables.pop(name, None)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, answer = self.server.mock.answer(self.command, self.path, self.headers, body)
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def _unquoted(text):
    if not text or text[0] not in "'\"":
        return text
    inner = text[1:-1].replace(text[0] * 2, text[0])
    return inner.replace("\\\\", "\\") if text[0] == "'" else inner

"""A database for Tarn to copy, and what it holds according to PostgreSQL itself."""

import io
import re
import secrets
from collections.abc import Collection, Sequence
from typing import Any, Self

from cells import Rescued, Row, SourceType, from_postgres, in_order
from postgres_server import PostgresServer
from waiting import wait_until

_PRINTING = (
    "SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = postgres;"
    "SET extra_float_digits = 3; SET bytea_output = hex"
)
_COPY_ESCAPES = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


class Source:
    """A fresh database that lasts for a `with` block. `options` go to CREATE DATABASE."""

    def __init__(self, server: PostgresServer, options: str = "") -> None:
        self.server = server
        self.name = f"shop_{secrets.token_hex(4)}"
        self.url = server.url(self.name)
        self._options = options
        self._connections: list[Any] = []
        self._shared: Any = None
        self._shared_since = -1

    def __enter__(self) -> Self:
        self.server.run(f"CREATE DATABASE {self.name} {self._options}")
        return self

    def __exit__(self, *_: object) -> None:
        for connection in self._connections:
            connection.close()
        if self.server.is_running:
            self.drop_slots()
            self._shared.close()
            self.server.run(f"DROP DATABASE {self.name} WITH (FORCE)")

    def connect(self) -> Any:
        """Another session, in autocommit mode, that is closed with the database."""
        connection = self.server.connect(self.name)
        if connection.get_parameter_status("server_encoding") != "SQL_ASCII":
            connection.set_client_encoding("UTF8")
        connection.cursor().execute(_PRINTING)
        self._connections.append(connection)
        return connection

    def run(self, *statements: str) -> None:
        """Each argument is one transaction, however many statements it holds."""
        for statement in statements:
            self._cursor().execute(statement)

    def query(self, statement: str, parameters: Sequence[Any] | None = None) -> list[Any]:
        cursor = self._cursor()
        cursor.execute(statement, parameters)
        return list(cursor.fetchall())

    def value(self, statement: str, parameters: Sequence[Any] | None = None) -> Any:
        return self.query(statement, parameters)[0][0]

    def slots(self) -> list[str]:
        slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
        return [name for (name,) in self.query(slots)]

    def publications(self) -> list[str]:
        return [name for (name,) in self.query("SELECT pubname FROM pg_publication")]

    def drop_slots(self) -> None:
        ours = "FROM pg_replication_slots WHERE database = current_database()"
        end_users = f"SELECT pg_terminate_backend(active_pid) {ours} AND active"
        wait_until(lambda: not self.query(end_users), "the slots to be released")
        self.run(f"SELECT pg_drop_replication_slot(slot_name) {ours}")

    def rows(self, table: str, as_text: Collection[str] = ()) -> list[Row]:
        """The rows that `table`, a name as in SQL, should have in the lake: see `cells`."""
        types = self._column_types(table)
        for name in as_text:
            types[name] = SourceType("text", types[name].is_array)
        partitioned = self.value(
            "SELECT relkind = 'p' FROM pg_class WHERE oid = %s::regclass", [table]
        )
        only = "" if partitioned else "ONLY"
        output = io.BytesIO()
        self._cursor().copy_expert(f"COPY (SELECT * FROM {only} {table}) TO STDOUT", output)
        return in_order(
            {
                name: _parse_field(field, source_type)
                for (name, source_type), field in zip(types.items(), line.split(b"\t"), strict=True)
            }
            for line in output.getvalue().split(b"\n")[:-1]
        )

    def column_names(self, table: str) -> list[str]:
        return list(self._column_types(table))

    def _cursor(self) -> Any:
        if self._shared_since != self.server.starts or self._shared.closed:
            self._shared = self.connect()
            self._shared_since = self.server.starts
        return self._shared.cursor()

    def _column_types(self, table: str) -> dict[str, SourceType]:
        columns = self.query(
            "SELECT attname, atttypid, atttypmod FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            [table],
        )
        return {name: self._resolve(oid, modifier) for name, oid, modifier in columns}

    def _resolve(self, oid: int, modifier: int, is_array: bool = False) -> SourceType:
        [(name, base, base_modifier, element, prints_as_array)] = self.query(
            "SELECT typname, typbasetype, typtypmod, typelem, typoutput = 'array_out'::regproc"
            " FROM pg_type WHERE oid = %s",
            [oid],
        )
        if base:
            return self._resolve(base, base_modifier, is_array)
        if prints_as_array and not is_array:
            return self._resolve(element, modifier, is_array=True)
        if name != "numeric" or modifier < 0:
            return SourceType(name, is_array)
        precision, scale = (modifier - 4) >> 16, (((modifier - 4) & 0x7FF) ^ 1024) - 1024
        precision, scale = max(precision - min(scale, 0), scale), max(scale, 0)
        return SourceType("numeric" if precision <= 38 else "text", is_array, precision, scale)


def _parse_field(field: bytes, source_type: SourceType) -> Any:
    if field == b"\\N":
        return None
    if b"\\" in field:
        field = re.sub(rb"\\(.)", lambda match: _COPY_ESCAPES.get(match[1], match[1]), field)
    try:
        return from_postgres(field.decode(), source_type)
    except UnicodeDecodeError:
        return Rescued(f"\\x{field.hex()}")

"""Clients of the SQL port."""

import secrets
from collections.abc import Iterable
from typing import Any

import psycopg2

from rest_client import Credential, create_credential
from tarn_project import Project, Server
from waiting import TIMEOUT_SECONDS


def new_credential(project: Project, role: str, namespaces: Iterable[str] = ()) -> Credential:
    flags = [word for namespace in namespaces for word in ("--namespace", namespace)]
    return create_credential(project, f"{role}_{secrets.token_hex(4)}", role, *flags)


def libpq_options(server: Server, credential: Credential) -> dict[str, Any]:
    """What psycopg2 and psycopg take to log in."""
    return {
        "host": "127.0.0.1",
        "port": server.sql_port,
        "dbname": "lake",
        "user": credential.client_id,
        "password": credential.client_secret,
        "connect_timeout": int(TIMEOUT_SECONDS),
    }


def log_in(server: Server, credential: Credential, **options: Any) -> Any:
    """A psycopg2 connection in autocommit mode. `options` add to libpq's, or replace them."""
    connection = psycopg2.connect(**(libpq_options(server, credential) | options))
    connection.autocommit = True
    return connection


def connect(
    project: Project, server: Server, role: str = "writer", namespaces: Iterable[str] = ()
) -> Any:
    """The same, as a fresh credential."""
    return log_in(server, new_credential(project, role, namespaces))


def run(connection: Any, statement: str, parameters: Any = None) -> list[tuple[Any, ...]]:
    """The statement's rows, which are none if it is not a query."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall()) if cursor.description else []

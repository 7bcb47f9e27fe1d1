"""Clients of the REST catalog: a raw one, which hides no status or header, and PyIceberg's."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import quote, urlencode

from pyiceberg.catalog.rest import RestCatalog

from tarn_project import Project, Server
from waiting import TIMEOUT_SECONDS

CATALOG = "/api/catalog"
TOKEN_ROUTE = "/v1/oauth/tokens"
SCOPE = "PRINCIPAL_ROLE:ALL"

type Headers = Mapping[str, str] | None
# One level, or a list of them.
type Namespace = str | list[str]


@dataclass(frozen=True)
class Credential:
    name: str
    client_id: str
    client_secret: str


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.content)

    def expect(self, status: int = 200) -> Any:
        """Asserts the status, and returns the body if there is one."""
        assert self.status == status, f"{self.status}, not {status}: {self.content[:2000]!r}"
        return self.json if self.content else None

    def expect_error(self, status: int, exception: str | None = None) -> str:
        """Asserts the specification's form of an error, and returns its message."""
        error = self.expect(status)["error"]
        assert error["code"] == status, error
        assert error["type"] == (exception or error["type"]), error
        assert error["message"], error
        return str(error["message"])


@dataclass(frozen=True)
class RestClient:
    """Each request has its own connection, so threads may share a client."""

    port: int
    token: str | None = None
    tls: ssl.SSLContext | None = None
    # The loopback address that requests come from. Some limits count by it.
    address: str = "127.0.0.1"

    def request(self, method: str, path: str, body: Any = None, headers: Headers = None) -> Reply:
        """`path` is under the catalog's URI. A `body` other than bytes is sent as JSON."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with closing(self.connect()) as connection:
            connection.request(method, CATALOG + path, body, sent | dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, path: str, headers: Headers = None) -> Reply:
        return self.request("GET", path, headers=headers)

    def head(self, path: str) -> Reply:
        return self.request("HEAD", path)

    def post(self, path: str, body: Any = None, headers: Headers = None) -> Reply:
        return self.request("POST", path, body, headers)

    def delete(self, path: str) -> Reply:
        return self.request("DELETE", path)

    def request_token(self, headers: Headers = None, **form: str) -> Reply:
        encoding = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.post(TOKEN_ROUTE, urlencode(form).encode(), encoding | dict(headers or {}))

    def try_log_in(self, credential: Credential) -> Reply:
        return self.request_token(
            grant_type="client_credentials",
            client_id=credential.client_id,
            client_secret=credential.client_secret,
            scope=SCOPE,
        )

    def log_in(self, credential: Credential) -> Self:
        """Returns a client that sends the new token."""
        return replace(self, token=self.try_log_in(credential).expect()["access_token"])

    def connect(self) -> http.client.HTTPConnection:
        options: dict[str, Any] = {"timeout": TIMEOUT_SECONDS, "source_address": (self.address, 0)}
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, **options)
        return http.client.HTTPConnection("127.0.0.1", self.port, **options)


def create_credential(project: Project, name: str, role: str, *flags: str) -> Credential:
    made = project.json("credentials", "create", name, "--role", role, *flags)
    return Credential(name, made["client_id"], made["client_secret"])


def catalog_uri(server: Server) -> str:
    return f"http://127.0.0.1:{server.port}{CATALOG}"


def open_catalog(server: Server, credential: Credential, **properties: Any) -> RestCatalog:
    """`properties` add to PyIceberg's, or replace them."""
    uri = properties.get("uri", catalog_uri(server))
    defaults = {
        "uri": uri,
        "warehouse": "lake",
        "credential": f"{credential.client_id}:{credential.client_secret}",
        "oauth2-server-uri": uri + TOKEN_ROUTE,
        "scope": SCOPE,
    }
    return RestCatalog("lake", **(defaults | properties))


def levels(namespace: Namespace) -> list[str]:
    return [namespace] if isinstance(namespace, str) else namespace


def encode_namespace(namespace: Namespace) -> str:
    return quote("\x1f".join(levels(namespace)), safe="")


def namespace_path(namespace: Namespace) -> str:
    return f"/v1/lake/namespaces/{encode_namespace(namespace)}"


def table_path(namespace: Namespace, name: str) -> str:
    return f"{namespace_path(namespace)}/tables/{quote(name, safe='')}"


def view_path(namespace: Namespace, name: str) -> str:
    return f"{namespace_path(namespace)}/views/{quote(name, safe='')}"

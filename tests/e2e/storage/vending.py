"""Asking the catalog for storage credentials, as an engine does."""

import secrets

from rest_client import RestClient, create_credential, namespace_path, table_path

DELEGATION = {"X-Iceberg-Access-Delegation": "vended-credentials"}
SCHEMA = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}
HOUR_MS = 3_600_000


def log_in(project, server, role, *flags):
    credential = create_credential(project, f"{role}_{secrets.token_hex(4)}", role, *flags)
    return RestClient(server.port).log_in(credential)


def create_table(client, namespace, name, **request):
    """Makes the namespace too if need be, and returns the reply."""
    client.post("/v1/lake/namespaces", {"namespace": [namespace]})
    body = {"name": name, "schema": SCHEMA} | request
    return client.post(f"{namespace_path(namespace)}/tables", body, DELEGATION)


def load_table(client, namespace="shop_public", name="items"):
    return client.get(table_path(namespace, name), DELEGATION).expect()


def vended(loaded):
    """A table's `config`. Clients take credentials from there or from the list, so both agree."""
    [credential] = loaded["storage-credentials"]
    assert credential["prefix"].rstrip("/") == loaded["metadata"]["location"]
    assert credential["config"].items() <= loaded["config"].items()
    return loaded["config"]

"""Requests and their bodies, as the REST specification spells them."""

from rest_client import levels, namespace_path, table_path, view_path

NAMESPACES = "/v1/lake/namespaces"
RENAME_TABLE = "/v1/lake/tables/rename"
RENAME_VIEW = "/v1/lake/views/rename"
TRANSACTIONS = "/v1/lake/transactions/commit"
OTHER_UUID = "00000000-0000-4000-8000-000000000000"

ODD_NAMES = ["a/b", "a+b", "a b", "100%", "%2F", "a.b", "..", "?x=1#y", 'it\'s "so"', "naïve 湖"]


def field(field_id, name, field_type, required=False):
    return {"id": field_id, "name": name, "type": field_type, "required": required}


def schema(*fields):
    return {"type": "struct", "schema-id": 0, "fields": list(fields)}


FIELDS = [field(1, "id", "long"), field(2, "name", "string")]
SCHEMA = schema(*FIELDS)
SPEC = {
    "spec-id": 1,
    "fields": [{"source-id": 1, "field-id": 1000, "name": "id_bucket", "transform": "bucket[4]"}],
}
SORT_ORDER = {
    "order-id": 1,
    "fields": [
        {"source-id": 2, "transform": "identity", "direction": "desc", "null-order": "nulls-last"}
    ],
}
SCAN_REPORT = {
    "report-type": "scan-report",
    "table-name": "t",
    "snapshot-id": 1,
    "filter": True,
    "schema-id": 0,
    "projected-field-ids": [1],
    "projected-field-names": ["id"],
    "metrics": {"result-data-files": {"unit": "count", "value": 1}},
}


def dashed(**members):
    """An object whose members have `-` where Python needs `_`."""
    return {name.replace("_", "-"): value for name, value in members.items()}


def update(action, **members):
    return dashed(action=action, **members)


def requirement(kind, **members):
    return dashed(type=kind, **members)


def set_properties(**properties):
    return update("set-properties", updates=properties)


def set_ref(name, snapshot_id, kind="branch", **members):
    return update("set-snapshot-ref", ref_name=name, snapshot_id=snapshot_id, type=kind, **members)


def identifier(namespace, name):
    return {"namespace": levels(namespace), "name": name}


def renaming(old, new):
    return {"source": identifier(*old), "destination": identifier(*new)}


def changes(*updates, requirements=()):
    return {"requirements": list(requirements), "updates": list(updates)}


def table_change(namespace, name, *updates, requirements=()):
    named = {"identifier": identifier(namespace, name)}
    return named | changes(*updates, requirements=requirements)


def creation_updates(staged):
    """What a client commits to create the table whose metadata was staged."""
    return [
        update("assign-uuid", uuid=staged["table-uuid"]),
        update("upgrade-format-version", format_version=staged["format-version"]),
        update("add-schema", schema=staged["schemas"][0]),
        update("set-current-schema", schema_id=-1),
        update("add-spec", spec=staged["partition-specs"][0]),
        update("set-default-spec", spec_id=-1),
        update("add-sort-order", sort_order=staged["sort-orders"][0]),
        update("set-default-sort-order", sort_order_id=-1),
        update("set-location", location=staged["location"]),
    ]


def view_version(sql="SELECT 1", version_id=1, schema_id=0):
    return dashed(
        version_id=version_id,
        timestamp_ms=1_700_000_000_000,
        schema_id=schema_id,
        summary={"engine-name": "tests"},
        representations=[{"type": "sql", "sql": sql, "dialect": "spark"}],
        default_namespace=["default"],
    )


def table_body(name="t", **members):
    return dashed(name=name, schema=SCHEMA) | dashed(**members)


def view_body(name="v", **members):
    body = dashed(name=name, schema=SCHEMA, view_version=view_version(), properties={})
    return body | dashed(**members)


def create_namespace(client, namespace, **properties):
    return client.post(NAMESPACES, {"namespace": levels(namespace), "properties": properties})


def create_table(client, namespace, name="t", **members):
    return client.post(f"{namespace_path(namespace)}/tables", table_body(name, **members))


def create_view(client, namespace, name="v", **members):
    return client.post(f"{namespace_path(namespace)}/views", view_body(name, **members))


def register_table(client, namespace, name, metadata_location, **members):
    body = dashed(name=name, metadata_location=metadata_location, **members)
    return client.post(f"{namespace_path(namespace)}/register", body)


def commit_transaction(client, *table_changes):
    return client.post(TRANSACTIONS, {"table-changes": list(table_changes)})


def list_names(client, namespace, kind="tables"):
    listing = client.get(f"{namespace_path(namespace)}/{kind}").expect()
    return sorted(each["name"] for each in listing["identifiers"])


class Entry:
    """A table or a view that exists."""

    def __init__(self, client, path):
        self.client = client
        self.path = path

    def load(self):
        return self.client.get(self.path).expect()

    def metadata(self):
        return self.load()["metadata"]

    def try_commit(self, *updates, requirements=()):
        return self.client.post(self.path, changes(*updates, requirements=requirements))

    def commit(self, *updates, requirements=()):
        """Returns the new metadata, which a load must show too."""
        committed = self.try_commit(*updates, requirements=requirements).expect()
        loaded = self.load()
        assert committed["metadata-location"] == loaded["metadata-location"]
        assert committed["metadata"] == loaded["metadata"]
        return loaded["metadata"]

    def assert_refuses(self, status, *updates, requirements=()):
        """Returns the message, once it is sure that nothing changed."""
        before = self.load()
        exception = "CommitFailedException" if status == 409 else None
        reply = self.try_commit(*updates, requirements=requirements)
        message = reply.expect_error(status, exception)
        assert self.load() == before
        return message


def new_table(client, namespace, name="t", **members):
    create_table(client, namespace, name, **members).expect()
    return Entry(client, table_path(namespace, name))


def new_view(client, namespace, name="v", **members):
    create_view(client, namespace, name, **members).expect()
    return Entry(client, view_path(namespace, name))

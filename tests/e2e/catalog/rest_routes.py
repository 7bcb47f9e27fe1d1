"""A request that should succeed, for each route of the catalog."""

from rest_requests import (
    SCAN_REPORT,
    changes,
    create_namespace,
    create_table,
    create_view,
    dashed,
    renaming,
    set_properties,
    table_body,
    table_change,
    view_body,
)

from rest_client import encode_namespace, table_path, view_path

_NAMESPACES = "/v1/{prefix}/namespaces"
_NAMESPACE = _NAMESPACES + "/{namespace}"
_TABLE = _NAMESPACE + "/tables/{table}"
_VIEW = _NAMESPACE + "/views/{view}"

READING = [
    f"GET {_NAMESPACES}",
    f"GET {_NAMESPACE}",
    f"HEAD {_NAMESPACE}",
    f"GET {_NAMESPACE}/tables",
    f"GET {_TABLE}",
    f"HEAD {_TABLE}",
    f"GET {_TABLE}/credentials",
    f"POST {_TABLE}/metrics",
    f"GET {_NAMESPACE}/views",
    f"GET {_VIEW}",
    f"HEAD {_VIEW}",
]
WRITING = [
    f"POST {_NAMESPACES}",
    f"DELETE {_NAMESPACE}",
    f"POST {_NAMESPACE}/properties",
    f"POST {_NAMESPACE}/tables",
    f"POST {_NAMESPACE}/register",
    f"POST {_TABLE}",
    f"DELETE {_TABLE}",
    f"POST {_TABLE}/unregister",
    "POST /v1/{prefix}/tables/rename",
    "POST /v1/{prefix}/transactions/commit",
    f"POST {_NAMESPACE}/views",
    f"POST {_NAMESPACE}/register-view",
    f"POST {_VIEW}",
    f"DELETE {_VIEW}",
    "POST /v1/{prefix}/views/rename",
]
ROUTES = READING + WRITING


def prepare(writer, route, namespace):
    """Makes `namespace`, a list of levels, and what `route` needs in it. Returns the request."""
    if route != f"POST {_NAMESPACES}":
        create_namespace(writer, namespace).expect()
    location = None
    if "view" in route:
        location = create_view(writer, namespace).expect()["metadata-location"]
    elif route.endswith(("/register", "/commit")) or "/tables" in route:
        location = create_table(writer, namespace).expect()["metadata-location"]
    if route.endswith("/register"):
        writer.delete(table_path(namespace, "t")).expect(204)
    if route.endswith("/register-view"):
        writer.delete(view_path(namespace, "v")).expect(204)
    return request_for(route, namespace, location)


def request_for(route, namespace, metadata_location="/absent.metadata.json"):
    """The method, the path and the body."""
    method, template = route.split()
    names = {"namespace": encode_namespace(namespace), "table": "t", "view": "v"}
    change = set_properties(changed="yes")
    registration = dashed(name="new", metadata_location=metadata_location)
    bodies = {
        "namespaces": {"namespace": namespace},
        "properties": {"updates": {"changed": "yes"}},
        "tables": table_body("new"),
        "views": view_body("new"),
        "register": registration,
        "register-view": registration,
        "{table}": changes(change),
        "{view}": changes(change),
        "metrics": SCAN_REPORT,
        "rename": renaming((namespace, "v" if "view" in route else "t"), (namespace, "new")),
        "commit": {"table-changes": [table_change(namespace, "t", change)]},
    }
    body = bodies.get(template.rpartition("/")[2]) if method == "POST" else None
    return method, template.format(prefix="lake", **names), body

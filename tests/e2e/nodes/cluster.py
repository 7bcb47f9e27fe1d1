"""Projects that share a state database and a lake, each with a folder and a cache of its own."""

import http.client
import json
from contextlib import closing

from rest_client import create_credential
from sql_client import log_in


class Cluster:
    def __init__(self, source, state, make_project, lake):
        self.source = source
        self.state = state
        self.lake_options = {"storage": str(lake), "state": "${STATE_URL}"}
        self.io_properties = {}
        self.more_connections = {}
        self._make_project = make_project
        self._count = 0
        self._writer = None

    def node(self, state_url=None, **options):
        self._count += 1
        node = self._make_project(self.source, f"node-{self._count}")
        with (node.folder / ".env").open("a") as file:
            file.write(f"STATE_URL={state_url or self.state.url}\n")
        node.io_properties = self.io_properties
        node.more_connections = self.more_connections
        node.configure_lake(**self.lake_options)
        node.configure(**{"commit_every": "50ms", "mode": "live"} | options)
        return node

    def add_webhook(self, name="clicks"):
        options = {"type": "webhook", "auth": "none", "id_field": "id", "commit_every": "50ms"}
        self.more_connections[name] = options

    def log_in(self, node, server):
        self._writer = self._writer or create_credential(node, "writer", "writer")
        return log_in(server, self._writer)


def shares(node):
    """The pipelines of each serving node, by its process id."""
    listed = node.json("nodes")
    return {int(row["name"].split(":")[1]): row["pipelines"] for row in listed if row["serves"]}


def post(server, events, name="clicks", timeout=180):
    """The status, or None if there was no answer."""
    client = http.client.HTTPConnection("127.0.0.1", server.port, timeout=timeout)
    try:
        with closing(client):
            client.request("POST", f"/webhooks/{name}", json.dumps(events))
            return client.getresponse().status
    except (OSError, http.client.HTTPException):
        return None

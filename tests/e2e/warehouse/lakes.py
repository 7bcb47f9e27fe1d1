"""Projects that stand beside a warehouse."""

import json
from types import SimpleNamespace

from rest_client import catalog_uri, create_credential
from tarn_project import Project


class Lake(Project):
    """Has a connection only if it is given a source."""

    def __init__(self, folder, source=None):
        self.sections = {}
        super().__init__(folder, source or SimpleNamespace(url=""))
        if not source:
            self.remove_connection()

    def set_sections(self, **sections):
        self.sections |= sections
        self._write_project_file()

    def sql(self, script):
        """The rows of its last statement."""
        return json.loads(self.run("sql", script, "--format", "json").stdout or "[]")

    def refusal(self, script):
        return self.run("sql", script, status=1).stderr

    def log_in_options(self, server):
        """With which another lake attaches this one."""
        reader = create_credential(self, f"reader_{len(self._started)}", "reader")
        return {
            "url": catalog_uri(server),
            "warehouse": "lake",
            "client_id": reader.client_id,
            "client_secret": reader.client_secret,
        }

    def _write_project_file(self):
        sections = {
            "connections": {"shop": self.options} if self.options else {},
            "lake": self.lake_options,
            "serve": self.serve_options,
        }
        draft = self.folder / "tarn.yaml.new"
        draft.write_text(json.dumps(sections | self.sections, indent=2))
        draft.replace(self.folder / "tarn.yaml")

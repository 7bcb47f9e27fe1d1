"""One table of a local lake, as its files show it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from pyiceberg.table import StaticTable

from cells import Row, from_arrow, in_order
from manifests import DATA, POSITION_DELETES, CurrentSnapshot, reachable_files
from tarn_project import Project, scan


class LakeTable:
    """Stands for the source's `public.<source_name>`. Each call looks afresh."""

    def __init__(self, project: Project, source_name: str) -> None:
        self.project = project
        self.source_name = source_name
        self.name = f"shop_public.{source_name}"

    def configure(self, **options: Any) -> None:
        """Sets the table's options and keeps the others. None removes one."""
        tables, key = self.project.options.get("tables", {}), f"public.{self.source_name}"
        merged = tables.get(key, {}) | options
        own = {name: value for name, value in merged.items() if value is not None}
        self.project.configure(tables=tables | {key: own})

    def maintain(self) -> Row:
        report: Row
        [report] = self.project.json("maintain", self.name)
        return report

    def backdate(self, times_ms: list[int]) -> None:
        """Makes it look as if the snapshots had been made at those times."""
        metadata = self.metadata()
        for listing in ("snapshots", "snapshot-log"):
            for entry, time_ms in zip(metadata[listing], times_ms, strict=True):
                entry["timestamp-ms"] = time_ms
        Path(self.metadata_location()).write_text(json.dumps(metadata))

    def metadata_location(self) -> str:
        """From the state database, which is far quicker than starting `tarn tables`."""
        query = "SELECT metadata_location FROM tables WHERE namespace || '.' || name = ?"
        if self.project.state:
            shared = query.replace("tables", "tarn.tables").replace("?", "%s")
            return str(self.project.state.value(shared, [self.name]))
        with closing(sqlite3.connect(self.project.folder / ".tarn/state.db")) as state:
            [(location,)] = state.execute(query, [self.name]).fetchall()
        return str(location)

    def folder(self) -> Path:
        return Path(self.metadata_location()).parents[1]

    def metadata(self) -> Any:
        return json.loads(Path(self.metadata_location()).read_text())

    def current(self) -> CurrentSnapshot:
        return CurrentSnapshot(self.metadata_location())

    def operations(self) -> list[str]:
        return [snapshot["summary"]["operation"] for snapshot in self.metadata()["snapshots"]]

    def data_files(self) -> list[Any]:
        return self.current().files(DATA)

    def delete_files(self) -> list[Any]:
        return self.current().files(POSITION_DELETES)

    def data_paths(self) -> set[Path]:
        return {Path(file["file_path"]) for file in self.data_files()}

    def all_rows(self) -> list[Row]:
        return in_order(from_arrow(scan(StaticTable.from_metadata(self.metadata_location()))))

    def ids(self) -> list[Any]:
        return [row["id"] for row in self.all_rows()]

    def assert_equals_source(self) -> None:
        self.project.assert_equals_source(self.source_name)

    def assert_no_file_is_missing(self) -> None:
        missing = [path for path in reachable_files(self.metadata_location()) if not path.exists()]
        assert not missing, f"{self.name} lacks {missing}"

    def assert_has_exactly_the_files_it_needs(self) -> None:
        location = self.metadata_location()
        needed, folder = reachable_files(location), Path(location).parents[1]
        present = files_under(folder / "data") | files_under(folder / "metadata")
        assert present == needed, f"left over: {present - needed}\nmissing: {needed - present}"


def files_under(folder: Path) -> set[Path]:
    return {parent / name for parent, _, names in folder.walk() for name in names}

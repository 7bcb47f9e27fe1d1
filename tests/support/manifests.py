"""An Iceberg table's current files, found with fastavro and the specification alone."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastavro

DATA, POSITION_DELETES = 0, 1
_DELETED = 2


@dataclass(frozen=True)
class AvroFile:
    header: dict[str, str]
    schema: Any
    records: list[Any]


def read_avro(location: str) -> AvroFile:
    with Path(location).open("rb") as file:
        reader = fastavro.reader(file)
        return AvroFile(reader.metadata, json.loads(reader.metadata["avro.schema"]), list(reader))


class CurrentSnapshot:
    def __init__(self, metadata_location: str) -> None:
        self.metadata = json.loads(Path(metadata_location).read_text())
        self.snapshot = self._current("snapshots", "snapshot-id")
        self.schema = self._current("schemas", "schema-id")
        self.manifest_list = read_avro(self.snapshot["manifest-list"])
        self.manifests = [read_avro(item["manifest_path"]) for item in self.manifest_list.records]

    def files(self, content: int) -> list[Any]:
        """The live `data_file` records of one kind, each with its `sequence_number` added."""
        return [
            entry["data_file"]
            | {"sequence_number": entry["sequence_number"] or item["sequence_number"]}
            for item, manifest in zip(self.manifest_list.records, self.manifests, strict=True)
            for entry in manifest.records
            if entry["status"] != _DELETED and entry["data_file"]["content"] == content
        ]

    def _current(self, listing: str, key: str) -> Any:
        wanted = self.metadata[f"current-{key}"]
        return next(item for item in self.metadata[listing] if item[key] == wanted)

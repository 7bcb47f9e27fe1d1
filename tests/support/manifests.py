"""An Iceberg table's files, found with fastavro and the specification alone."""

import json
from collections.abc import Iterator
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
        """The live `data_file` records of one kind, with what they inherit and their `spec_id`."""
        return [
            file
            for item, manifest in zip(self.manifest_list.records, self.manifests, strict=True)
            for file in live_files(item, manifest)
            if file["content"] == content
        ]

    def _current(self, listing: str, key: str) -> Any:
        wanted = self.metadata[f"current-{key}"]
        return next(item for item in self.metadata[listing] if item[key] == wanted)


def live_files(item: Any, manifest: AvroFile) -> Iterator[Any]:
    """`item` is the manifest's record in a manifest list."""
    next_row_id = item.get("first_row_id")
    for entry in manifest.records:
        if entry["status"] == _DELETED:
            continue
        file = entry["data_file"] | {
            "sequence_number": entry["sequence_number"] or item["sequence_number"],
            "spec_id": item["partition_spec_id"],
        }
        if next_row_id is not None and file.get("first_row_id") is None:
            file["first_row_id"] = next_row_id
            next_row_id += file["record_count"]
        yield file


def reachable_files(metadata_location: str) -> set[Path]:
    """Every file that the metadata or one of its snapshots needs."""
    metadata = json.loads(Path(metadata_location).read_text())
    lists = [snapshot["manifest-list"] for snapshot in metadata["snapshots"]]
    items = {item["manifest_path"]: item for each in lists for item in read_avro(each).records}
    files = [
        file["file_path"]
        for location, item in items.items()
        for file in live_files(item, read_avro(location))
    ]
    earlier = [entry["metadata-file"] for entry in metadata.get("metadata-log", [])]
    return set(map(Path, [metadata_location, *earlier, *lists, *items, *files]))

"""A small Delta Lake reader, written from the protocol alone."""

import base64
import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import pyarrow as pa
import pyarrow.parquet as pq

from cells import Row, from_arrow, in_order
from deletion_vectors import framed_positions, positions


@dataclass
class DeltaVersion:
    folder: Path
    protocol: Any = None
    metadata: Any = None
    # By path and vector, which together identify a logical file.
    adds: dict[tuple[str, str], Any] = field(default_factory=dict)

    def apply(self, actions: list[Any]) -> None:
        for action in actions:
            self.protocol = action.get("protocol") or self.protocol
            self.metadata = action.get("metaData") or self.metadata
        added = {_identity(each["add"]): each["add"] for each in actions if each.get("add")}
        removed = {_identity(each["remove"]) for each in actions if each.get("remove")}
        assert removed.isdisjoint(added), "one version both adds and removes a file"
        self.adds = {key: add for key, add in self.adds.items() if key not in removed} | added
        assert len(self.paths()) == len(self.adds), "a file is there twice"

    def fields(self) -> dict[str, Any]:
        return {each["name"]: each for each in json.loads(self.metadata["schemaString"])["fields"]}

    def paths(self) -> set[Path]:
        return {self._resolve(add["path"]) for add in self.adds.values()}

    def rows(self) -> list[Row]:
        return in_order(row for add in self.adds.values() for row in self.rows_of(add))

    def rows_of(self, add: Any) -> list[Row]:
        path = self._resolve(add["path"])
        assert add["size"] == path.stat().st_size
        stored = pq.ParquetFile(path).read()
        by_id = {int(f.metadata[b"PARQUET:field_id"]): stored[f.name] for f in stored.schema}
        columns = {
            name: by_id.get(each["metadata"]["delta.columnMapping.id"], pa.nulls(len(stored)))
            for name, each in self.fields().items()
        }
        deleted = set(self._deleted(add["deletionVector"]) if add.get("deletionVector") else [])
        return [row for at, row in enumerate(from_arrow(pa.table(columns))) if at not in deleted]

    def _deleted(self, vector: Any) -> list[int]:
        text, size = vector["pathOrInlineDv"], vector["sizeInBytes"]
        if vector["storageType"] == "i":
            deleted = positions(base64.z85decode(text)[:size])
        else:
            if vector["storageType"] == "u":
                name = f"deletion_vector_{uuid.UUID(bytes=base64.z85decode(text[-20:]))}.bin"
                path = self.folder / text[:-20] / name
            else:
                path = self._resolve(text)
            content = path.read_bytes()
            assert content[0] == 1, "a file of vectors starts with its format's version"
            deleted = framed_positions(content[vector["offset"] :][: size + 8])
        assert len(deleted) == vector["cardinality"]
        return deleted

    def _resolve(self, uri: str) -> Path:
        return self.folder / unquote(urlparse(uri).path)


class DeltaLog:
    def __init__(self, table_folder: Path) -> None:
        self.folder = table_folder / "_delta_log"

    def commits(self) -> list[int]:
        return self._versions(".json")

    def checkpoints(self) -> list[int]:
        return self._versions(".checkpoint.parquet")

    def commit_file(self, version: int) -> Path:
        return self.folder / f"{version:020}.json"

    def actions(self, version: int) -> list[Any]:
        return [json.loads(line) for line in self.commit_file(version).read_text().splitlines()]

    def readable_versions(self) -> list[int]:
        commits = self.commits()
        return list(range(0 if commits[0] == 0 else self.checkpoints()[0], commits[-1] + 1))

    def read(self, version: int | None = None, use_checkpoints: bool = True) -> DeltaVersion:
        """By default the latest."""
        version = self.commits()[-1] if version is None else version
        state = DeltaVersion(self.folder.parent)
        start = max((v for v in self.checkpoints() if use_checkpoints and v <= version), default=-1)
        if start >= 0:
            checkpoint = pq.ParquetFile(self.folder / f"{start:020}.checkpoint.parquet").read()
            state.apply(checkpoint.to_pylist(maps_as_pydicts="strict"))
        for each in range(start + 1, version + 1):
            state.apply(self.actions(each))
        return state

    def _versions(self, suffix: str) -> list[int]:
        return sorted(int(path.name[:20]) for path in self.folder.glob("[0-9]" * 20 + suffix))


def _identity(action: Any) -> tuple[str, str]:
    vector = action.get("deletionVector") or {}
    parts = [vector.get(key) for key in ("storageType", "pathOrInlineDv", "offset")]
    return action["path"], str(parts)

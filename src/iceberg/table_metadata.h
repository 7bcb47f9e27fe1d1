// The table metadata file of format version 2.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "iceberg/schema.h"

namespace tarn::iceberg {

struct PartitionField {
  int source_id = 0;
  int field_id = 0;
  std::string name;
  std::string transform;  // "identity", "bucket[16]", "month"
};

struct PartitionSpec {
  int spec_id = 0;
  std::vector<PartitionField> fields;
};

struct Snapshot {
  int64_t snapshot_id = 0;
  std::optional<int64_t> parent_snapshot_id;
  int64_t sequence_number = 0;
  int64_t timestamp_ms = 0;
  std::string manifest_list;
  std::map<std::string, std::string> summary;
  int schema_id = 0;
};

struct SnapshotLogEntry {
  int64_t timestamp_ms = 0;
  int64_t snapshot_id = 0;
};

struct MetadataLogEntry {
  int64_t timestamp_ms = 0;
  std::string metadata_file;
};

struct TableMetadata {
  std::string table_uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  int64_t last_updated_ms = 0;
  int last_column_id = 0;
  std::vector<Schema> schemas;
  int current_schema_id = 0;
  std::vector<PartitionSpec> partition_specs = {PartitionSpec{}};
  int default_spec_id = 0;
  int last_partition_id = 999;  // Partition field ids start at 1000.
  std::map<std::string, std::string> properties;
  std::optional<int64_t> current_snapshot_id;  // The branch `main`.
  std::vector<Snapshot> snapshots;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  Json other = Json::object();  // Sort orders, other references and the like, kept as they came.

  const Schema& schema() const;
  const PartitionSpec& spec(int spec_id) const;
  // Null for a table that has never held rows.
  const Snapshot* current_snapshot() const;

  // The fields of the partition tuple of files written under a spec.
  std::vector<Field> PartitionType(int spec_id) const;

  // Makes a schema of `fields` the current one, unless it is already.
  void SetSchema(const std::vector<Field>& fields);
  void AddSnapshot(Snapshot snapshot);
};

std::string EncodeMetadata(const TableMetadata& metadata);
TableMetadata DecodeMetadata(std::string_view text);

TARN_DECLARE_JSON(PartitionField);

}  // namespace tarn::iceberg

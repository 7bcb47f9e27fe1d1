#include <algorithm>

#include "core/error.h"
#include "iceberg/table_metadata.h"

namespace tarn::iceberg {

// The specification's keys are our members' names with dashes. Empty values are left out.
#define TARN_ICEBERG_JSON(Type, ...)                                           \
  void to_json(Json& json, const Type& value) {                                \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TARN_ICEBERG_WRITE, __VA_ARGS__)) \
  }                                                                            \
  void from_json(const Json& json, Type& value) {                              \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TARN_ICEBERG_READ, __VA_ARGS__))  \
  }
#define TARN_ICEBERG_WRITE(member) Write(json, Dashed(#member), value.member);
#define TARN_ICEBERG_READ(member) Read(json, Dashed(#member), value.member);

namespace {

constexpr int kFormatVersion = 2;

std::string Dashed(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

void Write(Json& json, const std::string& key, Json member) {
  if (!member.is_null()) json[key] = std::move(member);
}

void Read(const Json& json, const std::string& key, auto& member) {
  if (json.contains(key)) json.at(key).get_to(member);
}

}  // namespace

TARN_ICEBERG_JSON(PartitionField, source_id, field_id, name, transform)
TARN_ICEBERG_JSON(PartitionSpec, spec_id, fields)
TARN_ICEBERG_JSON(Snapshot, snapshot_id, parent_snapshot_id, sequence_number, timestamp_ms,
                  manifest_list, summary, schema_id)
TARN_ICEBERG_JSON(SnapshotLogEntry, timestamp_ms, snapshot_id)
TARN_ICEBERG_JSON(MetadataLogEntry, timestamp_ms, metadata_file)
TARN_ICEBERG_JSON(TableMetadata, table_uuid, location, last_sequence_number, last_updated_ms,
                  last_column_id, schemas, current_schema_id, partition_specs, default_spec_id,
                  last_partition_id, properties, current_snapshot_id, snapshots, snapshot_log,
                  metadata_log)

std::string EncodeMetadata(const TableMetadata& metadata) {
  Json json = {{"format-version", kFormatVersion},
               {"default-sort-order-id", 0},
               {"sort-orders", Json::array({{{"order-id", 0}, {"fields", Json::array()}}})},
               {"refs", Json::object()}};
  json.update(metadata.other);
  to_json(json, metadata);
  if (metadata.current_snapshot_id) {
    json["refs"]["main"]["snapshot-id"] = *metadata.current_snapshot_id;
    json["refs"]["main"]["type"] = "branch";
  } else {
    json["refs"].erase("main");
  }
  return json.dump();
}

TableMetadata DecodeMetadata(std::string_view text) {
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("format-version", 0) != kFormatVersion) {
    throw Error(ErrorKind::kInvalidInput, "not Iceberg table metadata of format version 2");
  }
  auto metadata = json.get<TableMetadata>();
  if (metadata.current_snapshot_id == -1) metadata.current_snapshot_id.reset();
  Json modelled = TableMetadata{.current_snapshot_id = 0};
  for (const auto& item : modelled.items()) json.erase(item.key());
  metadata.other = std::move(json);
  return metadata;
}

}  // namespace tarn::iceberg

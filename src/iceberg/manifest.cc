#include "iceberg/manifest.h"

#include <algorithm>

#include "iceberg/avro.h"
#include "iceberg/bounds.h"
#include "iceberg/manifest_schema.h"

namespace tarn::iceberg {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldSummary, contains_null, contains_nan, lower_bound,
                                   upper_bound)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ManifestFile, manifest_path, manifest_length, partition_spec_id,
                                   content, sequence_number, min_sequence_number, added_snapshot_id,
                                   added_files_count, existing_files_count, deleted_files_count,
                                   added_rows_count, existing_rows_count, deleted_rows_count,
                                   partitions)

namespace {

// Calls `visit` with the name and the member of each map of metrics.
void ForEachMetric(auto& file, const auto& visit) {
  visit("column_sizes", file.column_sizes);
  visit("value_counts", file.value_counts);
  visit("null_value_counts", file.null_value_counts);
  visit("nan_value_counts", file.nan_value_counts);
  visit("lower_bounds", file.lower_bounds);
  visit("upper_bounds", file.upper_bounds);
}

Json ToRecord(const DataFile& file, const std::vector<Field>& partition_type) {
  Json record = {{"content", file.content},
                 {"file_path", file.file_path},
                 {"file_format", "PARQUET"},
                 {"partition", Json::object()},
                 {"record_count", file.record_count},
                 {"file_size_in_bytes", file.file_size_in_bytes},
                 {"split_offsets", file.split_offsets}};
  for (const auto& [field, value] : std::views::zip(partition_type, file.partition.values)) {
    if (value)
      record["partition"][avro::LegalName(field.name)] = PartitionValueToAvro(field.type, *value);
  }
  ForEachMetric(file, [&](const char* name, const auto& metric) {
    Json& pairs = record[name] = Json::array();
    for (const auto& [id, value] : metric) pairs.push_back({{"key", id}, {"value", value}});
  });
  return record;
}

DataFile FromRecord(const Json& record, int spec_id, const std::vector<Field>& partition_type) {
  DataFile file{.content = record.at("content"),
                .file_path = record.at("file_path"),
                .partition = {.spec_id = spec_id},
                .record_count = record.at("record_count"),
                .file_size_in_bytes = record.at("file_size_in_bytes")};
  for (const Json& offset : record.at("split_offsets")) file.split_offsets.push_back(offset);
  for (const Field& field : partition_type) {
    const Json& value = record.at("partition").at(avro::LegalName(field.name));
    auto& decoded = file.partition.values.emplace_back();
    if (!value.is_null()) decoded = PartitionValueFromAvro(field.type, value);
  }
  ForEachMetric(file, [&](const char* name, auto& metric) {
    for (const Json& pair : record.at(name))
      pair.at("value").get_to(metric[pair.at("key").get<int>()]);
  });
  return file;
}

void Include(FieldSummary& summary, const Type& type, const std::optional<std::string>& value) {
  if (!value) {
    summary.contains_null = true;
  } else if (IsNan(type, *value)) {
    summary.contains_nan = true;
  } else {
    if (!summary.lower_bound || ValueLess(type, *value, *summary.lower_bound))
      summary.lower_bound = value;
    if (!summary.upper_bound || ValueLess(type, *summary.upper_bound, *value))
      summary.upper_bound = value;
  }
}

void Count(ManifestFile& manifest, const ManifestEntry& entry) {
  int64_t rows = entry.data_file.record_count;
  switch (entry.status) {
    case EntryStatus::kAdded:
      ++manifest.added_files_count;
      manifest.added_rows_count += rows;
      break;
    case EntryStatus::kExisting:
      ++manifest.existing_files_count;
      manifest.existing_rows_count += rows;
      manifest.min_sequence_number = std::min(manifest.min_sequence_number, entry.sequence_number);
      break;
    case EntryStatus::kDeleted:
      ++manifest.deleted_files_count;
      manifest.deleted_rows_count += rows;
      break;
  }
}

}  // namespace

std::string EncodeManifest(const TableMetadata& table, std::span<const ManifestEntry> entries,
                           ManifestFile& manifest) {
  std::vector<Field> partition_type = table.PartitionType(manifest.partition_spec_id);
  avro::File file{
      .schema = ManifestEntrySchema(partition_type),
      .metadata = {{"schema", Json(table.schema()).dump()},
                   {"schema-id", std::to_string(table.current_schema_id)},
                   {"partition-spec", Json(table.spec(manifest.partition_spec_id).fields).dump()},
                   {"partition-spec-id", std::to_string(manifest.partition_spec_id)},
                   {"format-version", "2"},
                   {"content", manifest.content == ManifestContent::kData ? "data" : "deletes"}}};

  manifest.min_sequence_number = manifest.sequence_number;
  manifest.partitions.assign(partition_type.size(), {});
  for (const ManifestEntry& entry : entries) {
    Json record = {{"status", entry.status},
                   {"snapshot_id", entry.snapshot_id},
                   {"data_file", ToRecord(entry.data_file, partition_type)}};
    if (entry.status != EntryStatus::kAdded) {
      record["sequence_number"] = entry.sequence_number;
      record["file_sequence_number"] = entry.file_sequence_number;
    }
    file.records.push_back(std::move(record));
    Count(manifest, entry);
    for (size_t i = 0; i < partition_type.size(); ++i) {
      Include(manifest.partitions[i], partition_type[i].type,
              entry.data_file.partition.values.at(i));
    }
  }
  std::string bytes = avro::Encode(file);
  manifest.manifest_length = std::ssize(bytes);
  return bytes;
}

std::vector<ManifestEntry> DecodeManifest(const TableMetadata& table, const ManifestFile& manifest,
                                          std::string_view bytes) {
  std::vector<Field> partition_type = table.PartitionType(manifest.partition_spec_id);
  std::vector<ManifestEntry> entries;
  for (const Json& record : avro::Decode(bytes).records) {
    auto inherit = [&](const char* name, int64_t inherited) {
      return record.at(name).is_null() ? inherited : record.at(name).get<int64_t>();
    };
    entries.push_back(
        {.status = record.at("status"),
         .snapshot_id = inherit("snapshot_id", manifest.added_snapshot_id),
         .sequence_number = inherit("sequence_number", manifest.sequence_number),
         .file_sequence_number = inherit("file_sequence_number", manifest.sequence_number),
         .data_file =
             FromRecord(record.at("data_file"), manifest.partition_spec_id, partition_type)});
  }
  return entries;
}

std::string EncodeManifestList(const Snapshot& snapshot, std::span<const ManifestFile> manifests) {
  return avro::Encode(
      {.schema = ManifestFileSchema(),
       .metadata = {{"snapshot-id", std::to_string(snapshot.snapshot_id)},
                    {"parent-snapshot-id", Json(snapshot.parent_snapshot_id).dump()},
                    {"sequence-number", std::to_string(snapshot.sequence_number)},
                    {"format-version", "2"}},
       .records = {manifests.begin(), manifests.end()}});
}

std::vector<ManifestFile> DecodeManifestList(std::string_view bytes) {
  return Json(avro::Decode(bytes).records).get<std::vector<ManifestFile>>();
}

}  // namespace tarn::iceberg

#include "iceberg/table_metadata.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "core/error.h"

namespace tarn::iceberg {
namespace {

template <typename Item, typename Id>
const Item& Lookup(const std::vector<Item>& items, Id Item::* member, Id id,
                   std::string_view what) {
  auto item = std::ranges::find(items, id, member);
  if (item == items.end()) {
    throw Error(ErrorKind::kInvalidInput, std::format("the table metadata has no {} {}", what, id));
  }
  return *item;
}

Type ResultType(const std::string& transform, const Type& source) {
  if (transform == "identity" || transform == "void" || transform.starts_with("truncate["))
    return source;
  if (transform == "day") return {.id = TypeId::kDate};
  if (transform == "year" || transform == "month" || transform == "hour" ||
      transform.starts_with("bucket[")) {
    return {.id = TypeId::kInt};
  }
  throw Error(ErrorKind::kInvalidInput,
              std::format("the partition transform {} is unknown", transform));
}

}  // namespace

const Schema& TableMetadata::schema() const {
  return Lookup(schemas, &Schema::schema_id, current_schema_id, "schema");
}

const PartitionSpec& TableMetadata::spec(int spec_id) const {
  return Lookup(partition_specs, &PartitionSpec::spec_id, spec_id, "partition spec");
}

const Snapshot* TableMetadata::current_snapshot() const {
  if (!current_snapshot_id) return nullptr;
  return &Lookup(snapshots, &Snapshot::snapshot_id, *current_snapshot_id, "snapshot");
}

std::vector<Field> TableMetadata::PartitionType(int spec_id) const {
  std::vector<Field> fields;
  for (const PartitionField& field : spec(spec_id).fields) {
    // The source column of an old spec may since have been dropped.
    const Field* source = nullptr;
    for (const Schema& candidate : schemas) {
      if (const Field* found = candidate.Find(field.source_id)) source = found;
    }
    Invariant(source != nullptr, "a partition field has a source column");
    fields.push_back({.id = field.field_id,
                      .name = field.name,
                      .type = ResultType(field.transform, source->type)});
  }
  return fields;
}

void TableMetadata::SetSchema(const std::vector<Field>& fields) {
  if (!schemas.empty() && schema().fields == fields) return;
  current_schema_id =
      schemas.empty() ? 0 : std::ranges::max(schemas, {}, &Schema::schema_id).schema_id + 1;
  schemas.push_back({.schema_id = current_schema_id, .fields = fields});
  for (const Field& field : fields) {
    last_column_id = std::max(last_column_id, field.id);
    for (const Field& child : field.type.children)
      last_column_id = std::max(last_column_id, child.id);
  }
}

void TableMetadata::AddSnapshot(Snapshot snapshot) {
  current_snapshot_id = snapshot.snapshot_id;
  last_sequence_number = snapshot.sequence_number;
  snapshot_log.push_back(
      {.timestamp_ms = snapshot.timestamp_ms, .snapshot_id = snapshot.snapshot_id});
  snapshots.push_back(std::move(snapshot));
}

}  // namespace tarn::iceberg

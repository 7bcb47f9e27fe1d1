// The part of Delivery that reads the rows which only the warehouse has, for an erasure.
#include <format>

#include "core/rescued.h"
#include "core/text.h"
#include "lake/erasure/subject_filter.h"
#include "pipelines/checkpoint.h"
#include "pipelines/materializations/delivery.h"
#include "sql/engine/types.h"

namespace tarn::pipelines {
namespace {

// The delivered field that has `field`'s place in the warehouse: the same field, or one that it
// replaces. Null for a new column. The ids of a recreated lake table mean nothing here.
const destinations::Field* DeliveredAs(const Delivered& delivered, const std::string& table_uuid,
                                       const destinations::Field& field) {
  const std::vector<destinations::Field>& had = delivered.fields;
  auto old = delivered.table_uuid == table_uuid
                 ? std::ranges::find(had, field.id, &destinations::Field::id)
                 : had.end();
  if (old == had.end())
    old =
        std::ranges::find(had, field.column.name, [](const auto& one) { return one.column.name; });
  return old == had.end() ? nullptr : &*old;
}

std::string SaltIdOfField(const std::map<int, std::string>& salts, int id) {
  return salts.contains(id) ? salts.at(id) : "";
}

}  // namespace

void Delivery::ReadKept(const std::string& kept, const std::string& condition,
                        const KeptRowsVisitor& visit) {
  std::vector<iceberg::Field> fields = collection_.table().metadata.schema().fields;
  std::vector<std::string> named;
  named.reserve(fields.size() + 1);
  for (const iceberg::Field& field : fields)
    named.push_back(std::format("c{} AS {}", named.size(), QuoteIdentifier(field.name)));
  if (!std::ranges::contains(fields, kRescuedColumn, &iceberg::Field::name)) {
    fields.push_back({.name = std::string(kRescuedColumn)});
    named.push_back(std::format("NULL::VARCHAR AS {}", kRescuedColumn));
  }
  // The condition sees an INTERVAL or an ENUM as such, and the hash is of the text that is stored.
  std::vector<std::string> stored;
  stored.reserve(fields.size());
  for (const iceberg::Field& field : fields)
    stored.push_back(
        std::format("CAST({} AS {})", QuoteIdentifier(field.name), sql::DuckDbType(field.type)));
  SchemaPtr schema = iceberg::ToArrow(fields);
  auto reader = scratch_.engine().Query(std::format(
      "SELECT {}, _tarn_row FROM (SELECT {}, rowid AS _tarn_row FROM {}) AS {} WHERE ({}\n)",
      Join(stored, ", "), Join(named, ", "), kept, QuoteIdentifier(binding_.table.name),
      condition));
  while (BatchPtr batch = Unwrap(reader->Next(), "read the keys")) {
    arrow::ArrayVector values;
    for (const auto& [array, field] : std::views::zip(batch->columns(), schema->fields()))
      values.push_back(sql::Conform(array, field->type()));
    visit(*arrow::RecordBatch::Make(schema, batch->num_rows(), values),
          As<arrow::Int64Array>(*batch->columns().back()));
  }
}

std::vector<BatchPtr> Delivery::KeptVersionsOf(const lake::SubjectFilter& filter) {
  if (warehouse_.ColumnsOf(name_).empty()) return {};
  std::string kept = FetchKept();
  std::vector<std::string> named;
  ReadKept(kept, "true", [&](const arrow::RecordBatch& rows, const arrow::Int64Array& ids) {
    for (int64_t row = 0; const std::string* person : filter.Identify(rows)) {
      if (person) named.push_back(std::to_string(ids.Value(row)));
      ++row;
    }
  });
  if (named.empty()) return {};
  std::string chosen = std::format("FROM {} WHERE rowid IN ({})", kept, Join(named, ", "));
  if (!collection_.key().empty()) {
    chosen = std::format("SELECT a.* FROM {} a SEMI JOIN ({}) b USING ({})", kept, chosen,
                         sql::ColumnList(collection_.key()));
  }
  std::vector<BatchPtr> versions;
  ReadKept(scratch_.Table(chosen), "true",
           [&](const arrow::RecordBatch& rows, const arrow::Int64Array&) {
             versions.push_back(rows.Slice(0));
           });
  return versions;
}

std::map<int, std::string> Delivery::SaltIds() {
  const state::TableEntry& entry = collection_.table().entry;
  auto state =
      ReadTableState(scratch_.planner().transaction().lake().catalog(), entry.owner, entry.id);
  std::map<int, std::string> salts;
  if (!state || !state->mapping) return salts;
  for (const auto& [field, column] :
       std::views::zip(state->mapping->layout.columns, state->mapping->columns)) {
    std::string salt_id = column.salt_id.empty() ? column.inside.salt_id : column.salt_id;
    if (!salt_id.empty()) salts[field.id] = salt_id;
  }
  return salts;
}

void Delivery::NoteOutdatedColumns(const Delivered& last, const destinations::Evolution& evolution,
                                   Delivered& next) {
  next.emptied.insert(evolution.emptied.begin(), evolution.emptied.end());
  for (const destinations::Field& field : next.fields) {
    const destinations::Field* old = DeliveredAs(last, next.table_uuid, field);
    if (!old || next.emptied.contains(field.id)) continue;
    if (last.emptied.contains(old->id)) next.emptied.insert(field.id);
    // Within one lake table, a new salt makes a new field, which empties the column instead.
    if (last.resalted.contains(old->id) ||
        (last.table_uuid != next.table_uuid &&
         SaltIdOfField(last.salts, old->id) != SaltIdOfField(next.salts, field.id)))
      next.resalted.insert(field.id);
  }
}

bool Delivery::CanSearchKept(const Delivered& delivered, int field_id) {
  const std::string& table_uuid = collection_.table().metadata.table_uuid;
  const destinations::Field& field =
      *std::ranges::find(transport_.fields(), field_id, &destinations::Field::id);
  const destinations::Field* old = DeliveredAs(delivered, table_uuid, field);
  if (!old || warehouse_.ColumnsOf(name_).empty()) return true;
  // Until the change is delivered, any row of the warehouse may yet become a soft-deleted one.
  if (delivered.table_uuid == table_uuid
          ? old->id != field_id
          : SaltIdOfField(delivered.salts, old->id) != SaltIdOfField(SaltIds(), field_id))
    return false;
  bool is_resalted = delivered.resalted.contains(old->id);
  if (!binding_.soft_deletes || (!is_resalted && !delivered.emptied.contains(old->id))) return true;
  return !warehouse_.HasRows(std::format(
      "{} WHERE {}{}", table_, IsDeleted(""),
      is_resalted ? "" : std::format(" AND {} IS NULL", warehouse_.Quote(old->column.name))));
}

std::vector<destinations::Step> Delivery::DeleteKept(const lake::KeyFilter& filter) {
  std::string kept = FetchKept();
  std::string erased = "-1";
  ReadKept(kept, "true", [&](const arrow::RecordBatch& rows, const arrow::Int64Array& ids) {
    std::vector<bool> has_key = filter.HasErasedKey(rows);
    std::vector<const std::string*> people(rows.num_rows());
    if (filter.subjects()) people = filter.subjects()->Identify(rows);
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      if (has_key[row] || people[row]) erased += std::format(", {}", ids.Value(row));
    }
  });
  // If a row has passed from one person to another, only the erased person's delta updates go.
  const std::vector<iceberg::Field>& fields = collection_.fields();
  sql::Indexes indexes = collection_.key();
  for (size_t i = 0; binding_.delta_updates && i < fields.size(); ++i) {
    if (fields[i].id == kBatchField || fields[i].id == kDeletedField) indexes.push_back(i);
  }
  destinations::Columns key = transport_.Columns(indexes);
  for (destinations::Column& column : key) column.is_key = true;
  std::string keys =
      scratch_.Keys(std::format("(FROM {} WHERE rowid IN ({}))", kept, erased), indexes);
  return {warehouse_.DeleteMatches(table_, driver_.Stage(key, transport_.Send(keys, key)), key)};
}

}  // namespace tarn::pipelines

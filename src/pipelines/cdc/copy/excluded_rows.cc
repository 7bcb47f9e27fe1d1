#include "pipelines/cdc/copy/excluded_rows.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/log.h"
#include "core/rescued.h"
#include "core/threads.h"
#include "core/value_text.h"

namespace tarn::pipelines {
namespace {

// The field that stores the column's values unhashed and complete, or null.
const iceberg::Field* ClearField(const Mapping& mapping, const std::string& source_name) {
  for (const auto& [column, field] : std::views::zip(mapping.columns, mapping.layout.columns)) {
    if (column.source_name == source_name && column.salt_id.empty() && column.inside.empty())
      return &field;
  }
  return nullptr;
}

std::optional<std::vector<iceberg::Field>> FilterFields(const TableState& state) {
  const CopyState& copy = Required(state.copy);
  std::optional<std::vector<std::string>> names = copy.shape.detail->FilterColumns();
  if (!names) return std::nullopt;
  std::vector<iceberg::Field> fields;
  for (const std::string& name : *names) {
    const iceberg::Field* field = ClearField(copy.mapping, name);
    // The old rows have a field's values only if the field has kept its id. Arrays cannot be
    // tested, because the lake formats them differently from the source.
    if (!field || !field->type.children.empty() ||
        !std::ranges::contains(Required(state.mapping).layout.columns, field->id,
                               &iceberg::Field::id)) {
      return std::nullopt;
    }
    fields.push_back(*field);
  }
  return fields;
}

database::TextRows AsText(std::span<const iceberg::Field> fields, const arrow::RecordBatch& rows) {
  database::TextRows texts(rows.num_rows());
  const arrow::ArrayVector& columns = rows.columns();
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    Rescued exact = ReadRescued(*columns.back(), row);
    for (size_t i = 0; i < fields.size(); ++i) {
      std::optional<std::string>& text = texts[row].emplace_back();
      if (auto rescued = exact.find(fields[i].name); rescued != exact.end()) {
        text = rescued->second;
      } else if (columns[i]->IsValid(row)) {
        text = ValueText(*columns[i], row);
      }
    }
  }
  return texts;
}

// Returns false, and deletes nothing, if the filter cannot be evaluated on one of the rows.
bool DeleteByValues(const Exclusion& exclusion, const lake::Layout& layout,
                    lake::TableUpdate& update, const std::stop_token& stop) {
  std::vector<iceberg::Field> fields = Required(exclusion.fields);
  fields.push_back(layout.rescued);
  database::FilterTest test = exclusion.source->OpenFilter(exclusion.table);
  std::vector<RowSet> excluded(update.files().size());
  bool has_failed = false;
  for (auto [file, found] : std::views::zip(update.files(), excluded)) {
    ReadParquetRows(
        update.io().storage, file.data.file_path, iceberg::ToArrow(fields), file.Remaining(),
        [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
          ThrowIfStopped(stop);
          auto passes = has_failed ? std::nullopt : test(AsText(*exclusion.fields, *rows));
          has_failed = !passes;
          for (size_t i = 0; passes && i < positions.size(); ++i) {
            if (!(*passes)[i]) found.add(positions[i]);
          }
        });
    if (has_failed) return false;
  }
  for (size_t file = 0; file < excluded.size(); ++file) update.Delete(file, excluded[file]);
  return true;
}

void DeleteByKeys(const CopyResult& copy, const lake::Layout& layout, lake::TableUpdate& update,
                  const std::stop_token& stop) {
  const Storage& storage = update.io().storage;
  const std::string& table_id = update.table().entry.id;
  lake::RowMatcher matcher(update.io(), table_id, update.files(), layout);
  lake::BatchJoiner copied([&](const BatchPtr& rows) {
    ThrowIfStopped(stop);
    matcher.Match(lake::KeySpec::CurrentIdentity(layout), *rows);
  });
  for (const lake::TableFile& file : copy.files) {
    ReadParquetRows(storage, file.data.file_path, layout.ChangeSchema(), file.Remaining(),
                    [&](const BatchPtr& rows, std::span<const uint32_t>) { copied.Add(rows); });
  }
  copied.Flush();

  lake::KeySpec versions = lake::KeySpec::Identity(layout);
  versions.current_flag.reset();
  lake::BatchJoiner lacking([&](const BatchPtr& rows) {
    std::vector<lake::Key> keys = lake::EncodeKeys(versions, *rows) | std::ranges::to<std::set>() |
                                  std::ranges::to<std::vector>();
    std::vector<lake::RowLocation> found;
    lake::FindRows(
        update.io(), table_id, update.files(), versions, keys,
        [&](size_t, lake::RowLocation at) { found.push_back(at); }, rows.get());
    for (lake::RowLocation at : found) update.Delete(at.file, at.row);
  });
  for (size_t file = 0; file < matcher.files().size(); ++file) {
    // With no key, an identical row may still be in the source.
    if (layout.key.empty()) {
      update.Delete(file, matcher.Unmatched(file));
      continue;
    }
    ReadParquetRows(storage, matcher.files()[file].data.file_path, versions.Inputs(),
                    matcher.Unmatched(file),
                    [&](const BatchPtr& rows, std::span<const uint32_t>) { lacking.Add(rows); });
  }
  lacking.Flush();
}

uint64_t RowsOfUpdate(const lake::TableUpdate& update) {
  uint64_t rows = 0;
  for (const lake::TableFile& file : update.files()) rows += file.Remaining().cardinality();
  return rows;
}

}  // namespace

std::optional<Exclusion> PlanExclusion(const TableState& state, const database::Source& source) {
  if (!FilterWasReplaced(state)) return std::nullopt;
  return Exclusion{
      .source = &source, .table = Required(state.copy).shape, .fields = FilterFields(state)};
}

bool FilterWasReplaced(const TableState& state) {
  return state.shape && state.mapping && state.copy &&
         state.shape->detail->CompareFilter(state.copy->shape) == database::FilterChange::kReplaced;
}

bool RemoveExcluded(const Exclusion& exclusion, const CopyResult& copy, const lake::Layout& layout,
                    lake::TableUpdate& update, const std::stop_token& stop) {
  uint64_t rows_before = RowsOfUpdate(update);
  if (!exclusion.fields || !DeleteByValues(exclusion, layout, update, stop)) {
    DeleteByKeys(copy, layout, update, stop);
    if (layout.mode != lake::Mode::kLive && RowsOfUpdate(update) > 0) {
      LogWarning(
          std::format("{}: its new row filter cannot be evaluated on the values that the lake has, "
                      "so rows that were already deleted and past versions of the remaining rows "
                      "stay\n  To remove those "
                      "too, run `tarn resync` with --discard-history.",
                      exclusion.table.QualifiedName()));
    }
  }
  bool has_deleted = RowsOfUpdate(update) < rows_before;
  lake::Reshaping reshaping{.from = layout, .to = layout, .purge = true};
  for (const iceberg::Field& field : layout.columns) reshaping.origins[field.id] = field.id;
  lake::Reshape(update, reshaping);
  return has_deleted;
}

}  // namespace tarn::pipelines

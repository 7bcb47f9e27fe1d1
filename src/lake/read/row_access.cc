#include "lake/read/row_access.h"

#include <algorithm>

#include "core/row_bytes.h"
#include "lake/index/key_sort.h"
#include "lake/read/scattered_rows.h"

namespace tarn::lake {

BatchPtr FetchRows(const TableUpdate& update, const SchemaPtr& schema,
                   std::span<const RowLocation> locations) {
  if (locations.empty()) return Unwrap(arrow::RecordBatch::MakeEmpty(schema));
  // A location's number orders it as RowLocation does.
  std::vector<KeyedRow> sorted;
  sorted.reserve(locations.size());
  for (int32_t place = 0; RowLocation at : locations)
    sorted.push_back({.key = {.high = (uint64_t{at.file} << 32) | at.row}, .row = place++});
  SortByKey(std::span(sorted));
  std::map<uint32_t, RowSet> wanted;
  std::vector<int32_t> order(locations.size());
  for (int32_t distinct = 0; const KeyedRow& one : sorted) {
    RowLocation at = locations[one.row];
    if (wanted[at.file].addChecked(at.row)) ++distinct;
    order[one.row] = distinct - 1;
  }

  std::map<RowLocation, BatchPtr> parts;  // By their first rows.
  ReadScatteredRows(update.io(), update.table().entry.id, update.files(), schema, wanted,
                    [&](uint32_t file, const BatchPtr& part, std::span<const uint32_t> positions) {
                      parts[{.file = file, .row = positions.front()}] = part;
                    });
  return Take(JoinBatches(parts | std::views::values | std::ranges::to<std::vector>()), order);
}

ArrayPtr NewRowIds(const TableUpdate& update, const Layout& layout, const arrow::RecordBatch& rows,
                   size_t first_file) {
  return NewRowIds(update, layout, EncodeKeys(KeySpec::Content(layout), rows), first_file);
}

ArrayPtr NewRowIds(const TableUpdate& update, const Layout& layout, std::span<const Key> contents,
                   size_t first_file) {
  std::vector<KeyedRow> ids;
  ids.reserve(contents.size());
  for (int32_t row = 0; const Key& content : contents)
    ids.push_back({.key = {.high = content.high}, .row = row++});
  SortByKey(std::span(ids));
  if (!ids.empty() && first_file < update.files().size()) {
    ForEachIndex(update.io(), update.table().entry.id,
                 std::span(update.files()).subspan(first_file), KeySpec::RowId(layout),
                 [&](const KeyIndex& index) { index.RaiseLows(ids); });
  }
  std::vector<Key> by_row(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i > 0 && ids[i].key.high == ids[i - 1].key.high) ids[i].key.low = ids[i - 1].key.low + 1;
    by_row[ids[i].row] = ids[i].key;
  }
  arrow::StringBuilder texts;
  for (const Key& id : by_row) Check(texts.Append(FormatRowId(id)));
  return Unwrap(texts.Finish());
}

}  // namespace tarn::lake

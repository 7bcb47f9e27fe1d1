#include "pipelines/ingest/table/record_rows.h"

#include <map>

#include "core/thread_pool.h"
#include "formats/inference/inference.h"

namespace tarn::pipelines {
namespace {

using SourceColumnId = std::tuple<std::string_view, int, bool>;

SourceColumnId IdOf(const RawColumn& column) { return {column.name, column.repeat, column.own}; }
SourceColumnId IdOf(const MappedColumn& column) {
  return {column.source_name, column.number, column.own};
}

template <typename Column>
std::map<SourceColumnId, const Column*> ById(std::span<const Column> columns) {
  std::map<SourceColumnId, const Column*> by_id;
  for (const Column& column : columns) by_id[IdOf(column)] = &column;
  return by_id;
}

}  // namespace

BatchPtr ToRows(const Mapping& mapping, const SchemaPtr& schema, std::span<const RawColumn> columns,
                int64_t begin, int64_t count) {
  auto given = ById(columns);
  size_t width = mapping.columns.size();
  arrow::ArrayVector values(width);
  ParallelFor(width, Bound::kCpu, IsWorthThreads(count, width) ? width : 1, [&](size_t index) {
    const TypePtr& type = schema->fields()[index]->type();
    auto found = given.find(IdOf(mapping.columns[index]));
    values[index] =
        found == given.end() ? Nulls(type, count) : Convert(*found->second, type, begin, count);
  });
  values.push_back(Nulls(arrow::utf8(), count));
  return arrow::RecordBatch::Make(schema, count, std::move(values));
}

bool Covers(const Mapping& mapping, std::span<const RawColumn> columns) {
  auto mapped = ById<MappedColumn>(mapping.columns);
  return std::ranges::all_of(columns, [&](const RawColumn& column) {
    auto found = mapped.find(IdOf(column));
    if (found == mapped.end()) return false;
    Evidence all = found->second->evidence;
    all.Add(column.evidence);
    return all == found->second->evidence;
  });
}

}  // namespace tarn::pipelines

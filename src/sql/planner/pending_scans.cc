#include "sql/planner/pending_scans.h"

#include <algorithm>
#include <format>
#include <numeric>

#include "clients/duckdb/given_rows.h"
#include "core/text.h"
#include "sql/engine/types.h"
#include "sql/planner/pruning.h"
#include "sql/planner/table_scan.h"

namespace tarn::sql {
namespace {

std::vector<Column> ScanColumns(const iceberg::TableMetadata& table, bool located) {
  std::vector<Column> columns;
  for (const iceberg::Field& field : table.schema().fields)
    columns.push_back({.name = field.name, .type = SqlType(field.type)});
  if (located) columns.insert(columns.end(), {{"_tarn_file", "BIGINT"}, {"_tarn_row", "BIGINT"}});
  return columns;
}

std::vector<size_t> KeepAll(std::span<const lake::RowSummary> summaries) {
  return std::views::iota(size_t{0}, summaries.size()) | std::ranges::to<std::vector>();
}

// The rows with two more columns: the index of each one's file, and its position there.
BatchPtr WithLocations(const lake::FoundRows& found) {
  BatchPtr rows = found.rows;
  for (auto part : {&lake::RowLocation::file, &lake::RowLocation::row}) {
    arrow::Int64Builder numbers;
    for (const lake::RowLocation& location : found.locations) Check(numbers.Append(location.*part));
    rows = Unwrap(rows->AddColumn(rows->num_columns(), std::format("_tarn_{}", rows->num_columns()),
                                  Unwrap(numbers.Finish())));
  }
  return rows;
}

}  // namespace

std::string PendingScans::Add(const lake::Files& io,
                              std::shared_ptr<const lake::TableVersion> table, bool located) {
  RequireScannable(table->head().metadata);
  std::string name = objects_.NewScanName();
  engine_.NamePlaceholder(name, ScanColumns(table->head().metadata, located));
  scans_.push_back({.io = &io, .table = std::move(table), .located = located, .name = name});
  return name;
}

void PendingScans::Resolve(const std::string& query) {
  if (scans_.empty()) return;
  std::optional<PlanProbe> probe = ProbePlan(engine_, query);
  if (!probe || probe->has_zoned_dates) engine_.Disable(kFaultyForZonedDates);
  takes_join_filters_ = probe && probe->takes_join_filters;
  for (const PendingScan& scan : scans_) {
    const TableUse* use = probe ? &probe->uses[ScanKey(scan.name)] : nullptr;
    engine_.NameScan(scan.name, QueryFor(scan, use, probe && probe->is_utc));
  }
}

std::string PendingScans::QueryFor(const PendingScan& scan, const TableUse* use, bool is_utc) {
  const lake::Files& io = *scan.io;
  const iceberg::TableMetadata& metadata = scan.table->head().metadata;
  if (use && use->columns.empty()) {
    bool is_read = !use->condition.operands.empty();
    Explain(scan, is_read ? "the number of rows comes from the metadata" : "no file is needed");
    return NullRowsQuery(is_read ? scan.table->CountRows(io) : 0,
                         ScanColumns(metadata, scan.located));
  }
  lake::RowFilter filter = use ? PruningFilter(engine_, is_utc, metadata, use->condition) : KeepAll;
  std::shared_ptr<const lake::Table> table = scan.table->Part(io, filter);
  std::vector<size_t> chosen = FilesToRead(*table, filter);
  std::optional<std::string> few_rows = use ? LookUp(scan, *table, chosen, *use) : std::nullopt;
  Explain(scan, std::format("{} {} of {} data files", few_rows ? "a look-up in" : "a scan of",
                            chosen.size(), scan.table->CountDataFiles(io)));
  if (few_rows) return *few_rows;
  takes_join_filters_ &= StoreCurrentTypes(*table, chosen);
  return ScanQuery(engine_, io.storage, *table, chosen, scan.located, use);
}

void PendingScans::Explain(const PendingScan& scan, const std::string& how) {
  explanations_.push_back(std::format("{}: {}", scan.table->head().entry.Title(), how));
}

// DuckDB decodes a whole row group to find one row. Tarn's own reader decodes a page of each
// column.
std::optional<std::string> PendingScans::LookUp(const PendingScan& scan, const lake::Table& table,
                                                std::span<const size_t> chosen,
                                                const TableUse& use) {
  const iceberg::Schema& schema = table.metadata.schema();
  std::vector<iceberg::Field> fields;
  std::vector<std::string> items;
  for (auto [index, field] : std::views::enumerate(schema.fields)) {
    std::string type = DuckDbType(field.type);
    std::string value = "NULL::" + type;
    if (use.columns.contains(index)) {
      // Arrow gives a uuid as its bytes.
      value = std::format("c{}{}", fields.size(), type.starts_with("uuid") ? "::" + type : "");
      fields.push_back(field);
    }
    items.push_back(AsSqlType(value, field.type) + " AS " + QuoteIdentifier(field.name));
  }
  std::optional<lake::FoundRows> found =
      LookUpRows(*scan.io, table, chosen, RequiredValues(schema, use.condition), fields);
  if (!found) return std::nullopt;
  if (found->locations.empty()) return NullRowsQuery(0, ScanColumns(table.metadata, scan.located));
  if (scan.located)
    items.push_back(
        std::format("c{} AS _tarn_file, c{} AS _tarn_row", fields.size(), fields.size() + 1));
  return std::format("SELECT {} FROM {}({})", Join(items, ", "), kGivenRowsFunction,
                     engine_.GiveRows(scan.located ? WithLocations(*found) : found->rows));
}

}  // namespace tarn::sql

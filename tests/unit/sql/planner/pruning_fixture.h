// A lake table to prune, with a copy of its rows in DuckDB that says which files a condition needs.
#pragma once

#include <format>

#include "core/text.h"
#include "lake/write/data_writer.h"
#include "sql/engine/types.h"
#include "sql/engine/version/plan_probe.h"
#include "sql/planner/pruning.h"
#include "unit/temporary_folder.h"

namespace tarn::sql {

using FileIndexes = std::vector<size_t>;

class PruningFixture : public testing::Test {
 protected:
  // Starts the table `t` afresh, with the columns of `query` and no files.
  void CreateLike(const std::string& query) {
    table = lake::NewTable("t", {}, folder / "lake/t");
    std::vector<iceberg::Field> fields;
    int last_id = 0;
    for (const auto& column : engine.Rows("DESCRIBE " + query)) {
      int id = ++last_id;
      fields.push_back({.id = id, .name = column[0], .type = StoredType(column[1], last_id)});
    }
    table.metadata.SetSchema(fields);
    engine.Run(
        std::format("CREATE OR REPLACE TABLE t AS SELECT *, 0 AS file FROM ({}) LIMIT 0", query));
  }

  // Applies to the files that are written from now on. Columns count from 0.
  void PartitionBy(const std::string& transform, size_t column) {
    iceberg::TableMetadata& metadata = table.metadata;
    metadata.partition_specs.push_back(
        {.spec_id = ++metadata.default_spec_id,
         .fields = {{.source_id = metadata.schema().fields[column].id,
                     .field_id = ++metadata.last_partition_id,
                     .name = "part",
                     .transform = transform}}});
  }

  // Writes the rows of `query` with the lake's own writer, which gives a file for each partition.
  void Insert(const std::string& query) {
    const std::vector<iceberg::Field>& fields = table.metadata.schema().fields;
    BatchPtr rows = Unwrap(engine.Query(query)->ToRecordBatches()).at(0);
    arrow::ArrayVector columns;
    for (auto [field, values] : std::views::zip(fields, rows->columns()))
      columns.push_back(Conform(values, iceberg::ToArrow(field.type)));
    lake::DataWriter writer(lake.files(), table.metadata, fields, {.track_rows = true});
    writer.Write(arrow::RecordBatch::Make(iceberg::ToArrow(fields), rows->num_rows(), columns));
    size_t first_file = table.files.size();
    for (iceberg::DataFile& file : writer.Finish())
      table.files.push_back({.data = std::move(file)});
    std::vector<std::string> file_of_row(rows->num_rows());
    for (uint32_t row = 0; row < file_of_row.size(); ++row)
      file_of_row[row] = std::to_string(first_file + lake::Locate(writer.runs(), row).file);
    engine.Run(std::format("INSERT INTO t FROM ({}) POSITIONAL JOIN unnest([{}])", query,
                           Join(file_of_row, ", ")));
  }

  // The files that pruning leaves of `t`, where the query names it as $t. Each $other is another
  // scan of the same table.
  FileIndexes ReadBy(std::string query) {
    std::vector<Column> columns;
    for (const iceberg::Field& field : table.metadata.schema().fields)
      columns.push_back({.name = field.name, .type = SqlType(field.type)});
    for (size_t id = 0; const std::string name : {"$t", "$other"}) {
      engine.NamePlaceholder(std::format("scan{}", id), columns);
      for (size_t at = query.find(name); at != std::string::npos; at = query.find(name))
        query.replace(at, name.size(), std::format("scan{}", id));
      ++id;
    }
    std::optional<PlanProbe> probe = ProbePlan(engine, query);
    Expression condition = probe ? probe->uses["scan0"].condition : Expression();
    return FilesToRead(table,
                       PruningFilter(engine, probe && probe->is_utc, table.metadata, condition));
  }
  FileIndexes ReadFor(const std::string& condition) {
    return ReadBy("FROM $t t WHERE " + condition);
  }

  // The model: the files in which DuckDB finds a row that meets the condition.
  FileIndexes NeededFor(const std::string& condition) {
    std::set<size_t> files;
    for (const auto& row : engine.Rows("SELECT file FROM t WHERE " + condition))
      files.insert(std::stoul(row[0]));
    return {files.begin(), files.end()};
  }

  TemporaryFolder folder;
  lake::Lake lake{{.storage = folder / "lake",
                   .state = {.path = folder / "state.db"},
                   .cache = folder / "cache"},
                  state::Access::kWrite};
  Engine engine{lake, {.limits = {.threads = 1}}, /*sandboxed=*/false};
  lake::Table table;
};

}  // namespace tarn::sql

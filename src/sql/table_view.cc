#include "sql/table_view.h"

#include <arrow/util/base64.h>

#include <format>

#include "core/text.h"

namespace tarn::sql {
namespace {

using iceberg::TypeId;

std::string DuckDbType(const iceberg::Type& type) {
  if (type.id == TypeId::kList) return DuckDbType(type.children[0].type) + "[]";
  // DuckDB knows Iceberg's other names.
  return type.id == TypeId::kBinary ? "blob" : iceberg::TypeName(type);
}

// read_parquet takes patterns.
std::string PathLiteral(const std::string& path) {
  std::string escaped;
  for (char c : path)
    escaped += c == '*' || c == '?' || c == '[' ? std::format("[{}]", c) : std::string(1, c);
  return QuoteLiteral(escaped);
}

std::string DeletedBits(const lake::TableFile& file) {
  std::string bits((file.data.record_count + 7) / 8, '\0');
  for (uint32_t row : file.deleted)
    bits[row / 8] = static_cast<char>(bits[row / 8] | (0x80 >> (row % 8)));
  return std::format("from_base64('{}')::BIT", arrow::util::base64_encode(bits));
}

// Balanced, because DuckDB limits the depth of a query.
std::string UnionAll(std::span<const std::string> queries) {
  if (queries.size() == 1) return queries.front();
  size_t half = queries.size() / 2;
  return std::format("({}) UNION ALL ({})", UnionAll(queries.first(half)),
                     UnionAll(queries.subspan(half)));
}

}  // namespace

std::string ScanQuery(const lake::Table& table) {
  // Inside, columns are named by id, so that none can clash with file_row_number.
  std::vector<std::string> schema;
  std::vector<std::string> columns;
  std::vector<std::string> nulls;
  for (const iceberg::Field& field : table.metadata.schema().fields) {
    std::string type = DuckDbType(field.type);
    schema.push_back(
        std::format("{0}: {{name: 'c{0}', type: '{1}', default_value: NULL}}", field.id, type));
    columns.push_back(std::format("c{} AS {}", field.id, QuoteIdentifier(field.name)));
    nulls.push_back(std::format("NULL::{} AS {}", type, QuoteIdentifier(field.name)));
  }
  auto scan = [&](const std::string& paths, std::string_view options) {
    return std::format(
        "SELECT {} FROM read_parquet([{}], schema = MAP {{{}}}, hive_partitioning = false{})",
        Join(columns, ", "), paths, Join(schema, ", "), options);
  };

  std::vector<std::string> scans;
  std::vector<std::string> whole_files;
  for (const lake::TableFile& file : table.files) {
    std::string path = PathLiteral(file.data.file_path);
    if (file.deleted.isEmpty()) {
      whole_files.push_back(path);
    } else {
      scans.push_back(std::format("{} WHERE get_bit({}, file_row_number::INTEGER) = 0",
                                  scan(path, ", file_row_number = true"), DeletedBits(file)));
    }
  }
  if (!whole_files.empty()) scans.push_back(scan(Join(whole_files, ", "), ""));
  return scans.empty() ? std::format("SELECT {} WHERE false", Join(nulls, ", ")) : UnionAll(scans);
}

}  // namespace tarn::sql

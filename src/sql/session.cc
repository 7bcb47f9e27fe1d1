#include "sql/session.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "core/value_text.h"
#include "sql/table_view.h"

namespace tarn::sql {
namespace {

// The tables that a syntax tree names. Defining a view costs a read of the table's metadata, so
// only those are defined, unless the query may look at the catalog itself.
struct References {
  std::set<catalog::TableName> tables;
  bool catalog = false;

  void Collect(const Json& node) {
    if (!node.is_structured()) return;
    if (auto type = node.find("type"); type != node.end()) {
      if (*type == "BASE_TABLE")
        tables.insert(
            {AsciiLower(node.value("schema_name", "")), AsciiLower(node.value("table_name", ""))});
      catalog |= *type == "SHOW_REF" || *type == "TABLE_FUNCTION";
    }
    for (const Json& child : node) Collect(child);
  }
};

catalog::TableName Folded(const catalog::TableName& name) {
  return {AsciiLower(catalog::Dotted(name.name_space)), AsciiLower(name.name)};
}

}  // namespace

Session::Session(lake::Lake& lake) : lake_(lake), gateway_(lake.files().storage, duckdb_) {
  auto spill_folder = std::filesystem::temp_directory_path() / ("tarn-sql-" + RandomHex(16));
  duckdb_.Run(std::format(
      "SET temp_directory = {}; SET enable_progress_bar = false; SET TimeZone = 'UTC'; ATTACH "
      "':memory:' AS lake; USE lake",
      QuoteLiteral(spill_folder.string())));
}

std::shared_ptr<arrow::RecordBatchReader> Session::Query(const std::string& statements) {
  return Run(statements, Parse(statements));
}

std::vector<RowSet> Session::Locate(const lake::Table& table,
                                    std::span<const iceberg::DataFile> files,
                                    const std::string& condition) {
  // What parses both bare and in brackets cannot close them.
  Parse("SELECT 1 WHERE " + condition);
  std::string filter =
      std::format("{} WHERE ({}\n)", QuoteIdentifier(table.entry.name.name), condition);
  Json tree = Parse("SELECT 1 FROM (SELECT 1) " + filter);
  std::vector<RowSet> found(files.size());
  if (files.empty()) {
    Run(std::format("FROM ({}) {}", ScanQuery(lake_.files().storage, table, gateway_), filter),
        tree);
    return found;
  }
  auto reader = Run(std::format("SELECT _tarn_file, _tarn_row FROM ({}) {}",
                                LocatedRowsQuery(table.metadata, files, gateway_), filter),
                    tree);
  while (BatchPtr rows = Unwrap(reader->Next(), "run the query")) {
    const auto& indexes = As<arrow::Int64Array>(*rows->columns()[0]);
    const auto& positions = As<arrow::Int64Array>(*rows->columns()[1]);
    for (int64_t i = 0; i < rows->num_rows(); ++i)
      found.at(indexes.Value(i)).add(static_cast<uint32_t>(positions.Value(i)));
  }
  return found;
}

std::shared_ptr<arrow::RecordBatchReader> Session::Run(const std::string& statements,
                                                       const Json& tree) {
  References references;
  references.Collect(tree);
  std::vector<catalog::TableEntry> entries = lake_.catalog().Tables();
  for (const catalog::TableName& name : references.tables) {
    references.catalog |= std::ranges::none_of(
        entries, [&](const catalog::TableEntry& entry) { return Folded(entry.name) == name; });
  }
  struct Result {
    std::map<std::string, catalog::Hold> pins;
    std::shared_ptr<arrow::RecordBatchReader> reader;
  };
  auto result = std::make_shared<Result>();
  for (const catalog::TableEntry& entry : entries) {
    if (references.catalog || references.tables.contains(Folded(entry.name)))
      result->pins[entry.id] = lake_.catalog().locks().Pin(entry.id);
  }
  // Read again, because a pin keeps only what is current from then on.
  for (const catalog::TableEntry& entry : lake_.catalog().Tables()) {
    if (result->pins.contains(entry.id))
      DefineView(entry, references.tables.contains(Folded(entry.name)));
  }
  result->reader = duckdb_.Query(statements);
  return {result, result->reader.get()};
}

// A table that cannot be read, such as one whose owner has expired its files, fails only the
// queries that name it.
void Session::DefineView(const catalog::TableEntry& entry, bool named) {
  std::string schema = QuoteIdentifier(catalog::Dotted(entry.name.name_space));
  std::string view = schema + "." + QuoteIdentifier(entry.name.name);
  try {
    duckdb_.Run(std::format(
        "CREATE SCHEMA IF NOT EXISTS {}; CREATE OR REPLACE VIEW {} AS {}", schema, view,
        ScanQuery(lake_.files().storage, lake::LoadTable(lake_.files(), entry), gateway_)));
  } catch (const Error& error) {
    if (named) throw error.Within(entry.name.ToString());
    LogWarning(error.Within(entry.name.ToString()).Describe());
    duckdb_.Run("DROP VIEW IF EXISTS " + view);
  }
}

Json Session::Parse(const std::string& statements) {
  auto reader = duckdb_.Query(
      std::format("SELECT json_serialize_sql({})::VARCHAR", QuoteLiteral(statements)));
  Json tree = Json::parse(ValueText(*Unwrap(reader->Next(), "parse the query")->column(0), 0),
                          nullptr, /*allow_exceptions=*/false);
  if (!tree.is_object()) throw Error(ErrorKind::kInvalidInput, "cannot parse the query");
  if (tree.value("error_type", "") == "parser")
    throw Error(ErrorKind::kInvalidInput, tree.value("error_message", ""));
  if (tree.value("error", false)) {
    throw Error(ErrorKind::kInvalidInput, "only queries can be run",
                "Use SELECT, FROM, DESCRIBE, SUMMARIZE or SHOW. A PIVOT needs an IN list.");
  }
  if (tree["statements"].empty()) throw Error(ErrorKind::kUsage, "there is no statement to run");
  return tree;
}

}  // namespace tarn::sql

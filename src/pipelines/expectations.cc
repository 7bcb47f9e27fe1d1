#include "pipelines/expectations.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/text.h"
#include "sql/engine/sql_error.h"
#include "sql/incremental/syntax.h"
#include "sql/planner/table_scan.h"

namespace tarn::pipelines {
namespace {

std::string Fails(const Expectation& expectation) {
  return std::format("({}\n) IS FALSE", expectation.check);
}

std::string CurrentOnly(const iceberg::Schema& schema) {
  for (const iceberg::Field& field : schema.fields) {
    if (field.name == lake::kDeletedColumn) return " WHERE NOT " + field.name;
    if (field.name == lake::kActiveColumn) return " WHERE " + field.name;
  }
  return "";
}

}  // namespace

std::vector<std::string> Tally(const Violations& found, Violations& total) {
  std::vector<std::string> warnings;
  std::erase_if(total, [&](const auto& entry) { return !found.contains(entry.first); });
  for (const auto& [name, count] : found) {
    total[name] += count;
    if (count > 0)
      warnings.push_back(
          std::format("rows fail the expectation {}. `tarn status` counts them", name));
  }
  return warnings;
}

void RequireConditions(sql::Engine& engine, const std::vector<Expectation>& expectations,
                       const std::string& rows) {
  for (const Expectation& expectation : expectations) {
    try {
      Json tree = engine.Parse("SELECT " + expectation.check);
      Demand(tree.value("select_list", Json()).size() == 1 && !sql::Contains(tree, "SUBQUERY") &&
                 tree["from_table"]["type"] == "EMPTY",
             "it must be one condition, with no subquery");
      std::vector<sql::Column> columns = engine.Describe(std::format(
          "SELECT ({}\n) FROM {} WHERE {}", expectation.check, rows, Fails(expectation)));
      Demand(columns.size() == 1 && columns[0].type == "BOOLEAN",
             "it is of type {}, and not a condition", columns[0].type);
    } catch (...) {
      Error error = sql::CurrentFailure();
      std::string message = error.what();
      throw Error(error.kind(), message.substr(0, message.find("\n\nLINE ")))
          .Within("expectation " + expectation.name);
    }
  }
}

Violations CountViolations(sql::Engine& engine, const std::vector<Expectation>& expectations,
                           const std::string& rows, const std::string& weight) {
  if (expectations.empty()) return {};
  std::vector<std::string> sums;
  sums.reserve(expectations.size());
  for (const Expectation& expectation : expectations)
    sums.push_back(
        std::format("coalesce(sum({}) FILTER ({}), 0)::BIGINT", weight, Fails(expectation)));
  std::vector<std::string> counts =
      engine.Rows(std::format("SELECT {} FROM {}", Join(sums, ", "), rows)).at(0);
  Violations found;
  for (const auto& [expectation, count] : std::views::zip(expectations, counts)) {
    found[expectation.name] = std::stoll(count);
    if (expectation.on_violation != Reaction::kFail || found[expectation.name] <= 0) continue;
    throw Error(ErrorKind::kInvalidInput,
                std::format("rows that fail the expectation {} ({}): {}", expectation.name,
                            expectation.check, count),
                "The table stays as it was. Fix the rows in their source, or set "
                "`on_violation` to warn or drop.");
  }
  return found;
}

std::string DropCondition(const std::vector<Expectation>& expectations) {
  std::vector<std::string> tests;
  for (const Expectation& expectation : expectations) {
    if (expectation.on_violation == Reaction::kDrop) tests.push_back(Fails(expectation));
  }
  return Join(tests, " OR ");
}

Inspector::Inspector(lake::Lake& lake)
    : Inspector(lake, {.user = "ingestion", .priority = sql::Priority::kIngestion}) {}
Inspector::Inspector(lake::Lake& lake, sql::Workload workload)
    : lake_(lake), workload_(std::move(workload)) {}
Inspector::~Inspector() = default;

Violations Inspector::Inspect(const std::vector<Expectation>& expectations,
                              lake::TableUpdate& update, bool all_rows) {
  dropped_rows_ = 0;
  if (expectations.empty()) return {};
  if (!engine_ || engine_->Wake() || engine_->needs_reopening())
    engine_ = std::make_unique<sql::Engine>(
        lake_,
        sql::Options{.limits = expectations.front().limits,
                     .spill_folder = lake_.catalog().path().string() + ".spill"},
        /*sandboxed=*/false, workload_);
  sql::Engine& engine = *engine_;
  auto rest = [](sql::Engine* used) { used->Rest(/*disposable=*/true); };
  std::unique_ptr<sql::Engine, decltype(rest)> in_use(&engine);
  std::stop_callback interrupt(workload_.stop, [&] { engine.Interrupt(); });
  engine.ForgetScans();
  const lake::Table& table = update.table();
  std::vector<size_t> added = std::views::iota(update.committed_files(), table.files.size()) |
                              std::ranges::to<std::vector>();
  std::string rows = std::format(
      "(FROM ({}){})", ScanQuery(engine, update.io().storage, table, added, /*located=*/true),
      all_rows ? "" : CurrentOnly(table.metadata.schema()));
  RequireConditions(engine, expectations, rows);
  Violations found = CountViolations(engine, expectations, rows, "1");
  std::string dropped = DropCondition(expectations);
  if (dropped.empty() || std::ranges::max(std::views::values(found)) == 0) return found;
  auto reader =
      engine.Query(std::format("SELECT _tarn_file, _tarn_row FROM {} WHERE {}", rows, dropped));
  while (BatchPtr places = Unwrap(reader->Next(), "check the expectations")) {
    dropped_rows_ += places->num_rows();
    for (auto [file, row] : std::views::zip(As<arrow::Int64Array>(*places->columns()[0]),
                                            As<arrow::Int64Array>(*places->columns()[1])))
      update.Delete(Required(file), static_cast<uint32_t>(Required(row)));
  }
  return found;
}

}  // namespace tarn::pipelines
